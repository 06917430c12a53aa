package policycmd

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
)

const (
	policyText = "package main\n\ndeny contains sprintf(`%s\n%s`, [data.run.module, input.variables.pin.value])\n"
	planText   = `{"format_version":"1.2","planned_values":{},"variables":{"pin":{"value":"hunter2"}},
"configuration":{"root_module":{"variables":{"pin":{"sensitive":true}}}}}`
)

func write(t *testing.T, path, text string) string {
	t.Helper()
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestFilesAsPeopleSaveThemGiveTheSameResult(t *testing.T) {
	inUTF16 := func(text string) string {
		encoded, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		return encoded
	}
	asOnWindows := func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{"a.rego": strings.Clone, "b.rego": inUTF16, "C.REGO": asOnWindows} {
		dir := filepath.Dir(write(t, filepath.Join(t.TempDir(), "pins", name), save(policyText)))
		plan := write(t, filepath.Join(t.TempDir(), "db.json"), save(planText))
		result := commandtest.New(t, Policy).Run("policy", "test", dir, plan, "--json")
		require.JSONEq(t, `[{"module":"db","policy":"pins","level":"deny","rule":"main.deny","message":"db\n(sensitive)"}]`, result.Stdout, name)
		require.Contains(t, result.Stderr, "the policy denies this plan")
	}
}

func TestWhatIsNoPolicyOrNoPlanIsNamed(t *testing.T) {
	cli := commandtest.New(t, Policy)
	policy := write(t, filepath.Join(t.TempDir(), "p.rego"), policyText)
	state := write(t, filepath.Join(t.TempDir(), "state.json"), `{"format_version":"1.0","values":{}}`)
	require.Contains(t, cli.Fails("policy", "test", policy, state), "is not the JSON of a plan")
	require.Contains(t, cli.Fails("policy", "put", "p", t.TempDir()), "holds no policy")
	require.Contains(t, cli.Fails("policy", "put", "p", "missing"), "no such file")
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(filepath.Dir(policy), "common")))
	require.Contains(t, cli.Fails("policy", "put", "p", filepath.Dir(policy)), "common is a link to a folder")
}

func TestPutSendsRegoAndDataButNeitherTestsNorSamples(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"p.rego", "p_test.rego", "lib/data.yaml", "plan.json", "README.md", ".git/x.rego"} {
		write(t, filepath.Join(dir, name), "text")
	}
	cli := commandtest.New(t, Policy)
	commandtest.Reply(cli, api.PutPolicy, api.Policy{Name: "p"})
	result := cli.Run("policy", "put", "p", dir, "--match", "chains/a/*")
	require.Equal(t, "Policy p is unchanged.\n", result.Stdout)
	require.Regexp(t, `^warning: \S+/plan.json is left out; .*\n$`, result.Stderr)
	want := api.PolicyRequest{Match: []string{"chains/a/*"}, Files: []api.PolicyFile{{Path: "lib/data.yaml", Text: "text"}, {Path: "p.rego", Text: "text"}}}
	require.Equal(t, want, commandtest.Calls(cli, api.PutPolicy)[0].Body)
}

func TestRmLeavesAPolicyThatWasReplacedDuringTheQuestion(t *testing.T) {
	cli := commandtest.New(t, Policy)
	by := func(name string) api.Page[api.Policy] {
		return api.Page[api.Policy]{Items: []api.Policy{{Name: "p", UpdatedBy: name}}}
	}
	commandtest.Reply(cli, api.ListPolicies, by("ann"), by("ann"), by("bob"))
	require.Contains(t, cli.RunWithInput("y\n", "policy", "rm", "p").Stderr, "it has changed after the question: bob has stored it")
	require.Empty(t, commandtest.Calls(cli, api.DeletePolicy))
}
