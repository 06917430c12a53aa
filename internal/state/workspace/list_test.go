package workspace_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

func TestPagesOfAnySizeListEachWorkspaceOnce(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	random := rand.New(rand.NewPCG(1, 2))
	var all, granted []string
	for i := range 40 {
		name := fmt.Sprintf("org%d/%02d", i/10, i)
		// The first organization has only states, and the last only settings.
		hasState := i < 10 || i < 30 && random.IntN(2) == 0
		if hasState {
			s.Push(name, fixture.Small("L", 1, ""))
		}
		if !hasState || i >= 10 && random.IntN(2) == 0 {
			_, err := set(t, s.Admin, name, api.WorkspaceChange{Tags: entries{"app": ""}})
			require.NoError(t, err)
		}
		all = append(all, name)
		if strings.HasPrefix(name, "org1/") || strings.HasPrefix(name, "org3/") {
			granted = append(granted, name)
		}
	}
	some := clientWith(s, "some", "read:org1/*", "read:org3/*")
	for _, pageSize := range []int{1, 2, 7, 40} {
		require.Equal(t, all, listed(t, s.Admin, "", pageSize))
		require.Equal(t, granted, listed(t, some, "", pageSize))
	}
}
