package fair

import (
	"context"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
)

func refusalsOf(t *testing.T, work string) float64 {
	families, err := prometheus.DefaultGatherer.Gather()
	require.NoError(t, err)
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			if family.GetName() == "tfstate_slot_refusals_total" && metric.GetLabel()[0].GetValue() == work {
				return metric.GetCounter().GetValue()
			}
		}
	}
	require.Fail(t, "a queue must have its series before the first refusal")
	return 0
}

func TestOnlyARequestThatWaitedInVainCountsAsRefused(t *testing.T) {
	t.Parallel()
	q := New(Config{What: t.Name(), Slots: 1, SlowAfter: time.Hour})
	before := refusalsOf(t, t.Name())
	_, release, err := q.Acquire(t.Context(), Request{Owner: "ann"})
	require.NoError(t, err)
	defer release()

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, _, err = q.Acquire(ended, Request{Owner: "bob", MaxWait: time.Hour})
	require.ErrorIs(t, err, context.Canceled)
	_, _, err = q.Acquire(t.Context(), Request{Owner: "bob"})
	require.ErrorContains(t, err, "already in progress")
	require.Equal(t, before+1, refusalsOf(t, t.Name()))
}
