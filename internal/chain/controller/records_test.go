package controller

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/store/blob"
)

// The files in testdata have what releases have stored, from empty records to ones with every field set. Only add lines to them.
func TestStoredFormat(t *testing.T) {
	t.Parallel()
	requireFormat[instanceRecord](t, "instance.jsonl")
	requireFormat[submissionDocument](t, "submission.jsonl")
	requireFormat[outputsRecord](t, "outputs.jsonl")
	requireFormat[runRecord](t, "run.jsonl")
	requireFormat[logEvent](t, "event.jsonl")
	requireFormat[checkRecord](t, "check.jsonl")
	requireFormat[plannedChange](t, "change.jsonl")
	requireFormat[workerRecord](t, "worker.jsonl")
	requireFormat[followedRecord](t, "followed.jsonl")
	requireFormat[queuedSpeculation](t, "speculative.jsonl")
	requireFormat[queuedRemote](t, "remote.jsonl")
	requireFormat[remoteDocument](t, "remote-spec.jsonl")
	requireFormat[configurationRecord](t, "configuration.jsonl")
	requireFormat[droppedRecord](t, "dropped.jsonl")
}

// requireFormat requires that each line of a file in testdata is read as a T, and written back as the same bytes.
func requireFormat[T any](t *testing.T, file string) {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("testdata", file))
	require.NoError(t, err)
	require.NotEmpty(t, text)
	for line := range strings.Lines(string(text)) {
		var record T
		require.NoError(t, json.Unmarshal([]byte(line), &record), file)
		written, err := json.Marshal(record)
		require.NoError(t, err)
		require.Equal(t, strings.TrimSpace(line), string(written), file)
	}
}

func TestKeys(t *testing.T) {
	t.Parallel()
	id := api.InstanceID{Chain: "c", Instance: "i"}
	require.Equal(t, "run/c/i/fffffffffffffff8", runKey(id, 7))
	require.Equal(t, "run-log/c/i/fffffffffffffff8/000000000000001a", batchKey(id, 7, 26))
	require.Equal(t, "run-log/c/i/fffffffffffffff8/check/", checkPrefix(id, 7))
	require.Equal(t, "run-log/c/i/fffffffffffffff8/changes/m/001a", changesKey(id, 7, "m", 26))
	require.Equal(t, runKey(id, 7), runKeyOfLog(changesKey(id, 7, "m", 26)))

	for _, key := range []string{"running/c/i/1-abcdef", "worker/0123", "push/modules", "notice/0123"} {
		require.True(t, Transient(key), key)
	}
	for _, key := range []string{"submitted/c/i/", runKey(id, 7), batchKey(id, 7, 26), "dropped/c/i/", "chain-outputs/c/i/"} {
		require.False(t, Transient(key), key)
	}
}

func TestDigests(t *testing.T) {
	t.Parallel()
	submission := api.Submission{
		Text:     "apiVersion: tfstate/v1\nname: c\nmodules: [{name: m, path: m}]\n",
		Vars:     map[string]string{"size": "2"},
		PlanOnly: true,
	}
	parsed, err := chain.FromSubmission(api.InstanceID{Chain: "c", Instance: api.DefaultInstance}, submission)
	require.NoError(t, err)
	require.Equal(t, "7519cfa3c3d2d909ae4700c3983085d7c94b2fb3b43c67dc4d0f47703e69ad63",
		specDigest(parsed, blob.Ref{Digest: "sources"}, submission))
	require.Equal(t, "5af4c066a6535737e38b5e3de58f5146eabded06c3f0eac0225d111082c9e039",
		specHash("digest", "\"key\" 2 5\n", map[string]string{"b": "c2", "a": "c1"}))
	require.Equal(t, "616c9ec317c8f6c2e619eed349ea616e594e34cb7d934314abe47c4bf4057750",
		planDigest(blob.Ref{Digest: "plans"}, &activeRun{queuedRun: queuedRun{Hash: "hash"}, Name: "1-abcdef"}))
}
