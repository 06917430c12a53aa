package controller

import (
	"encoding/hex"
	"log/slog"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/store/space"
)

func noisyBatch(seed uint64) []api.Event {
	return []api.Event{{Type: api.EventStep, Message: hex.EncodeToString(fixture.Random(seed, 32<<10))}}
}

func TestLogsCountAgainstTheirInstanceAndItsOldestRunsGoFirst(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	for seed := range uint64(4) {
		run := h.claim(api.RunApply)
		h.changed(h.AppendLog(h.ctx, run, 0, noisyBatch(seed)))
		h.finish(run, succeeded)
		h.changed(h.Retry(h.ctx, admin, unseen(shop)))
	}
	var tally space.Tally
	require.NoError(t, h.Measure(h.ctx, &tally))
	largest := tally.Usage(1<<30, 0).Holders[0]
	require.Equal(t, "run:shop/prod", largest.Credential)
	require.Equal(t, space.Runs, largest.Parts[0].Kind)
	require.InEpsilon(t, 4*64<<10, largest.Bytes, 0.05)

	require.NoError(t, h.PruneForSpace(h.ctx, space.Excess{"run:other": 1 << 30, "run:shop/prod": 1}))
	require.Len(t, h.runs(), 3)
	require.EqualValues(t, 2, h.runs()[2].Number)
	require.NoError(t, h.PruneForSpace(h.ctx, space.Excess{"run:shop/prod": 1 << 30}))
	require.Len(t, h.runs(), 1)
	require.Len(t, h.keys(logPrefix), 1)
}

// Whoever may write stage, or only plan prod, must not be able to use up the share of prod's applies.
func TestOtherInstancesAndSpeculativeRunsHaveSharesOfTheirOwn(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	stage := api.InstanceID{Chain: shop.Chain, Instance: "stage"}
	h.submit(shopFile)
	ofProd := h.claim(api.RunApply)
	h.submitAs(admin, stage, api.Submission{Text: shopFile})
	ofStage := h.claim(api.RunApply)
	h.speculate(planner)
	_, speculative := h.claimSpeculative(freeWorker)
	h.queue(RemoteRequest{Speculative: true})
	remotePlan := h.callerOf(h.offerRemote(freeWorker).Token)

	runs := map[string]auth.Caller{
		"run:shop/prod": ofProd, "run:shop/stage": ofStage, "speculative:shop/prod": speculative, "speculative:workspaces/acme/network": remotePlan,
	}
	for credential, run := range runs {
		require.Equal(t, credential, audit.CredentialOf(run.Name), "its requests are charged to this")
		h.changed(h.AppendLog(h.ctx, run, 0, noisyBatch(1)))
	}
	var tally space.Tally
	require.NoError(t, h.Measure(h.ctx, &tally))
	for _, holder := range tally.Usage(1<<30, 0).Holders[:len(runs)] {
		require.Contains(t, runs, holder.Credential)
		require.InEpsilon(t, 64<<10, holder.Bytes, 0.05)
	}
}

func TestALogIsRefusedWhenItsInstanceIsOverItsShareButItsRunCanEnd(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.submit(shopFile)
	run := h.claim(api.RunApply)
	shares := space.New(space.Config{
		Quota: 2 << 20, InUse: func() (int64, bool) { return 0, false }, // it then counts what it admits
		Measures: []space.Measure{h.Measure}, Log: slog.New(slog.DiscardHandler),
	})
	h.Store.SetGate(shares.Admit)
	go shares.Run(t.Context())
	h.ctx = space.ChargeTo(h.ctx, "run:shop/prod")
	var err error
	for batch := uint64(0); err == nil; batch++ {
		require.Less(t, batch, uint64(2<<20*space.NewWorkPercent/100/(64<<10)+1))
		_, err = h.AppendLog(h.ctx, run, batch, noisyBatch(batch))
	}
	require.Equal(t, problem.NoSpace, problem.KindOf(err))
	require.ErrorContains(t, err, "run:shop/prod is growing beyond its share")
	require.ErrorContains(t, err, "runs and their logs (shop)")
	h.finish(run, succeeded)

	// Even a credential that may add nothing at all can have a chain deleted.
	shares = space.New(space.Config{Quota: 1, InUse: func() (int64, bool) { return 0, false }})
	h.Store.SetGate(shares.Admit)
	go shares.Run(t.Context())
	require.Equal(t, problem.NoSpace, kindOf(h.Retry(h.ctx, admin, unseen(shop))))
	h.changed(h.Delete(h.ctx, admin, dropping(shop)))
}
