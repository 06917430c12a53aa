package compatibility

import (
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// Each testdata/format-N holds what an earlier tfstate stored: a data directory, a key, a backup, and what that
// tfstate said about them. From format 2 on, it also has an off-site copy and an export of the mirror.
// None may ever be changed or removed. A new format adds a folder, with this flag.
var newFormat = flag.String("stored.write", "", "have this version write testdata/format-`N`")

// storedAnswers is the file answers.json.
type storedAnswers struct {
	Token string `json:"token"`
	// JSON is what commands printed with --json, and Digests the SHA-256 of what others printed, by their arguments.
	JSON    map[string]json.RawMessage `json:"json"`
	Digests map[string]string          `json:"digests"`
}

// keepForever keeps the stored data from expiring as the years pass, and its chains from running.
var keepForever = []string{
	"TFSTATE_HISTORY_KEEP_FOR=36500d", "TFSTATE_HISTORY_KEEP_DELETED_FOR=36500d", "TFSTATE_AUDIT_KEEP_FOR=36500d",
	"TFSTATE_WORKER_ENABLED=false", harness.SmallQuota,
}

func digestOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func runTar(t *testing.T, args ...string) {
	t.Helper()
	harness.RequireSuccess(t, harness.Run(t, exec.CommandContext(t.Context(), "tar", args...)))
}

// Data directories and backups that earlier versions wrote still open, and give the same answers as they did then.
func TestStoredFormatsStillOpen(t *testing.T) {
	t.Parallel()
	if *newFormat != "" {
		writeFormat(t, harness.RepoPath("internal", "e2e", "compatibility", "testdata", "format-"+*newFormat))
	}
	folders := harness.Glob(t, "testdata/format-*")
	require.Contains(t, folders, "testdata/format-1")
	for _, folder := range folders {
		var answers storedAnswers
		require.NoError(t, json.Unmarshal(harness.ReadFile(t, filepath.Join(folder, "answers.json")), &answers))
		key := filepath.Join(folder, "cluster.key")
		open := func(t *testing.T, fill func(*harness.Member)) *harness.Member {
			member := harness.NewSingleMember(t, keepForever...)
			fill(member)
			member.Args = append(member.Args, "--key-file", key)
			member.Start()
			member.WaitReady()
			answers.requireSame(t, member)
			// The old records and the new ones pass the check at a start, with nothing to repair.
			member.Restart()
			require.Zero(t, member.Metric("tfstate_last_damage_timestamp_seconds"))
			return member
		}
		t.Run(filepath.Base(folder)+"/directory", func(t *testing.T) {
			t.Parallel()
			member := open(t, func(member *harness.Member) {
				runTar(t, "-xzf", filepath.Join(folder, "data.tar.gz"), "-C", member.Home)
			})
			require.Equal(t, "held", harness.At(t, member.Locks(), 0).ID)
			require.NotEmpty(t, harness.CLIJSON[api.ChainStatus](member, "chain", "status", "submitted").PendingPlan)
			// Its modules' stored sources and inputs are all that a destroy has to go by.
			require.Contains(t, member.Project().OK("chain", "destroy", "applied", "--auto-approve"), "destroyed")
		})
		t.Run(filepath.Base(folder)+"/backup", func(t *testing.T) {
			t.Parallel()
			open(t, func(member *harness.Member) {
				member.OK("backup", "restore", filepath.Join(folder, "saved.backup"), "--key-file", key)
			})
		})
		if folder == "testdata/format-1" {
			continue
		}
		t.Run(filepath.Base(folder)+"/offsite", func(t *testing.T) {
			t.Parallel()
			member := open(t, func(member *harness.Member) {
				offsite := t.TempDir()
				runTar(t, "-xzf", filepath.Join(folder, "offsite.tar.gz"), "-C", offsite)
				member.OK("backup", "restore", "file://"+offsite, "--key-file", key)
			})
			require.Contains(t, member.OK("mirror", "list"), "missing on this member")
			member.OK("mirror", "import", filepath.Join(folder, "mirror.zip"))
			require.NotContains(t, member.OK("mirror", "list"), "missing")
		})
	}
}

func (a storedAnswers) requireSame(t *testing.T, member *harness.Member) {
	require.NotEmpty(t, a.JSON)
	for args, recorded := range a.JSON {
		var want any
		require.NoError(t, json.Unmarshal(recorded, &want))
		requireSubset(t, want, harness.CLIJSON[any](member, strings.Fields(args)...), args)
	}
	for args, digest := range a.Digests {
		require.Equal(t, digest, digestOf(member.OK(strings.Fields(args)...)), args)
	}
	member.OK("cluster", "check")
	// The old token still works, and the same bytes are still known for the same.
	client := member.Client(a.Token)
	current := client.Want(200, "GET", "/states/app", nil).Body
	require.False(t, harness.Decode[api.Outcome](t, client.Want(200, "POST", "/states/app", current)).Changed)
	client.Want(200, "POST", "/states/app", fixture.Small("5f0c1d7e-estate", 100, "later"))
}

// requireSubset requires that decoded JSON has all that it had. It may have more fields, which later versions add.
func requireSubset(t *testing.T, want, got any, path string) {
	t.Helper()
	switch want := want.(type) {
	case map[string]any:
		require.IsType(t, want, got, path)
		for name, value := range want {
			requireSubset(t, value, got.(map[string]any)[name], path+"."+name)
		}
	case []any:
		require.IsType(t, want, got, path)
		require.Len(t, got, len(want), path)
		for i, value := range want {
			requireSubset(t, value, got.([]any)[i], fmt.Sprintf("%s[%d]", path, i))
		}
	default:
		require.Equal(t, want, got, path)
	}
}
