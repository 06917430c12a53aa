package harness

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

// QuickElections halves the election timeout. That keeps the tests short, and still keeps a busy machine's leader in place.
const QuickElections = "TFSTATE_CLUSTER_ELECTION_TIMEOUT=500ms"

// SmallQuota keeps the mirror from asking the test's disk for 8 GiB.
const SmallQuota = "TFSTATE_CLUSTER_QUOTA=64MiB"

// Cluster is the members of one cluster, in the order of their names.
type Cluster struct {
	TB      testing.TB
	Members []*Member
	KeyFile string
}

// StartCluster returns three members that serve. Each of them gets the variables in env.
func StartCluster(tb testing.TB, env ...string) *Cluster {
	tb.Helper()
	cluster := NewCluster(tb, 3, env...)
	cluster.Form()
	return cluster
}

// NewCluster returns members named a, b, c and so on, which are configured and not yet started.
func NewCluster(tb testing.TB, size int, env ...string) *Cluster {
	tb.Helper()
	cluster := &Cluster{TB: tb, KeyFile: NewKeyFile(tb)}
	for i := range size {
		cluster.Members = append(cluster.Members, NewMember(tb, string(rune('a'+i)), slices.Clone(env)...))
	}
	cluster.Configure()
	return cluster
}

// Configure gives every member the key file and the list of the current addresses, from its next start on.
func (c *Cluster) Configure() {
	list := MemberList(c.Members...)
	for _, member := range c.Members {
		member.Args = []string{"--key-file", c.KeyFile, "--members", list}
	}
}

// MemberList returns the value of --members for these members.
func MemberList(members ...*Member) string {
	var entries []string
	for _, member := range members {
		entries = append(entries, member.Name+"="+member.Address())
	}
	return strings.Join(entries, ",")
}

// Three returns the first three members.
func (c *Cluster) Three() (first, second, third *Member) {
	return c.Members[0], c.Members[1], c.Members[2]
}

// Without returns all members but one.
func (c *Cluster) Without(excluded *Member) []*Member {
	return slices.DeleteFunc(slices.Clone(c.Members), func(member *Member) bool { return member == excluded })
}

// StartAll starts members, and waits until each answers. They may not be ready yet.
func StartAll(members ...*Member) {
	for _, member := range members {
		member.Start()
	}
	for _, member := range members {
		member.WaitAlive()
	}
}

// Form starts the members, initializes the cluster and waits until it is healthy.
func (c *Cluster) Form() {
	c.TB.Helper()
	StartAll(c.Members...)
	c.Members[0].OK("cluster", "init")
	c.WaitHealthy()
}

// RequireRunning fails the test if any member has exited.
func (c *Cluster) RequireRunning() {
	c.TB.Helper()
	for _, member := range c.Members {
		member.RequireRunning()
	}
}

// WaitHealthy waits until the cluster consists of exactly these members and all of them serve. It returns the leader.
func (c *Cluster) WaitHealthy() (leader *Member) {
	c.TB.Helper()
	for _, member := range c.Members {
		member.WaitReady()
	}
	admin := c.Members[0].Admin()
	defer admin.HTTP.CloseIdleConnections()
	Eventually(c.TB, func() error {
		c.RequireRunning()
		// A member that replaces its data closes its port for a moment.
		status, err := Get[api.ClusterStatus](admin, "/api/v1/cluster")
		if err != nil {
			return err
		}
		leader = c.leaderIfHealthy(status)
		return Check(leader != nil, "the cluster is not healthy: %+v", status)
	})
	return leader
}

// WaitSound has every member read all that it stores, until none finds damage. It returns the leader.
// That has a member replace its data if it is damaged where no request has looked yet.
func (c *Cluster) WaitSound() (leader *Member) {
	c.TB.Helper()
	Eventually(c.TB, func() error {
		leader = c.WaitHealthy()
		admin := leader.Admin()
		defer admin.HTTP.CloseIdleConnections()
		check, err := Get[api.Check](admin, "/api/v1/cluster/check")
		if err == nil && check.Sound {
			return nil
		}
		time.Sleep(500 * time.Millisecond)
		return fmt.Errorf("the cluster is not sound: %+v, %v", check, err) //nolint:errorlint // it may be nil
	})
	return leader
}

func (c *Cluster) leaderIfHealthy(status api.ClusterStatus) (leader *Member) {
	if len(status.Members) != len(c.Members) {
		return nil
	}
	for i, shown := range status.Members {
		if !shown.Healthy || shown.Address != c.Members[i].Address() {
			return nil
		}
		if shown.Role == api.RoleLeader && leader == nil {
			leader = c.Members[i]
		}
	}
	return leader
}

// SaveLogsTo copies the members' logs into dir when the test ends.
func (c *Cluster) SaveLogsTo(dir string) {
	c.TB.Cleanup(func() {
		for _, member := range c.Members {
			WriteFile(c.TB, filepath.Join(dir, member.Name+".log"), []byte(member.Log()))
		}
	})
}

// URLs returns those of the members, in the same order.
func URLs(members ...*Member) []string {
	var urls []string
	for _, member := range members {
		urls = append(urls, member.URL())
	}
	return urls
}

// API returns the product's own client, which fails over between all members.
func (c *Cluster) API(token string) *client.Client {
	return client.New(client.Config{Servers: URLs(c.Members...), Token: token, RootCAs: c.Members[0].TLSConfig().RootCAs})
}

// API returns the product's own client for this member alone.
func (m *Member) API(token string) *client.Client {
	return client.New(client.Config{Servers: URLs(m), Token: token, RootCAs: m.TLSConfig().RootCAs, RetryFor: Timeout})
}

// RequireEverywhere requires that every member answers a GET of path with these bytes.
func (c *Cluster) RequireEverywhere(path string, want []byte) {
	c.TB.Helper()
	require.NotEmpty(c.TB, c.Members)
	for _, member := range c.Members {
		member.Admin().WantBody(path, want)
	}
}
