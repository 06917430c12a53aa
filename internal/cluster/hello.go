package cluster

import (
	"context"
	"fmt"
	"sync"

	"tfstate/internal/config"
)

type helloRequest struct {
	// Probe asks the member to check that it can reach a majority.
	Probe bool `json:"probe"`
}

// hello is what a member says about itself.
type hello struct {
	Name    string `json:"name"`
	Boot    string `json:"boot"`
	Version string `json:"version"`
	Phase   phase  `json:"phase"`
	// List is its member list, spelled the same way by all who have the same.
	List      string `json:"list"`
	ClusterID uint64 `json:"cluster_id,omitempty"`
	MemberID  uint64 `json:"member_id,omitempty"`
	Leader    uint64 `json:"leader,omitempty"`
	Applied   uint64 `json:"applied,omitempty"`
	Size      int64  `json:"size,omitempty"`
	SizeInUse int64  `json:"size_in_use,omitempty"`
	// InQuorum and Problem answer a probe.
	InQuorum bool   `json:"in_quorum,omitempty"`
	Problem  string `json:"problem,omitempty"`
}

func (m *Member) list() string { return fmt.Sprint(m.cfg.Members) }

func (m *Member) hello(ctx context.Context, req helloRequest) (hello, error) {
	h := hello{Name: m.cfg.Name, Boot: m.boot, Version: m.cfg.Version, List: m.list()}
	if req.Probe {
		n, err := m.inQuorum(ctx)
		if h.InQuorum = err == nil; h.InQuorum {
			err = m.fitToWrite(n)
		}
		if err != nil {
			h.Problem = err.Error()
		}
	}
	var n *node
	if h.Phase, n = m.current(); n != nil {
		h.ClusterID, h.MemberID = uint64(n.server.Cluster().ID()), n.id()
		h.Leader, h.Applied = n.server.Lead(), n.server.AppliedIndex()
		h.Size, h.SizeInUse = n.server.Backend().Size(), n.server.Backend().SizeInUse()
	}
	return h, nil
}

// greeting is the result of saying hello to one peer address.
type greeting struct {
	hello
	err error
}

// greet says hello to all the peer addresses at once. This member answers for its own.
func (m *Member) greet(ctx context.Context, req helloRequest, addresses ...string) []greeting {
	ctx, cancel := context.WithTimeout(ctx, m.callTimeout())
	defer cancel()
	greetings := make([]greeting, len(addresses))
	var wg sync.WaitGroup
	for i, address := range addresses {
		wg.Go(func() {
			if g := &greetings[i]; m.peers == nil || address == m.peerAddress() {
				g.hello, g.err = m.hello(ctx, req)
			} else {
				g.hello, g.err = call[hello](ctx, m.peers, address, helloPath, req)
			}
		})
	}
	wg.Wait()
	return greetings
}

// greetListed greets the member list, in its order.
func (m *Member) greetListed(ctx context.Context, req helloRequest) []greeting {
	return m.greet(ctx, req, peerAddresses(m.cfg.Members)...)
}

func peerAddresses(members []config.Member) []string {
	addresses := make([]string, len(members))
	for i, member := range members {
		addresses[i] = member.PeerAddress()
	}
	return addresses
}
