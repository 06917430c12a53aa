package chain

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/install/mirrortest"
	"tfstate/internal/terraform/source/gittest"
)

// Modules are fetched over HTTP and SSH with stored credentials, which never reach the user's disk.
func TestModulesComeFromPrivateRepositories(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	repo := gittest.New(t)
	first := repo.Commit(map[string]string{"m/main.tf": `output "v" { value = "first" }`})
	repo.Git("tag", "-a", "-m", "v1", "v1")
	repo.Commit(map[string]string{"m/main.tf": `output "v" { value = "second" }`})
	const token = "planted-git-token"
	web, _ := repo.ServeHTTP(token)
	ssh := repo.ServeSSH()
	project := member.Project()
	for name, value := range map[string]string{"git/token": token, "git/key": ssh.PrivateKey} {
		set := project.Command("secret", "set", name)
		set.Stdin = strings.NewReader(value)
		harness.RequireSuccess(t, harness.Run(t, set))
	}
	overSSH := func(hostKey string) string {
		return fmt.Sprintf("name: ssh, repo: %q, ref: %q, path: m, credentials: {from: git/key}, hostKey: %q",
			ssh.URL, first[:8], hostKey)
	}
	project.Write("chain.yaml",
		harness.ChainFile("tofu", fmt.Sprintf("name: web, repo: %q, path: m", web), overSSH(gittest.New(t).ServeSSH().HostKey)))
	harness.RequireFailure(t, project.Run(applyArgs...), "chain.yaml:5: module web, at path m: repository "+web,
		"chain.yaml:6: module ssh", "host key")

	project.Write("chain.yaml",
		harness.ChainFile("tofu", fmt.Sprintf("name: web, repo: %q, path: m, credentials: {from: git/token}", web),
			fmt.Sprintf("name: tag, repo: %q, ref: v1, path: m, credentials: {from: git/token}", web), overSSH(ssh.HostKey)))
	project.Apply()
	require.JSONEq(t, `{"web":{"v":"second"},"tag":{"v":"first"},"ssh":{"v":"first"}}`,
		project.OK("chain", "output", ".", "--json"))
	harness.RequireNoFileWith(t, project.Home, token)

	repo.Commit(map[string]string{"m/main.tf": `output "v" { value = "third" }`})
	project.Write("chain.yaml", harness.ChainFile("tofu", fmt.Sprintf("name: web, repo: %q, path: m", web)))
	project.Env = append(project.Env, "TFSTATE_GIT_TOKEN="+token)
	project.Apply("--changed")
	require.Equal(t, "third", project.Output("web.v"))
}

// An engine of the version that a chain asks for is installed from a mirror, checked against its checksum, and cached.
func TestEngineIsInstalledFromAMirror(t *testing.T) {
	t.Parallel()
	release := func(version string) mirrortest.Release {
		script := fmt.Sprintf(`#!/bin/sh
[ "$1" = version ] && exec echo OpenTofu v%s
INSTALLED=%[1]s exec '%s' "$@"
`, version, harness.Tool(t, "tofu"))
		return mirrortest.Release{Name: "tofu", Version: version, Binary: []byte(script), BadChecksum: version == "8.0.0"}
	}
	url, key := mirrortest.Serve(t, release("7.1.0"), release("7.2.0"), release("8.0.0"))
	project := harness.StartMember(t).Project().Write("m/main.tf", `resource "terraform_data" "r" {
  provisioner "local-exec" { command = "echo ran $INSTALLED" }
}
`)
	wantVersion := func(constraint string) {
		project.Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m")+"engineVersion: \""+constraint+"\"\n")
	}
	mirror := append(slices.Clone(applyArgs), "--engine-mirror", url, "--engine-mirror-key", key)
	cutOff := origintest.Start(t) // With no mirror, the maker's site is asked.
	cutOff.Cut()
	project.Env = append(project.Env, "HTTPS_PROXY="+cutOff.ProxyURL)
	wantVersion(">= 7")
	harness.RequireFailure(t, project.Run(applyArgs...), "tofu", ">= 7", "hint: install")
	harness.RequireFailure(t, project.Run(mirror...), "checksum")
	wantVersion("~> 7.0")
	result := project.Run(mirror...)
	harness.RequireSuccess(t, result)
	require.Contains(t, result.Stderr, "ran 7.2.0")
	project.Apply() // from the cache, with no mirror
}

// A TfRun with a cloud backend takes its token from a secret, and stores no state in tfstate.
func TestTfRunGoesToItsCloud(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	cloud := harness.NewFakeCloud(t)
	project := harness.NewProject(t, "TFSTATE_DATA_DIR="+member.DataDir(), "SSL_CERT_FILE="+cloud.CAFile)
	project.Write("chain.yaml", cloud.Manifest(gittest.New(t)))
	// The engine runs without the script that records its calls. The token's variable is named after the host and its port,
	// and a shell would drop a variable with such a name.
	project.Env = append(project.Env, harness.PathVariable(t))
	token := strings.TrimSpace(member.OK("secret", "ensure", "tfc"))
	harness.RequireFailure(t, project.Run(applyArgs...), "failed in init", "acme")
	cloud.RequireAskedWith(t, token)
	require.Empty(t, member.OK("state", "list"))
}
