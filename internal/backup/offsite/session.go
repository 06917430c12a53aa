package offsite

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/host/wait"
)

const (
	// At a stop, the last changes get catchUpTime to arrive from etcd, and stopTime in all to be sent.
	catchUpTime = 500 * time.Millisecond
	stopTime    = 3 * time.Second
)

// session is one leader's work on one sequence.
type session struct {
	*Copier
	sequence sequence
	queue    *queue
	// fullWanted has an item while a full copy is due.
	fullWanted chan struct{}
	// unlisted is set if it began without a listing, until it has tried again. Only run uses it.
	unlisted bool
	// outranked is set once a proof has found a later branch at the target.
	outranked atomic.Bool

	progress sync.Mutex
	// sent is the newest revision at the target.
	sent int64
	full fullState
}

func (c *Copier) newSession(seq sequence, sent int64) *session {
	return &session{
		Copier: c, sequence: seq, sent: sent, fullWanted: make(chan struct{}, 1),
		queue: &queue{limit: c.Tuning.QueueSize, now: c.Now, received: sent},
	}
}

// run returns when ctx ends, or when the sequence cannot be continued.
// Full copies and proofs are made on the side, so that they never hold up the changes.
func (s *session) run(ctx context.Context) {
	var running sync.WaitGroup
	defer running.Wait()
	following, stopFollowing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopFollowing()
	aside, stopAside := context.WithCancel(ctx)
	defer stopAside()
	running.Go(func() { s.queue.fill(following, s.Store, s.Tuning.SendEvery/8) })
	running.Go(func() { s.makeFullCopies(aside) })
	running.Go(func() { s.proveDaily(aside) })

	var pause time.Duration
	for {
		err := s.sendQueued(ctx)
		s.note(ctx, &s.sending, "cannot send changes to the off-site copy", err)
		state := s.queue.state()
		if state.compacted && state.oldest.IsZero() {
			s.Log.Warn("the off-site copy has fallen behind etcd's history, and begins again with a full copy", "url", s.URL)
			return
		}
		if err == nil && s.mustFindPlaceAgain(ctx) {
			return
		}
		pause = s.Tuning.pauseAfter(pause, err)
		if !wait.For(ctx, pause) {
			s.sendLast(following)
			return
		}
	}
}

// sendQueued sends what the queue holds now. It makes no request if that is nothing.
func (s *session) sendQueued(ctx context.Context) error {
	goal := s.queue.state().received
	size := s.Tuning.ObjectSize
	if s.sending.Message() != "" {
		size = 1 // a target that keeps refusing is tried with one commit, and not with megabytes
	}
	for ; s.newestSent() < goal; size = s.Tuning.ObjectSize {
		commits := s.queue.first(size)
		o := object{
			kind: kindChanges, sequence: s.sequence, first: s.newestSent() + 1, last: commits[len(commits)-1].Rev, from: commits[0].time,
		}
		for _, c := range commits {
			o.until = later(o.until, c.time)
			if c.time.Before(o.from) {
				o.from = c.time
			}
		}
		body := encodeCommits(commits)
		if err := s.put(ctx, o, body); err != nil {
			return err
		}
		s.countSent(o.last, len(body))
		s.queue.remove(commits)
	}
	return nil
}

func (s *session) sendLast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, stopTime)
	defer cancel()
	catchingUp, stopCatchingUp := context.WithTimeout(ctx, catchUpTime)
	defer stopCatchingUp()
	rev, _ := s.Store.LocalRevision(catchingUp) // without it, what has arrived is sent
	for s.queue.state().received < rev {
		if !wait.For(catchingUp, catchUpTime/50) {
			break
		}
	}
	if err := s.sendQueued(ctx); err != nil {
		s.Log.Warn("left the last changes for the next leader to send off site", "url", s.URL, "error", err)
	}
}

func (s *session) newestSent() int64 {
	s.progress.Lock()
	defer s.progress.Unlock()
	return s.sent
}

// countSent records an object of changes, and asks for a full copy if one is due.
func (s *session) countSent(rev int64, size int) {
	s.progress.Lock()
	defer s.progress.Unlock()
	s.sent = rev
	s.full.objectsSince++
	s.full.bytesSince += int64(size)
	if s.full.isOutdated(s.Now(), s.Tuning) {
		s.wantFull()
	}
}
