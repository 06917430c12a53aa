package guides

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/guides/page"
	"tfstate/internal/e2e/harness"
)

// Unlike the pages, the README builds its own binary, and uses terraform and not tofu.
func TestReadmeWordForWord(t *testing.T) {
	t.Parallel()
	blocks, err := page.Steps(harness.ReadFile(t, harness.RepoPath("README.md")))
	require.NoError(t, err)
	require.Len(t, blocks, 4)
	run, test, use, chain := blocks[0].Text, blocks[1].Text, blocks[2].Text, blocks[3].Text
	require.Equal(t, "make test\n", test)
	build, serve, found := strings.Cut(run, " && ")
	require.True(t, found)

	clone := copyExamples(t)
	inRepository(t, build, "GOFLAGS="+os.Getenv("GOFLAGS")+" -o="+filepath.Join(clone, "tfstate"))

	member := harness.NewMember(t, "readme")
	path := pathWithoutTfstate(t)
	// Only the port differs from a new user's, since a developer's own tfstate may have the default.
	listen := "TFSTATE_LISTEN=" + member.Address()
	asNewUser := func(script string) *exec.Cmd {
		cmd := readmeCommand(t, clone, script)
		cmd.Env = harness.CleanEnv(t, member.Home, path, listen)
		return cmd
	}
	member.Launch(asNewUser("exec " + serve))
	member.WaitLog("tfstate is ready")
	require.Regexp(t, `(?m)^1 +current +1 `, harness.RequireSuccess(t, harness.Run(t, asNewUser(use))))
	member.Stop()

	// This block needs the developer's home for Go's caches, so the variables keep tfstate out of it, and away from their profile.
	printed := inRepository(t, chain, path, listen, "XDG_DATA_HOME="+t.TempDir(), "XDG_STATE_HOME="+t.TempDir(),
		"TFSTATE_SERVER=", "TFSTATE_TOKEN=", "TFSTATE_DATA_DIR="+t.TempDir())
	require.Regexp(t, `(?m)^dns +applied +2 `, printed)
}

// readmeCommand answers yes when Terraform asks.
func readmeCommand(t *testing.T, dir, script string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), "bash", "-ec", script)
	cmd.Dir = dir
	cmd.Stdin = strings.NewReader("yes\n")
	harness.DieWithParent(cmd)
	return cmd
}

// inRepository runs a script that compiles, for as long as that takes.
// In a copy of the sources, Go would compile every package again.
func inRepository(t *testing.T, script string, variables ...string) (printed string) {
	t.Helper()
	cmd := readmeCommand(t, harness.RepoPath(), script)
	cmd.Env = append(os.Environ(), variables...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// pathWithoutTfstate returns "PATH=...". The README must say how its own binary gets onto it.
func pathWithoutTfstate(t *testing.T) string {
	t.Helper()
	underTest := filepath.Dir(harness.Binary(t)) + string(os.PathListSeparator)
	return strings.Replace(harness.PathVariable(t), underTest, "", 1)
}
