package compatibility

import (
	"encoding/json"
	"errors"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tidwall/gjson"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// No field goes missing from what commands print with --json.
// This runs the commands, so it also notices one that prints another document than before.
func TestSurfaceOfJSONOutput(t *testing.T) {
	t.Parallel()
	offsite := "file://" + t.TempDir()
	c := jsonCommands{t: t, member: harness.StartMember(t, harness.SmallQuota, harness.OffsiteTo(offsite)), found: surface{}}
	c.access()
	c.states()
	c.chains()
	c.workspaces()
	c.mirror()
	c.backups(offsite)
	c.run("key list")
	c.run("audit")
	c.run("cluster status")
	c.run("cluster check")
	c.run("cluster space")
	// These are left out when they are zero, which depends on timing.
	for _, field := range []string{".clock_skew", ".last_backup", ".last_proof", ".offsite"} {
		maps.DeleteFunc(c.found, func(line string, _ bool) bool { return strings.Contains(line, field) })
	}
	c.found.requireRecorded(t, "json-output")
}

// jsonCommands runs commands, and notes the fields that they print.
type jsonCommands struct {
	t      *testing.T
	member *harness.Member
	found  surface
}

func (c jsonCommands) run(command string, args ...string) {
	c.t.Helper()
	output := c.member.OK(slices.Concat(strings.Fields(command), args, []string{"--json"})...)
	documents := json.NewDecoder(strings.NewReader(output))
	for {
		var document json.RawMessage
		err := documents.Decode(&document)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(c.t, err, command)
		addValue(c.found, command+" ", gjson.ParseBytes(document))
	}
}

func (c jsonCommands) access() {
	c.run("version")
	c.run("whoami")
	c.run("token create", "ci", "--grant", "read:*")
	c.run("token list")
	c.run("secret ensure", "s")
	c.run("secret get", "s")
	c.run("secret rotate", "s", "--yes")
	c.run("secret list")
	c.run("secret rm", "s", "--yes")

	c.run("token revoke", "ci", "--yes")
	c.run("session list")
}

func (c jsonCommands) states() {
	files := c.t.TempDir()
	c.run("state push", "a", harness.WriteFile(c.t, filepath.Join(files, "first.tfstate"), fixture.Small("L", 1, "")))
	c.run("state push", "a", harness.WriteFile(c.t, filepath.Join(files, "second.tfstate"), fixture.Small("L", 2, "")))
	c.run("import dir", files)
	c.run("state rollback", "a", "--version", "1", "--yes")
	c.run("state dismiss", "a", "--yes")
	c.member.Admin().Want(200, "LOCK", "/states/a", harness.LockJSON("x"))
	c.run("state list")
	c.run("state locks")
	c.run("state unlock", "a", "--yes")
	c.run("state history", "a")
	c.run("state rm", "a", "--yes")
	c.run("state restore", "a")
	c.run("state mv", "a", "b", "--yes")

}

func (c jsonCommands) chains() {
	chainFile := surfaceChain(c.t)
	policy := c.member.Project().Write("p.rego", "package main\nwarn contains \"checked\" if true\n").Dir
	plans := c.t.TempDir()
	c.run("policy put", "notes", policy)
	c.run("policy list")
	c.run("chain validate", chainFile)
	c.run("chain graph", chainFile)
	c.run("chain vars", chainFile)
	c.run("chain plan", chainFile, "--plan-json", plans)
	c.run("policy test", policy, filepath.Join(plans, "app.json"))
	c.run("policy rm", "notes", "--yes")
	c.run("chain apply", chainFile, "--auto-approve")
	c.run("chain output", chainFile)
	c.run("state diff", "chains/surface/default/app")
	c.run("state search", "terraform_data")
	c.run("chain submit", chainFile, "--wait")
	c.run("chain submit --dry-run", chainFile, "--var", "text=b")
	c.run("chain get", "surface")
	c.run("chain list")
	c.run("chain status", "surface")
	c.run("chain runs", "surface")
	c.run("chain logs", "surface")
	c.run("chain workers")
	c.run("chain pause", "surface")
}

func (c jsonCommands) workspaces() {
	c.run("workspace set", "acme/net", "--execution", "remote", "--var", "size=1", "--tag", "a=b")
	c.run("workspace show", "acme/net")
	c.run("workspace list")
	c.run("workspace runs", "acme/net")
	c.run("workspace rm", "acme/net", "--yes")
}

func (c jsonCommands) mirror() {
	files := writeMirrorFiles(c.member.Project())
	bundle := filepath.Join(c.t.TempDir(), "mirror.zip")
	c.run("mirror add", "--dir", filepath.Join(files.Dir, "providers"))
	c.run("mirror list")
	c.run("mirror export", bundle)
	c.run("mirror rm", mirrored.Name, "--yes")
	c.run("mirror import", bundle)
	c.run("module publish", filepath.Join(files.Dir, "net"), "acme/net/any", "1.0.0")
	c.run("module list")
	c.run("module rm", "acme/net/any", "1.0.0", "--yes")
}

func (c jsonCommands) backups(offsite string) {
	saved := filepath.Join(c.t.TempDir(), "saved.backup")
	c.run("backup save", saved)
	c.run("backup verify", saved)
	c.run("backup export", saved, filepath.Join(c.t.TempDir(), "exported"))
	c.member.WaitCopied(time.Time{}, offsite)
	c.run("backup list", offsite)
	c.run("backup prune", offsite, "--dry-run")
}

func addValue(found surface, prefix string, value gjson.Result) {
	switch {
	case value.IsArray():
		found.add("%s: array", prefix)
		for _, item := range value.Array() {
			addValue(found, prefix+"[]", item)
		}
	case value.IsObject():
		for name, field := range value.Map() {
			addValue(found, prefix+"."+name, field)
		}
	case value.IsBool():
		found.add("%s: boolean", prefix)
	default:
		found.add("%s: %s", prefix, strings.ToLower(value.Type.String()))
	}
}
