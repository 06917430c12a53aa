package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// Compact drops what was deleted or replaced before rev, which frees its pages for reuse.
// It reports false if it stopped short, because a backup or a check is still reading there.
func (m *Member) Compact(ctx context.Context, rev int64) (whole bool, err error) {
	n, err := m.inQuorum(ctx)
	if err != nil {
		return false, err
	}
	whole = true
	for _, row := range m.survey(ctx, n, helloRequest{}) {
		if row.Pinned > 0 && row.Pinned < rev && !n.full() {
			rev, whole = row.Pinned, false
		}
	}
	if rev > n.server.KV().FirstRev() {
		ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
		defer cancel()
		if _, err := n.server.Compact(ctx, &etcdserverpb.CompactionRequest{Revision: rev, Physical: true}); err != nil && !errors.Is(err, mvcc.ErrCompacted) {
			return false, fmt.Errorf("compact: %w", err)
		}
	}
	m.settle(n)
	return whole, nil
}

// worthShrinking reports whether a database file should be defragmented. Free pages are
// reused anyway, so only a file that nears the quota is urgent: the quota counts the file.
func (m *Member) worthShrinking(size, inUse int64, full, routine bool) bool {
	free := size - inUse
	return (full || size > m.cfg.Quota/100*80) && free >= m.cfg.Quota/20 || routine && free >= max(size/2, 64<<20)
}

// Shrink is the leader's: it defragments, one after another, the members' files that are worth it, and
// then clears the no-space alarm if all fit again. It reports false if it has to wait for a member.
//
// A member serves nothing while it defragments, so the others must all be healthy. The
// exception is a full database, which takes no writes until this is done.
func (m *Member) Shrink(ctx context.Context, routine bool) (done bool, err error) {
	for range config.MaxMembers + 1 {
		if done, err = m.shrinkNext(ctx, routine); !errors.Is(err, errShrunkOne) {
			return done, err
		}
	}
	return true, nil
}

var errShrunkOne = errors.New("look again")

func (m *Member) shrinkNext(ctx context.Context, routine bool) (done bool, err error) {
	_, n := m.current()
	if n == nil || !n.leading() {
		return true, nil
	}
	full := n.full()
	worth := func(r surveyed) bool { return m.worthShrinking(r.Size, r.SizeInUse, full, routine) }
	if size, inUse := m.sizes(n); !full && !m.worthShrinking(size, inUse, false, routine) && !slices.ContainsFunc(m.lastSurvey(), worth) {
		return true, nil
	}
	rows := slices.DeleteFunc(m.survey(ctx, n, helloRequest{Probe: true, Settle: true}), func(r surveyed) bool { return r.member == nil })
	if slices.ContainsFunc(rows, func(r surveyed) bool { return r.Defragmenting || !full && (r.err != nil || !r.InQuorum) }) {
		return false, nil
	}
	// Followers first. The leader's turn comes after it has handed over.
	if i := slices.IndexFunc(rows, func(r surveyed) bool { return r.Boot == m.boot }); i >= 0 {
		rows = slices.Concat(rows[:i], rows[i+1:], rows[i:i+1])
	}
	for _, row := range rows {
		switch {
		case row.err != nil || !worth(row):
		case row.DiskFree < row.SizeInUse+leastDisk:
			err = problem.New(problem.NoSpace, "member %s has no room to defragment its database", row.name).
				Hint("free %s on its disk", bytesOf(row.SizeInUse+leastDisk))
		default:
			return false, cmp.Or(m.shrinkOne(ctx, n, row), errShrunkOne)
		}
	}
	if !full || slices.ContainsFunc(rows, func(r surveyed) bool { return r.Size > m.cfg.Quota/100*95 }) {
		return true, err
	}
	ctx, cancel := context.WithTimeout(ctx, m.callTimeout())
	defer cancel()
	if err := n.disarm(ctx, etcdserverpb.AlarmType_NOSPACE); err != nil {
		return false, err
	}
	m.log.Info("the database has room again, and takes writes")
	return true, nil
}

func (m *Member) shrinkOne(ctx context.Context, n *node, row surveyed) (err error) {
	if row.Boot == m.boot {
		if m.HandOver(); n.leading() {
			_, err = m.defragment(ctx, nothing{})
		}
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longCallTimeout)
	defer cancel()
	if _, err := call[nothing](ctx, m.peers, row.peerAddress, defragmentPath, nothing{}); err != nil {
		return fmt.Errorf("defragment member %s: %w", row.name, err)
	}
	return nil
}

func (m *Member) defragment(context.Context, nothing) (nothing, error) {
	_, n := m.current()
	before, _ := m.sizes(n)
	if n == nil || !m.defragmenting.CompareAndSwap(false, true) {
		return nothing{}, problem.New(problem.Unavailable, "it is busy")
	}
	began := time.Now()
	err := n.server.Defragment() // the in-process client's Defragment panics
	m.defragmenting.Store(false)
	if err == nil {
		after, _ := m.sizes(n)
		m.log.Info("defragmented the database", "before", bytesOf(before), "after", bytesOf(after), "took", time.Since(began).Round(time.Millisecond))
	}
	return nothing{}, err
}

// releaseCorrupt is the leader's. etcd stops all writes when it finds a member
// corrupt; they can go on as soon as that member no longer runs.
func (m *Member) releaseCorrupt(ctx context.Context, n *node, rows []surveyed) {
	accused := slices.DeleteFunc(n.alarms(etcdserverpb.AlarmType_CORRUPT), func(id uint64) bool { return id == 0 })
	if len(accused) == 0 || !n.leading() || slices.ContainsFunc(rows, func(r surveyed) bool { return slices.Contains(accused, r.MemberID) }) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, m.callTimeout())
	defer cancel()
	if n.disarm(ctx, etcdserverpb.AlarmType_CORRUPT) == nil {
		m.log.Warn("a member whose data differed from the others' has stopped serving, so writes go on")
	}
}
