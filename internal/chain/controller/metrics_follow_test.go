//go:build programs

package controller

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func TestTroubleWithAFollowedFileIsCountedWhileItLasts(t *testing.T) {
	h := newFollowingHarness(t)
	requireCounts := func(refused, toApprove, withoutForge float64) {
		t.Helper()
		counts := h.nonZeroMetrics()
		require.Equal(t, refused, counts["tfstate_chains_with_refused_commit"])
		require.Equal(t, toApprove, counts["tfstate_chains_with_commit_to_approve"])
		require.Equal(t, withoutForge, counts["tfstate_chains_without_forge"])
	}
	requireCounts(0, 0, 0)
	h.push("modules:", "modulez:")
	requireCounts(1, 0, 0)
	h.push("approval: destructive", "approval: auto")
	requireCounts(0, 1, 0)
	h.push("modules:", "# mended\nmodules:")
	requireCounts(0, 0, 0)

	chain := WithForge{Name: shop.Chain, Instances: []api.Chain{h.status().Chain}}
	require.NoError(t, h.NoteForgeProblem(h.ctx, chain, "the forge refuses the token"))
	requireCounts(0, 0, 1)
	h.changed(h.Pause(h.ctx, admin, unseen(shop), true))
	requireCounts(0, 0, 0)
}
