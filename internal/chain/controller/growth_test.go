package controller

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/store/storetest"
)

func (h *harness) costOf(work func()) storetest.Cost {
	h.meter.Take()
	work()
	return h.meter.Take()
}

// queueElsewhere queues a run in a workspace of its own, which has a state.
func (h *harness) queueElsewhere(name api.StateName) {
	h.t.Helper()
	h.writeState(name)
	request := RemoteRequest{Workspace: network, Configuration: "c", Spec: api.RemoteSpec{Engine: "tofu"}}
	request.Workspace.Name = name
	request.Workspace.Pool = "other"
	require.NoError(h.t, h.UploadConfiguration(h.ctx, admin, api.InstanceOfWorkspace(name), "c", strings.NewReader("the archive")))
	require.NoError(h.t, errorOf(h.QueueRemote(h.ctx, admin, request)))
}

func TestTheWorkOnOneRunDoesNotGrowWithOtherWorkspaces(t *testing.T) {
	t.Parallel()
	costs := func(others int) (all []storetest.Cost) {
		h := newHarness(t)
		digest := h.pendingPlan(manualFile + "reads: [shared/*]")
		planned := h.queue(RemoteRequest{})
		h.planRemote(planned)
		for i := range others {
			h.queueElsewhere(api.StateName(fmt.Sprint("other/", i)))
		}
		for _, work := range []func(){
			func() { h.queue(RemoteRequest{}) },
			func() { require.NoError(t, errorOf(h.ListRemote(h.ctx, bob, networkRuns))) },
			func() { h.changed(h.ApproveRemote(h.ctx, bob, networkRuns, planned, "")) },
			func() { h.changed(h.Approve(h.ctx, admin, approving(digest))) },
		} {
			all = append(all, h.costOf(work))
		}
		return all
	}
	require.Equal(t, costs(1), costs(10))
}

func TestAListOfRunsReadsTheirQueueOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	list := func() { require.NoError(t, errorOf(h.ListRemote(h.ctx, bob, networkRuns))) }
	h.queue(RemoteRequest{})
	withOne := h.costOf(list)
	for range 10 {
		h.queue(RemoteRequest{})
	}
	require.Equal(t, withOne.Requests, h.costOf(list).Requests)
}

func TestAnIdlePassReadsNoState(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.pendingPlan(manualFile + "reads: ['*']")
	h.planRemote(h.queue(RemoteRequest{}))
	h.settle()
	idle := h.costOf(func() { require.NoError(t, h.controller.pass(h.ctx)) })
	require.Equal(t, 1, idle.KeysRead, "only the controller's own key")

	// The pattern covers every state, so any write makes the plan void.
	h.writeState("elsewhere")
	h.settle()
	require.Empty(t, h.status().PendingPlan)
}

func TestTheCacheOfGitHoldsFewCommits(t *testing.T) {
	t.Parallel()
	reader := newGitReader()
	t.Cleanup(reader.removeIfIdle)
	folderOf := func(commit int) (folder string) {
		require.NoError(t, reader.withCache(fmt.Sprint(commit), func(dir string) error {
			folder = dir
			return os.MkdirAll(dir, 0o700)
		}))
		return folder
	}
	first := folderOf(0)
	for commit := range 2 * commitsPerCache {
		require.Equal(t, first, folderOf(commit%commitsPerCache))
	}
	require.NotEqual(t, first, folderOf(commitsPerCache))
	require.NoDirExists(t, first)
}
