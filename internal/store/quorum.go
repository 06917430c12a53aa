package store

import (
	"context"
	"sync/atomic"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// After a linearizable read, a member has every change that was acknowledged before that read began, and it applies its own
// commits before it answers them. So one request need ask a quorum only once, and stays linearizable.

// sharedQuorum is what the reads of one request know of the last among them that asked a quorum.
type sharedQuorum struct {
	holdsFor time.Duration
	last     atomic.Pointer[quorumRead]
}

type quorumRead struct {
	store *Store
	began time.Time
}

type sharedQuorumKey struct{}

// ShareQuorum returns a context in which a linearizable read asks no quorum if another has, within holdsFor.
// It is not for work that has to see what another member commits meanwhile. An external etcd is asked each time.
func ShareQuorum(ctx context.Context, holdsFor time.Duration) context.Context {
	return context.WithValue(ctx, sharedQuorumKey{}, &sharedQuorum{holdsFor: holdsFor})
}

// hasAskedQuorum reports whether a read may use this member's copy in place of asking again.
func (s *Store) hasAskedQuorum(ctx context.Context) bool {
	shared, ok := ctx.Value(sharedQuorumKey{}).(*sharedQuorum)
	if !ok {
		return false
	}
	last := shared.last.Load()
	return last != nil && last.store == s && time.Since(last.began) < shared.holdsFor
}

// noteQuorumRead is for a linearizable read that has succeeded.
func (s *Store) noteQuorumRead(ctx context.Context, began time.Time) {
	if shared, ok := ctx.Value(sharedQuorumKey{}).(*sharedQuorum); ok {
		shared.last.Store(&quorumRead{store: s, began: began})
	}
}

func asSerializable(gets []clientv3.Op) []clientv3.Op {
	local := make([]clientv3.Op, len(gets))
	for i, get := range gets {
		clientv3.WithSerializable()(&get)
		local[i] = get
	}
	return local
}
