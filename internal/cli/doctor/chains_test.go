package doctor

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func instanceWith(phase, readyReason string) api.Chain {
	return api.Chain{Name: "shop", Instance: "prod", Phase: phase, Message: "why", Conditions: []api.Condition{{Type: api.Ready, Reason: readyReason}}}
}

func TestOnlyAChainThatWaitsAsIntendedIsLeftOut(t *testing.T) {
	t.Parallel()
	toApprove := instanceWith(api.PhaseAwaitingApproval, "AwaitingApproval")
	paused := instanceWith(api.PhaseFailed, "RunFailed")
	paused.Paused = true
	require.Empty(t, troublesOf([]api.Chain{toApprove, paused, instanceWith(api.PhaseSucceeded, api.CommitAwaitsApproval)}))

	withoutForge := toApprove
	withoutForge.Following = &api.Following{ForgeProblem: "401"}
	drifted := toApprove
	drifted.Conditions = []api.Condition{{Type: api.Drifted, Status: "True"}}
	for _, instance := range []api.Chain{
		withoutForge, drifted, instanceWith(api.PhaseFailed, api.PolicyDenied), instanceWith(api.PhasePending, "Queued"),
		instanceWith(api.PhaseFailed, api.CommitAwaitsApproval),
		instanceWith(api.PhaseAwaitingApproval, api.CommitRefused), instanceWith(api.PhaseAwaitingApproval, api.SourceUnreachable),
	} {
		require.Len(t, troublesOf([]api.Chain{instance}), 1, "%+v", instance)
	}
}

func TestOneCauseDoesNotFillTheReport(t *testing.T) {
	t.Parallel()
	var waiting []api.Chain
	for i := range 25 {
		for _, name := range []string{"prod", "stage"} {
			waiting = append(waiting, api.Chain{Name: fmt.Sprint("chain-", i), Instance: name, Phase: api.PhaseFailed, Message: "why"})
		}
	}
	c := newChecker(t)
	c.warnOf(troublesOf(waiting), "hint")
	require.Len(t, c.findings, maxListed+1)
	require.Equal(t, "chain-1/prod: why", c.findings[1].Message)
	require.Equal(t, "and 15 more", c.findings[maxListed].Message)
}
