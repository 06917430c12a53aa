package controller

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func TestWhichModulesDifferFromTheirReview(t *testing.T) {
	t.Parallel()
	shown := []checkRecord{
		{Module: "same", Digest: "a"}, {Module: "other", Digest: "b"},
		{Module: "vanished", Digest: "c"}, {Module: "done", Digest: "d"}, {Module: "waiting", Digest: "e"},
	}
	checks := []checkRecord{{Module: "same", Digest: "a"}, {Module: "other", Digest: "x"}, {Module: "new", Digest: "y"}}
	run := runRecord{FileCommit: "merge", Modules: []moduleResult{
		{Name: "vanished", Status: api.ModuleUnchanged},
		{Name: "done", Status: api.ModuleUnchanged, Message: "done before the approval"},
		{Name: "waiting", Status: api.ModuleWaiting},
		{Name: "untouched", Status: api.ModuleUnchanged},
	}}
	earlier := runRecord{FileCommit: "before", Modules: []moduleResult{{Name: "vanished", Status: api.ModuleApplied}}}
	require.Equal(t, []string{"other", "new", "vanished"}, run.differingModules(checks, shown, []runRecord{run, earlier}))

	earlier.FileCommit = run.FileCommit
	require.Equal(t, []string{"other", "new"}, run.differingModules(checks, shown, []runRecord{run, earlier}), "a retry")
}
