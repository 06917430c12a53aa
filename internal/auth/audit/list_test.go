package audit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/store/storetest"
)

func everything(api.AuditEntry) bool { return true }

// costOfPages lists the first pages of 50, and returns what etcd did for the dearest.
func (l testLog) costOfPages(pages int, query Query) (most storetest.Cost) {
	l.tb.Helper()
	query.Limit = 50
	for range pages {
		l.meter.Take()
		page, err := l.List(l.tb.Context(), query, everything)
		require.NoError(l.tb, err)
		require.Len(l.tb, page.Items, query.Limit)
		cost := l.meter.Take()
		most = storetest.Cost{Requests: max(most.Requests, cost.Requests), KeysCounted: max(most.KeysCounted, cost.KeysCounted)}
		query.After = page.Next
	}
	return most
}

// etcd counts every key in the range of a read, whatever its limit. That count is the work that could grow with the log.
func TestAPageCostsTheSameAtTenTimesTheLength(t *testing.T) {
	t.Parallel()
	for _, length := range []int{5000, 50_000} {
		log := newTestLog(t, storetest.Start(t, 1<<30))
		log.fill(length, "ci", Event{Action: "state.write"})
		for range 2 {
			first := log.costOfPages(60, Query{})
			require.LessOrEqual(t, first.KeysCounted, 2*length, "pages that are new to the store set its hints")
		}

		got := []storetest.Cost{log.costOfPages(1, Query{}), log.costOfPages(60, Query{})}
		log.fill(100, "ann", Event{Action: "state.lock"})
		got = append(got, log.costOfPages(1, Query{}), log.costOfPages(1, Query{Actor: "ci"}))
		for _, cost := range got {
			require.LessOrEqual(t, cost.KeysCounted, 500)
			require.LessOrEqual(t, cost.Requests, 3)
		}
	}
}
