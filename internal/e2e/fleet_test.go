package e2e

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

// quickElections halves the default, which keeps the tests short and a busy machine's leader in place.
const quickElections = "TFSTATE_CLUSTER_ELECTION_TIMEOUT=500ms"

// fleet is the members of one cluster.
type fleet struct {
	tb      testing.TB
	members []*member
	keyFile string
}

// newFleet returns members a, b, c… that are configured and not yet started.
func newFleet(tb testing.TB, size int, env ...string) *fleet {
	tb.Helper()
	f := &fleet{tb: tb, keyFile: newKeyFile(tb)}
	for i := range size {
		f.members = append(f.members, newMember(tb, string(rune('a'+i)), env...))
	}
	f.configure()
	return f
}

// formed returns three members that serve.
func formed(tb testing.TB, env ...string) *fleet {
	tb.Helper()
	f := newFleet(tb, 3, env...)
	f.form()
	return f
}

// configure gives every member the list of the current addresses, from its next start on.
func (f *fleet) configure() {
	var entries []string
	for _, m := range f.members {
		entries = append(entries, m.name+"="+m.address())
	}
	for _, m := range f.members {
		m.args = []string{"--key-file", f.keyFile, "--members", strings.Join(entries, ",")}
	}
}

func (f *fleet) three() (a, b, c *member) { return f.members[0], f.members[1], f.members[2] }

func startAll(members ...*member) {
	for _, m := range members {
		m.start()
	}
	for _, m := range members {
		m.waitAlive()
	}
}

func (f *fleet) form() {
	f.tb.Helper()
	startAll(f.members...)
	f.members[0].ok("cluster", "init")
	f.waitHealthy()
}

func (m *member) status() api.ClusterStatus {
	m.tb.Helper()
	return decode[api.ClusterStatus](m.tb, m.admin().want(200, "GET", "/api/v1/cluster", nil))
}

// waitHealthy waits until the cluster is exactly the fleet, all of it serving, and returns the leader.
func (f *fleet) waitHealthy() (leader *member) {
	f.tb.Helper()
	for _, m := range f.members {
		m.waitReady()
	}
	eventually(f.tb, func() error {
		status := f.members[0].status()
		i := slices.IndexFunc(status.Members, func(m api.Member) bool { return m.Role == api.RoleLeader })
		err := expect(len(status.Members) == len(f.members) && i >= 0, "%+v", status)
		for j := 0; j < len(f.members) && err == nil; j++ {
			err = cmp.Or(err, expect(status.Members[j].Healthy && status.Members[j].Address == f.members[j].address(), "%+v", status))
			leader = f.members[i]
		}
		return err
	})
	return leader
}

func (f *fleet) without(gone *member) []*member {
	return slices.DeleteFunc(slices.Clone(f.members), func(m *member) bool { return m == gone })
}

func urls(members ...*member) (list []string) {
	for _, m := range members {
		list = append(list, m.url())
	}
	return list
}

// failingOver returns an API client of all members.
func (f *fleet) failingOver(token string) *client.Client {
	return client.New(client.Config{Servers: urls(f.members...), Token: token, RootCAs: f.members[0].trust().RootCAs})
}

func (f *fleet) requireEverywhere(path string, want []byte) {
	f.tb.Helper()
	require.NotEmpty(f.tb, f.members)
	for _, m := range f.members {
		m.admin().holds(path, want)
	}
}
