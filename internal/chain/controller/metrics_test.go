package controller

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// nonZeroMetrics names each series by its metric and the values of its labels.
func (h *harness) nonZeroMetrics() map[string]float64 {
	families, err := h.registry.Gather()
	require.NoError(h.t, err)
	nonZero := map[string]float64{}
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetValue()
			}
			if value := metric.GetGauge().GetValue() + metric.GetCounter().GetValue(); value != 0 {
				nonZero[name] = value
			}
		}
	}
	return nonZero
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.run(api.RunApply, failed)
	h.submitAs(admin, blog, api.Submission{Text: shopFile})
	h.settle()

	require.Equal(t, map[string]float64{
		"tfstate_chains " + api.PhaseFailed:     1,
		"tfstate_chains " + api.PhasePending:    1,
		"tfstate_chain_queue_depth":             1,
		"tfstate_chain_runs_without_worker":     1,
		"tfstate_chain_runs_total apply failed": 1,
	}, h.nonZeroMetrics())
}

func TestSpeculativeAndRemoteRunsCountAsWaiting(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	h.run(api.RunApply, succeeded)
	h.speculate(planner)
	h.queue(RemoteRequest{})
	requireWaiting := func(all, withoutWorker float64) {
		t.Helper()
		counts := h.nonZeroMetrics()
		require.Equal(t, all, counts["tfstate_chain_queue_depth"])
		require.Equal(t, withoutWorker, counts["tfstate_chain_runs_without_worker"])
	}
	requireWaiting(2, 2)
	require.EqualValues(t, 1, h.nonZeroMetrics()["tfstate_remote_runs queued"])

	// No administrator has chosen the code of either run, so a worker inside a member does not help.
	worker := api.ClaimRequest{ID: "in-member", Pool: freeWorker.Pool, Name: "a", Announce: true, AdminOnly: true}
	h.offer(worker)
	requireWaiting(2, 2)
	worker.ID = "separate"
	worker.AdminOnly = false
	h.offer(worker)
	requireWaiting(2, 0)

	h.speculate(planner)
	_, run := h.claimSpeculative(freeWorker)
	h.finish(run, succeeded)
	require.EqualValues(t, 1, h.nonZeroMetrics()["tfstate_chain_runs_total plan succeeded"])
	requireWaiting(2, 0)
	h.changed(h.Pause(h.ctx, admin, unseen(shop), true))
	requireWaiting(1, 0)
}
