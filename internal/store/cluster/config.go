package cluster

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/config"
	"tfstate/internal/host/datadir"
	"tfstate/internal/store"
	"tfstate/internal/store/keyring"
)

// lonePeerAddress stands in for the address of a member that has no peers. Nothing connects to it.
const lonePeerAddress = "127.0.0.1:9"

// Config describes a member.
type Config struct {
	Name    string
	Version string
	Dir     datadir.Dir
	// Ring returns the cluster key, which may change while the member runs.
	Ring func() *keyring.Ring
	// Members is the member list, sorted by name. It is empty for a lone member, which opens no port.
	Members    []config.Member
	PeerListen string
	// FoundAlone lets an empty data directory become a cluster without Founder.Init.
	FoundAlone bool

	// ElectionTimeout is raft's. Most other timeouts and intervals in this package are derived from it.
	ElectionTimeout time.Duration
	// Hold is how long an operation of the store keeps trying.
	Hold time.Duration
	// JoinTimeout is how long a learner may be silent before it is evicted.
	JoinTimeout  time.Duration
	CertLifetime time.Duration
	Quota        int64
	// MinFreeDisk is the free space below which the member counts as short of it.
	MinFreeDisk int64
	// CompareEvery is how often the leader compares the members' hashes of their data.
	CompareEvery time.Duration
	Log          *slog.Logger

	// Extra, if set, answers the requests that other members make with Member.Send.
	Extra http.Handler
	// Report, if set, returns what the rest of the process wants the other members to know.
	Report func() Report
	// Verify reads and authenticates all of this member's copy of the store.
	Verify func(context.Context) (api.Inventory, error)
	// FoundDamage, if set, is told how many stored values the check at the start could not read.
	FoundDamage func(count int)
	// NewestBackup, if set, returns the path of this member's newest sound backup, or "".
	NewestBackup func() string
	// SaveFork durably keeps the data in backend, which the cluster may lack, before the member sets its files aside.
	// Both histories are the same up to and including revision since, which is 0 if nothing is known.
	// It may be called again for the same data, and also when nothing has forked.
	SaveFork func(ctx context.Context, backend store.Backend, since int64) error
}

// lone reports whether the member runs without a member list.
func (c *Config) lone() bool { return len(c.Members) == 0 }

// heartbeat is how often the leader tells the others that it is there.
func (c *Config) heartbeat() time.Duration { return c.ElectionTimeout / 10 }

// hasPeers reports whether there are other members to copy the data from.
func (c *Config) hasPeers() bool { return len(c.Members) > 1 }

func (c *Config) foundDamage(count int) {
	if c.FoundDamage != nil {
		c.FoundDamage(count)
	}
}

func (c *Config) newestBackup() string {
	if c.NewestBackup == nil {
		return ""
	}
	return c.NewestBackup()
}

// callTimeout bounds a call to another member, or one change of membership.
func (c *Config) callTimeout() time.Duration { return c.ElectionTimeout + time.Second }

// peerAddress is where the other members reach this one.
func (c *Config) peerAddress() string {
	if self, ok := config.Find(c.Members, c.Name); ok {
		return self.PeerAddress()
	}
	return lonePeerAddress
}

// listedAddresses returns the peer addresses of the member list, in its order.
func (c *Config) listedAddresses() []string {
	addresses := make([]string, len(c.Members))
	for i, member := range c.Members {
		addresses[i] = member.PeerAddress()
	}
	return addresses
}

// memberList spells out the member list. Members compare this text, so every release must spell it the same way.
func (c *Config) memberList() string { return fmt.Sprint(c.Members) }
