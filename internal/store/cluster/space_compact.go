package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"tfstate/internal/host/wait"
)

// Compact drops what was deleted or replaced before rev, which frees its pages for reuse.
// It stops short of the revision that a backup or a check is still reading, unless that has been going for maxPinAge.
// It reports false if the figure for the space in use does not show the whole effect of compacting to rev.
func (s *Space) Compact(ctx context.Context, rev int64, maxPinAge time.Duration) (whole bool, err error) {
	n, err := s.readiness.nodeInQuorum(ctx)
	if err != nil {
		return false, err
	}
	limit, overridden := compactionLimit(s.poller.poll(ctx, n, helloRequest{}), rev, maxPinAge)
	for _, name := range overridden {
		logIfNew(s.cfg.Log, &s.loggedPin, slog.LevelWarn,
			"compacting past a backup or a check on member "+name+", which may now fail",
			"if that repeats, see whether its backup.dir hangs")
	}
	if err := compactTo(ctx, n, limit); err != nil {
		return false, fmt.Errorf("compact: %w", err)
	}
	settled := s.database.settle(n)
	return settled && limit == rev, nil
}

// compactionPace returns how many revisions etcd goes through in one step of a compaction, and its pause after each.
//
// A step copies every page that it deletes from, with the chunks that share the page, before it frees the old ones.
// With etcd's 1,000 revisions, that can add a third to a small database's file, and so take it past its quota.
func compactionPace(quota int64) (revisions int, pause time.Duration) {
	revisions = int(min(max(quota>>21, 8), 1000))
	return revisions, time.Duration(revisions) * 10 * time.Microsecond
}

// compactionLimit lowers rev to what the members have pinned.
// It also returns the names of the members whose pins it ignored for their age.
func compactionLimit(members []polledMember, rev int64, maxPinAge time.Duration) (limit int64, overridden []string) {
	limit = rev
	for _, member := range members {
		if member.Pinned == 0 || member.Pinned >= limit {
			continue
		}
		if member.PinnedFor < maxPinAge {
			limit = member.Pinned
		} else {
			overridden = append(overridden, member.name)
		}
	}
	return limit, overridden
}

// compactTo returns when this member has finished the compaction.
func compactTo(ctx context.Context, n *node, rev int64) error {
	ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
	defer cancel()
	err := n.guard.use(ctx, func(ctx context.Context) error {
		if rev <= max(n.server.KV().FirstRev(), 0) {
			return nil
		}
		_, err := n.server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: rev})
		return err
	})
	if err != nil && !errors.Is(err, mvcc.ErrCompacted) {
		return err
	}
	// etcd's own wait for the end of a compaction cannot be cancelled.
	for !isCompacted(n, rev) {
		if !wait.For(ctx, 20*time.Millisecond) {
			return context.Cause(ctx)
		}
	}
	return nil
}

// isCompacted reports whether this member's database has been compacted up to rev, or is closed.
func isCompacted(n *node, rev int64) bool {
	finished := rev
	_ = n.guard.use(context.Background(), func(context.Context) error {
		tx := n.server.Backend().ReadTx()
		tx.RLock()
		defer tx.RUnlock()
		finished, _ = mvcc.UnsafeReadFinishedCompact(tx)
		return nil
	})
	return finished >= rev
}
