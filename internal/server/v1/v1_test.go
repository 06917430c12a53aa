package v1_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

func TestAWrongBodyIsRefusedWithAnExample(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	for body, cause := range map[string]string{
		`{"name":"a","grants":["read:*"],"tll":1}`: "unknown field",
		`{"name":`:                              "unexpected EOF",
		`["a"]`:                                 "cannot unmarshal",
		`{"name":"` + "\xff" + `","grants":[]}`: "not UTF-8",
	} {
		reply := s.Do(s.AdminToken, "POST", "/api/v1/tokens", body)
		require.Equal(t, 400, reply.Status)
		require.Contains(t, reply.Body, cause)
		require.Contains(t, reply.Body, "write:prod/*")
	}
	tooLarge := strings.Repeat(" ", int(api.CreateToken.MaxBody)+1)
	require.Equal(t, 413, s.Do(s.AdminToken, "POST", "/api/v1/tokens", tooLarge).Status)
}

func TestALargeBodyIsBoundedOnceItIsDecoded(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	token := s.NewToken("anyone", "metrics")
	// There are more requests than slots, so a slot that was not given back would show.
	for range 6 {
		reply := s.Do(token, "PUT", "/api/v1/chain/follow", `{"varFiles":[`+strings.Repeat("0,", 1<<20)+"0]}")
		require.Equal(t, 413, reply.Status)
		require.Contains(t, reply.Body, "limit of 100,000 JSON values")
	}
	reply := s.Do(token, "POST", "/api/v2/workspaces/ws-YS9i/relationships/tags", `{"data":[`+strings.Repeat("0,", 100_000)+"0]}")
	require.Contains(t, reply.Body, "limit of 100,000 JSON values")
	reply = s.Do(token, "PUT", "/api/v1/chain/follow", `{"vars":{"list":"`+strings.Repeat("0,", 1<<20)+`"}}`)
	require.Equal(t, 403, reply.Status, "what is in a string does not count")
}

func TestHistoryComesInPagesNewestFirst(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	for serial := range uint64(3) {
		s.Push("app", fixture.Small("L", serial+1, ""))
	}
	params := api.ListVersionsParams{StateParams: api.OfState("app"), Paging: api.Paging{Limit: 2}}
	first, err := client.Call(t.Context(), s.Admin, api.ListVersions, params)
	require.NoError(t, err)
	require.Len(t, first.Items, 2)
	require.EqualValues(t, 3, first.Items[0].Version)

	params.After = first.Next
	second, err := client.Call(t.Context(), s.Admin, api.ListVersions, params)
	require.NoError(t, err)
	require.Len(t, second.Items, 1)
	require.EqualValues(t, 1, second.Items[0].Version)
	require.Empty(t, second.Next)
}

func TestSettingAsideKeepsAStateWithoutMakingItCurrent(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	s.Push("app", fixture.Small("L", 1, ""))
	params := api.SetAsideParams{StateParams: api.OfState("app"), Body: fixture.Small("L", 2, "")}
	outcome, err := client.Call(t.Context(), s.Admin, api.SetStateAside, params)
	require.NoError(t, err)
	require.True(t, outcome.Changed)

	described, err := client.Call(t.Context(), s.Admin, api.GetState, api.OfState("app"))
	require.NoError(t, err)
	require.EqualValues(t, 1, described.Version)
	require.Equal(t, 1, described.Refused)
}

// Package api cannot import package chain, so the limit stands there as a number.
func TestASubmissionHasRoomForTheLargestChainFile(t *testing.T) {
	require.GreaterOrEqual(t, api.SubmitChain.MaxBody, int64(4*chain.MaxFile))
}
