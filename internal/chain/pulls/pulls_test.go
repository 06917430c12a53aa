package pulls

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

func TestTheRecordsOfAFormerRepositoryAreDropped(t *testing.T) {
	t.Parallel()
	s := New(Config{Store: storetest.New(t)})
	chain := controller.WithForge{Name: "shop", Repo: forge.Repo{URL: "https://git.example.com", Path: "ann/infra"}}
	merged := record{Chain: chain.Name, Number: 7, Repo: repoOf(chain), Merged: true}
	require.NoError(t, s.save(t.Context(), store.Record[record]{}, merged))
	chain.Repo.Path = "Ann/Infra"
	records, err := s.recordsOf(t.Context(), chain)
	require.NoError(t, err)
	require.Equal(t, merged, records[7].Value)

	chain.Repo.Path = "ann/other"
	records, err = s.recordsOf(t.Context(), chain)
	require.NoError(t, err)
	require.Empty(t, records, "it would comment on a stranger's pull request")
	require.Empty(t, storetest.Keys(t, s.Store, keyPrefix))
}
