package offsite

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"tfstate/internal/auth/audit"
	"tfstate/internal/host/wait"
	"tfstate/internal/store"
)

// queue holds the commits that have not been sent. It is filled from a watch, so no write ever waits for it.
type queue struct {
	limit int
	now   func() time.Time

	mu      sync.Mutex
	commits []commit
	bytes   int
	// arrivals has the time at which each of commits was added.
	arrivals []time.Time
	// received is the newest revision that it has been given, and lastTime is that commit's time.
	received int64
	lastTime time.Time
	// lastAudited is the time of the newest commit that had an audit entry.
	lastAudited time.Time
	// compacted is set once etcd no longer has the commit after received.
	compacted bool
}

// fill follows the store until ctx ends. When the queue is full it pauses, and later takes up from etcd's history.
func (q *queue) fill(ctx context.Context, kv *store.Store, pause time.Duration) {
	for {
		err := q.fillUntilFull(ctx, kv)
		if errors.Is(err, store.ErrCompacted) {
			q.mu.Lock()
			q.compacted = true
			q.mu.Unlock()
			return
		}
		for {
			if !wait.For(ctx, pause) {
				return
			}
			if q.state().bytes < q.limit/2 {
				break
			}
		}
	}
}

func (q *queue) fillUntilFull(ctx context.Context, kv *store.Store) error {
	past, err := kv.LocalRevision(ctx)
	if err != nil {
		return err
	}
	// This begins a revision early, since an old etcd drops the deletes of the revision that it was compacted to.
	from := q.state().received
	for c, err := range kv.Follow(ctx, from) {
		if err != nil {
			return err
		}
		if c.Rev > from && !q.add(c, c.Rev <= past) {
			break
		}
	}
	return nil
}

// add reports whether there is room for more. A commit is late if it was made before the watch began.
func (q *queue) add(c store.Commit, late bool) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	timed := commit{Commit: c, time: q.timeOf(c, late)}
	q.commits = append(q.commits, timed)
	q.arrivals = append(q.arrivals, q.now())
	q.bytes += timed.size()
	q.received, q.lastTime = c.Rev, timed.time
	return q.bytes < q.limit
}

// timeOf dates a commit, which etcd does not. The time of its audit entry is the one that users see, and is known
// however late the commit is read. A late commit without one is given the time of the commit before.
func (q *queue) timeOf(c store.Commit, late bool) time.Time {
	now := asStamped(q.now())
	var audited time.Time
	for _, write := range c.Writes {
		if !write.Deleted {
			audited = later(audited, audit.TimeOf(write.Key))
		}
	}
	switch {
	case audited.After(now):
		q.lastAudited = now
	case !audited.IsZero():
		q.lastAudited = later(q.lastAudited, asStamped(audited))
	case late && !q.lastTime.IsZero():
		return q.lastTime
	default:
		return now
	}
	return q.lastAudited
}

// first returns the oldest commits, of about this size in all.
func (q *queue) first(size int) []commit {
	q.mu.Lock()
	defer q.mu.Unlock()
	count := 0
	for ; count < len(q.commits) && size > 0; count++ {
		size -= q.commits[count].size()
	}
	return slices.Clone(q.commits[:count])
}

// remove drops the commits that first has returned.
func (q *queue) remove(sent []commit) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, c := range sent {
		q.bytes -= c.size()
	}
	q.commits = slices.Delete(q.commits, 0, len(sent))
	q.arrivals = slices.Delete(q.arrivals, 0, len(sent))
}

type queueState struct {
	bytes    int
	received int64
	// oldest is when the oldest commit was added, or zero if there is none.
	oldest    time.Time
	compacted bool
}

func (q *queue) state() queueState {
	q.mu.Lock()
	defer q.mu.Unlock()
	state := queueState{bytes: q.bytes, received: q.received, compacted: q.compacted}
	if len(q.commits) > 0 {
		state.oldest = q.arrivals[0]
	}
	return state
}
