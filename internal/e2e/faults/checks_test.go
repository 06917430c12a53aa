package faults

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
)

// checkLinearizable asks porcupine whether some order of one state's operations explains all that the clients saw.
func checkLinearizable(t *testing.T, run *traffic, name, evidence string) {
	t.Helper()
	history := porcupineHistory(run.ops[name])
	if porcupine.CheckOperationsTimeout(model, history, harness.Timeout) == porcupine.Ok {
		return
	}
	path := filepath.Join(evidence, filepath.Base(name)+".html")
	outcome, info := porcupine.CheckOperationsVerbose(model, history, harness.Timeout)
	require.NoError(t, porcupine.VisualizePath(model, info, path))
	run.violation("%s is not linearizable (%s); see %s", name, outcome, path)
}

// checkStoredHistory looks for every acknowledged write in the stored history.
// Reads alone would miss a lost write that a later one has replaced.
func checkStoredHistory(t *testing.T, run *traffic, cluster *harness.Cluster, token, name string) {
	t.Helper()
	apiClient := cluster.API(token)
	versions, err := client.List(t.Context(), apiClient, api.ListVersions, api.ListVersionsParams{StateParams: api.OfState(name)}, 0)
	require.NoError(t, err)
	stored := map[uint64]int{}
	for _, version := range versions {
		if version.Status != api.StatusRefused {
			stored[version.Serial]++
		}
		content, err := client.Download(t.Context(), apiClient, api.PullState, api.VersionParams{StateParams: api.OfState(name), Version: version.Version})
		if err != nil || !bytes.Equal(content, contentOf(version.Serial)) {
			run.violation("version %d of %s is not whole: %v", version.Version, name, err)
		}
	}
	acknowledged := map[string]int{}
	unknown := 0
	for _, op := range run.ops[name] {
		if op.kind != opWrite && op.kind != opPush {
			continue
		}
		switch {
		case stored[op.value] > 1:
			run.violation("applied twice: %s", op)
		case op.unknown:
			unknown++
		case !op.refused:
			acknowledged[op.protocol]++
			if stored[op.value] == 0 {
				run.violation("acknowledged and lost: %s", op)
			}
		}
	}
	t.Logf("%s: %d ops, acknowledged writes %v, %d of unknown outcome", name, len(run.ops[name]), acknowledged, unknown)
	require.NotEmpty(t, acknowledged)
}
