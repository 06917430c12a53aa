// Package fair shares a fixed number of slots between credentials, so that one cannot keep the others waiting.
//
// While nobody else waits, one credential may hold every slot. A slot that becomes free goes to the credential that
// holds the fewest. If none becomes free, a slow request of a credential that holds more than its share is stopped.
// Begin with Queue.Acquire.
package fair

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"tfstate/internal/problem"
)

// lookEvery is how often a waiting request looks whether a holder has become slow.
const lookEvery = 100 * time.Millisecond

var errGaveWay = errors.New("the request was stopped to let another in")

// Config describes a Queue.
type Config struct {
	// What names the requests in errors, in the plural, such as "uploads".
	What string
	// Hint is for a request that has waited in vain.
	Hint  string
	Slots int
	// SlowAfter is how long a request may hold a slot before it can be made to give way.
	SlowAfter time.Duration
}

// Request asks for a slot.
type Request struct {
	// Owner names the credential.
	Owner string
	// Urgent puts the request before the owner's other ones. While the owner is within its share, it also
	// goes before the other owners' requests that are not urgent.
	Urgent bool
	// MaxWait is how long it may wait.
	MaxWait time.Duration
	// Interrupt, if set, is called when the request must give way, to end what its context cannot end.
	// It must not block. It is never called once the slot has been released.
	Interrupt func()
}

// Queue is a set of slots, and the requests that wait for one.
type Queue struct {
	cfg      Config
	refusals prometheus.Counter

	mu   sync.Mutex
	used int
	// owners has those that hold a slot or wait for one.
	owners map[string]*owner
	// grants counts the slots that have been given out.
	grants uint64
}

type owner struct {
	// holding is in the order of the grants. Waiting is in the order of arrival, with the urgent ones first.
	holding, waiting []*ticket
	// lastGrant makes owners that hold equally many slots take turns.
	lastGrant uint64
}

type ticket struct {
	Request
	granted chan struct{}
	since   time.Time
	cancel  context.CancelCauseFunc
}

// New returns a queue whose slots are all free.
func New(cfg Config) *Queue {
	return &Queue{cfg: cfg, refusals: refusals.WithLabelValues(cfg.What), owners: map[string]*owner{}}
}

// Acquire waits for a slot. The context that it returns ends when the request must give way, and its cause says so.
// The caller must call release when it has finished.
func (q *Queue) Acquire(ctx context.Context, req Request) (held context.Context, release func(), err error) {
	held, cancel := context.WithCancelCause(ctx)
	t := &ticket{Request: req, granted: make(chan struct{}), cancel: cancel}
	release = func() {
		q.leave(t)
		cancel(nil)
	}
	q.join(t)
	if err := q.await(ctx, t); err != nil {
		release()
		return nil, nil, err
	}
	return held, release, nil
}

// Usage counts the requests that hold a slot, and those that wait.
func (q *Queue) Usage() (holding, waiting int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, o := range q.owners {
		waiting += len(o.waiting)
	}
	return q.used, waiting
}

func (q *Queue) join(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	o := q.owners[t.Owner]
	if o == nil {
		o = &owner{}
		q.owners[t.Owner] = o
	}
	place := len(o.waiting)
	for t.Urgent && place > 0 && !o.waiting[place-1].Urgent {
		place--
	}
	o.waiting = slices.Insert(o.waiting, place, t)
	q.grantFreeSlots()
}

func (q *Queue) await(ctx context.Context, t *ticket) error {
	select {
	case <-t.granted:
		return nil
	default:
	}
	timeout := time.After(t.MaxWait)
	looks := time.Tick(lookEvery)
	for {
		q.takeFromSlowHolder(t)
		select {
		case <-t.granted:
			return nil
		case <-looks:
		case <-ctx.Done():
			return problem.New(problem.Unavailable, "gave up waiting for other %s: %w", q.cfg.What, context.Cause(ctx))
		case <-timeout:
			q.refusals.Inc()
			return problem.New(problem.Unavailable, "%d %s are already in progress", q.cfg.Slots, q.cfg.What).Hint("%s", q.cfg.Hint)
		}
	}
}

// leave takes t out of the queue, whether it waits, holds a slot, or has had to give way.
func (q *Queue) leave(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.remove(t)
	q.grantFreeSlots()
}

func (q *Queue) remove(t *ticket) {
	o := q.owners[t.Owner]
	if o == nil {
		return
	}
	if i := slices.Index(o.holding, t); i >= 0 {
		o.holding = slices.Delete(o.holding, i, i+1)
		q.used--
	} else if i := slices.Index(o.waiting, t); i >= 0 {
		o.waiting = slices.Delete(o.waiting, i, i+1)
	}
	if len(o.holding)+len(o.waiting) == 0 {
		delete(q.owners, t.Owner)
	}
}

func (q *Queue) grantFreeSlots() {
	for q.used < q.cfg.Slots {
		var next *owner
		for _, o := range q.owners {
			if len(o.waiting) > 0 && (next == nil || q.goesBefore(o, next)) {
				next = o
			}
		}
		if next == nil {
			return
		}
		q.grant(next)
	}
}

// goesBefore compares two owners that both have a request waiting.
func (q *Queue) goesBefore(a, b *owner) bool {
	if q.urgent(a) != q.urgent(b) {
		return q.urgent(a)
	}
	return cmp.Or(cmp.Compare(len(a.holding), len(b.holding)), cmp.Compare(a.lastGrant, b.lastGrant)) < 0
}

// urgent reports whether the owner's next request is urgent, and would leave it within an equal share of the slots.
func (q *Queue) urgent(o *owner) bool {
	return o.waiting[0].Urgent && len(o.holding) < q.cfg.Slots/len(q.owners)
}

// grant gives a free slot to the owner's next request.
func (q *Queue) grant(o *owner) {
	t := o.waiting[0]
	o.waiting = slices.Delete(o.waiting, 0, 1)
	o.holding = append(o.holding, t)
	q.used++
	q.grants++
	o.lastGrant = q.grants
	t.since = time.Now()
	close(t.granted)
}

// takeFromSlowHolder gives t the slot of a request that must give way to it, if there is one.
func (q *Queue) takeFromSlowHolder(t *ticket) {
	q.mu.Lock()
	defer q.mu.Unlock()
	o := q.owners[t.Owner]
	isNext := o != nil && len(o.waiting) > 0 && o.waiting[0] == t
	if !isNext {
		return
	}
	slow := q.mustGiveWayTo(o)
	if slow == nil {
		return
	}
	slow.cancel(problem.New(problem.Unavailable,
		"%w, since %s had more than its share of the %d %s that can be in progress",
		errGaveWay, slow.Owner, q.cfg.Slots, q.cfg.What).Hint("try again, with fewer at once"))
	if slow.Interrupt != nil {
		slow.Interrupt()
	}
	q.remove(slow)
	q.grant(o)
}

// mustGiveWayTo returns the request that is to be stopped for the next one of waiter, or nil.
func (q *Queue) mustGiveWayTo(waiter *owner) *ticket {
	var chosen *ticket
	// An owner with just one slot more keeps it. Otherwise two owners would take it from each other in turns.
	most := len(waiter.holding) + 1
	for _, o := range q.owners {
		if len(o.holding) <= most {
			continue
		}
		if slow := cmp.Or(q.newestSlow(o, false), q.newestSlow(o, true)); slow != nil {
			chosen = slow
			most = len(o.holding)
		}
	}
	if chosen == nil && waiter.waiting[0].Urgent {
		return q.newestSlow(waiter, false)
	}
	return chosen
}

// newestSlow returns, of the owner's slow requests that are urgent or are not, the one that has done the least work.
func (q *Queue) newestSlow(o *owner, urgent bool) *ticket {
	for _, t := range slices.Backward(o.holding) {
		if t.Urgent == urgent && time.Since(t.since) >= q.cfg.SlowAfter {
			return t
		}
	}
	return nil
}
