package space

import (
	"context"
	"fmt"
	"time"

	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	// A measurement is out of date after remeasureAfter, or when the space in use has moved by remeasurePercent of the quota.
	remeasureAfter   = time.Minute
	remeasurePercent = 2
	// maxWait is how long changes wait for a measurement. After that, they are judged by the one before and by what has been sent since.
	maxWait = 2 * time.Second
	// compactedWithin is how long a replaced value is expected to stay when space is short.
	compactedWithin = time.Minute
	// retryAfter separates a measurement that has failed from the next.
	retryAfter = 5 * time.Second
)

type measurement struct {
	Usage
	began time.Time
	took  time.Duration
}

// pending is a measurement that has been asked for. Done is closed when it has ended, well or not.
type pending struct {
	asked time.Time
	done  chan struct{}
}

// Run makes the measurements that Admit asks for, until ctx ends. Far from the quota there are none.
func (s *Shares) Run(ctx context.Context) {
	var lastFailure problem.Latest
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.wanted:
		}
		_, err := s.Measure(ctx)
		if lastFailure.IsNew(err) && ctx.Err() == nil {
			s.cfg.Log.Warn("the shares of the database are out of date", "error", err)
		}
		s.mu.Lock()
		close(s.next.done)
		s.mu.Unlock()
		if err != nil {
			wait.For(ctx, retryAfter)
		}
		s.mu.Lock()
		s.next = nil
		s.mu.Unlock()
	}
}

// Measure reads this member's copy, and returns who holds what. It needs no quorum.
func (s *Shares) Measure(ctx context.Context) (Usage, error) {
	select {
	case s.measuring <- struct{}{}:
		defer func() { <-s.measuring }()
	case <-ctx.Done():
		return Usage{}, problem.New(problem.Unavailable, "gave up waiting for the database to be measured: %w", context.Cause(ctx))
	}
	s.mu.Lock()
	began := time.Now()
	s.sent.begin(began)
	lately := began.Add(-compactedWithin)
	sent := s.sent.since(lately)
	inUse, _ := s.inUse()
	inUse -= s.inFlight
	reported := s.reported
	s.mu.Unlock()

	var tally Tally
	for _, measure := range s.cfg.Measures {
		if err := measure(ctx, &tally); err != nil {
			return Usage{}, fmt.Errorf("measure the database: %w", err)
		}
	}
	tally.addRemainder(reported, sent, lately, began)
	usage := tally.Usage(s.cfg.Quota, inUse)

	s.mu.Lock()
	defer s.mu.Unlock()
	s.last = measurement{Usage: usage, began: began, took: time.Since(began)}
	return usage, nil
}

// refresh asks for a measurement if one is due. It waits for that only if a change of this size would pass limitPercent.
func (s *Shares) refresh(ctx context.Context, bytes, limitPercent int64) {
	s.mu.Lock()
	inUse, full := s.inUse()
	near := full || inUse+bytes > percentOf(s.cfg.Quota, WatchPercent)
	if near && s.next == nil && s.outOfDate(inUse-s.inFlight) {
		s.next = &pending{asked: time.Now(), done: make(chan struct{})}
		s.wanted <- struct{}{}
	}
	next := s.next
	s.mu.Unlock()

	withinLimit := !full && inUse+bytes <= percentOf(s.cfg.Quota, limitPercent)
	if next == nil || withinLimit {
		return
	}
	select {
	case <-next.done:
	case <-ctx.Done():
	case <-time.After(time.Until(next.asked.Add(maxWait))):
	}
}

// outOfDate lets measuring take a tenth of the time at most, unless the database is changing fast. The caller holds s.mu.
func (s *Shares) outOfDate(inUse int64) bool {
	moved := max(inUse-s.last.InUse, s.last.InUse-inUse)
	return moved > percentOf(s.cfg.Quota, remeasurePercent) || time.Since(s.last.began) > max(remeasureAfter, 10*s.last.took)
}
