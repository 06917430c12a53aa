package cluster

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster/etcdfile"
)

// Integrity has the members read their copies of the data. It does so when an operator asks (Check), and
// on the leader whenever there is a sign of damage (watch).
type Integrity struct {
	cfg       *Config
	peers     *peerClient
	poller    *poller
	readiness *Readiness
	selfCheck *selfCheck

	logged problem.Latest
}

// Check has every member read its own copy of everything.
func (in *Integrity) Check(ctx context.Context) ([]api.MemberCheck, error) {
	n, err := in.readiness.nodeInQuorum(ctx)
	// A defragmentation ends by itself, so it is waited for.
	for errors.Is(err, errDefragmenting) {
		if !wait.For(ctx, 50*time.Millisecond) {
			break
		}
		n, err = in.readiness.nodeInQuorum(ctx)
	}
	if err != nil {
		return nil, err
	}
	return in.checkAll(ctx, in.poller.poll(ctx, n, helloRequest{})), nil
}

// checkAll checks the members at once. The results are in the order of the members.
func (in *Integrity) checkAll(ctx context.Context, members []polledMember) []api.MemberCheck {
	checks := make([]api.MemberCheck, len(members))
	var wg sync.WaitGroup
	for i, member := range members {
		wg.Go(func() { checks[i] = in.checkOne(ctx, member) })
	}
	wg.Wait()
	return checks
}

func (in *Integrity) checkOne(ctx context.Context, member polledMember) api.MemberCheck {
	if member.err != nil {
		return notChecked(member.name, member.err)
	}
	inventory, err := callLong(ctx, in.peers, member, verifyPath, in.handleVerify, nothing{})
	if err != nil {
		return notChecked(member.name, err)
	}
	return api.MemberCheck{Name: member.name, Inventory: inventory}
}

func notChecked(name string, why error) api.MemberCheck {
	// The list is empty and not nil, so that the API shows [] and not null.
	return api.MemberCheck{Name: name, Problem: why.Error(), Inventory: api.Inventory{Damage: []api.Damage{}}}
}

func (in *Integrity) handleVerify(ctx context.Context, _ nothing) (api.Inventory, error) {
	ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
	defer cancel()
	return in.cfg.Verify(ctx)
}

func (in *Integrity) handleHash(ctx context.Context, req hashRequest) (hashResponse, error) {
	n, err := in.readiness.nodeInQuorum(ctx)
	if err != nil {
		return hashResponse{}, err
	}
	return n.hash(ctx, req)
}

// hash returns etcd's hash of this node's data at a revision, and our digest of its keys.
func (n *node) hash(ctx context.Context, req hashRequest) (resp hashResponse, err error) {
	err = n.guard.use(ctx, func(ctx context.Context) error {
		kv := n.server.KV()
		resp.Revision = cmp.Or(req.Revision, kv.Rev())
		if !req.DigestOnly {
			hash, _, err := kv.HashStorage().HashByRev(req.Revision)
			if err != nil {
				return err
			}
			resp = hashResponse{Hash: hash.Hash, Revision: hash.Revision, Compacted: hash.CompactRevision}
		}
		resp.Digest, err = etcdfile.DigestAt(ctx, kv, resp.Revision)
		return err
	})
	return resp, err
}
