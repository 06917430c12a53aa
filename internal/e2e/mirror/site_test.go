package mirror

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
)

// newUser returns the project of someone who has a token for the members, and no mirror setting. Their way out is the stand-in.
func newUser(t *testing.T, internet *origintest.Internet, token string, members ...*harness.Member) *harness.Project {
	t.Helper()
	home := t.TempDir()
	authorities := slices.Concat(harness.ReadFile(t, internet.CAFile), harness.ReadFile(t, members[0].DataFile("ca.pem")))
	env := slices.Concat(harness.RemoteEnv(token, members...), []string{
		"HTTPS_PROXY=" + internet.ProxyURL, "SSL_CERT_FILE=" + harness.WriteFile(t, filepath.Join(home, "authorities.pem"), authorities),
	})
	return &harness.Project{TB: t, Dir: t.TempDir(), Home: home, Env: harness.CleanEnv(t, home, env...)}
}

// configure writes the user's CLI configuration.
func configure(t *testing.T, user *harness.Project, blocks ...string) {
	t.Helper()
	harness.WriteFile(t, filepath.Join(user.Home, ".terraformrc"), []byte(strings.Join(blocks, "\n")))
}

func credentials(member *harness.Member, token string) string {
	return `credentials "` + member.Address() + `" { token = "` + token + `" }`
}

func networkMirror(member *harness.Member) string {
	return "provider_installation {\n network_mirror { url = \"" + member.URL() + "/mirror/providers/\" }\n}"
}

// byHand runs an engine in the user's folder, after removing what an earlier init has installed.
func byHand(t *testing.T, user *harness.Project, engine string, args ...string) harness.Result {
	t.Helper()
	if args[0] == "init" {
		require.NoError(t, os.RemoveAll(filepath.Join(user.Dir, ".terraform")))
	}
	cmd := exec.CommandContext(t.Context(), harness.Tool(t, engine), args...)
	cmd.Dir = user.Dir
	cmd.Env = append(slices.Clone(user.Env), "TF_CLI_ARGS_init=-no-color", "TF_CLI_ARGS_plan=-no-color")
	return harness.Run(t, cmd)
}

// requiring returns a terraform block that needs the providers, at these versions.
func requiring(providers ...api.ArchiveID) string {
	text := "terraform {\n required_providers {\n"
	for _, id := range providers {
		text += filepath.Base(id.Name) + ` = { source = "` + id.Name + `", version = "` + id.Version + `" }` + "\n"
	}
	return text + "}\n}\n"
}
