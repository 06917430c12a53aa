package harness

import (
	"fmt"
	"strings"
)

// The two blocks that speak the protocol of HCP Terraform.
const (
	CloudBlock  = "cloud"
	RemoteBlock = `backend "remote"`
)

// BlockFor returns the text of a CloudBlock or a RemoteBlock for the organization acme.
// Workspaces is what stands in its workspaces block, such as `name = "app"`.
func BlockFor(block, address, workspaces string) string {
	const text = "terraform {\n  %s {\n    hostname = %q\n    organization = \"acme\"\n    workspaces { %s }\n  }\n}\n"
	return fmt.Sprintf(text, block, address, workspaces)
}

// TokenFor returns the entry of the environment that gives an engine its token for an address.
func TokenFor(address, token string) string {
	return "TF_TOKEN_" + strings.ReplaceAll(address, ".", "_") + "=" + token
}

// CloudWorkspace returns a workspace whose backend.tf is BlockFor this member. It has not been initialized.
func (m *Member) CloudWorkspace(engine, token, block, workspaces, main string) *Workspace {
	m.TB.Helper()
	workspace := NewWorkspace(m.TB, engine, token, BlockFor(block, m.Address(), workspaces), main)
	workspace.Env = append(workspace.Env, TokenFor(m.Address(), token), "SSL_CERT_FILE="+m.DataFile("ca.pem"))
	return workspace
}

// Answer runs a command that asks questions, and gives it these lines.
func (w *Workspace) Answer(lines string, args ...string) Result {
	w.TB.Helper()
	cmd := w.command(args...)
	cmd.Env = append(cmd.Environ(), "TF_INPUT=1")
	cmd.Stdin = strings.NewReader(lines)
	return Run(w.TB, cmd)
}
