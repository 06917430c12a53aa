package console

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func TestLiveRunsHideNoOldLock(t *testing.T) {
	t.Parallel()
	weekAgo := time.Now().Add(-7 * 24 * time.Hour)
	var locks []api.Lock
	for i := range 2 * shortListSize {
		locks = append(locks, api.Lock{Name: fmt.Sprint("chains/", i), Since: weekAgo, LeaseTTL: 20})
	}
	var page overview
	page.setLocks(append(locks, api.Lock{Name: "prod/x", Since: weekAgo}))
	require.Len(t, page.Locks.Items, shortListSize)
	require.Len(t, page.Attention, 1)
	require.Equal(t, "prod/x", page.Attention[0].Subject)
}
