package offsite

import (
	"context"
	"time"

	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	proveEvery = 24 * time.Hour
	// longestProofPause limits the pause after a proof that has failed. The pause grows fourfold up to that.
	longestProofPause = 6 * time.Hour
	// longestOutagePause takes its place while the target does not answer, since such a try fetches little.
	longestOutagePause = 10 * time.Minute
)

func (c *Copier) setLastProof(t time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastProof = t
}

// proofIsDue is also true if the last proof lies in the future, since a clock was wrong then.
func (c *Copier) proofIsDue() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	age := c.Now().Sub(c.lastProof)
	return age >= proveEvery || age < -time.Hour || c.proving.Message() != ""
}

// proveDaily restores the copy once a day. Only a proof that has passed is followed by pruning.
func (s *session) proveDaily(ctx context.Context) {
	failures := 0
	pause := s.Tuning.SendEvery
	for wait.For(ctx, pause) {
		if !s.hasFull() || !s.proofIsDue() {
			continue
		}
		now := asStamped(s.Now())
		err := s.prove(ctx)
		s.note(ctx, &s.proving, "cannot prove that the off-site copy restores", err)
		if err == nil {
			s.note(ctx, &s.pruning, "cannot prune the off-site copy", s.prune(ctx, now))
			// This tells the next leader of the proof. It comes last, since a full target may have room only now.
			if err := s.put(ctx, object{kind: kindProof, until: now}, nil); err != nil {
				s.Log.Debug("cannot record the proof; the next leader repeats it", "url", s.URL, "error", err)
			}
			s.setLastProof(now)
			failures, pause = 0, s.Tuning.SendEvery
			continue
		}
		failures++
		pause = min(4*pause, longestProofPause)
		kind := problem.KindOf(err)
		if kind == problem.Internal || kind == problem.Unavailable {
			pause = min(pause, longestOutagePause)
		}
		// The first failure may only be a listing that is late.
		if failures > 1 && (kind == problem.Damaged || kind == problem.NotFound) {
			s.wantFull()
		}
	}
}

func (s *session) source() Source {
	return Source{Target: s.Target, Ring: s.Ring(), Copy: s.copy, Scratch: s.Scratch, Reserve: s.Reserve()}
}

// prove fetches the newest moment as a restore would, and reads every record and every version in it.
func (s *session) prove(ctx context.Context) error {
	sent := position{s.sequence.branch, s.newestSent()}
	moment, err := s.source().Open(ctx, Newest)
	if err != nil {
		return err
	}
	defer moment.Close()
	if moment.end.branch > sent.branch {
		s.outranked.Store(true)
		return problem.New(problem.Unavailable, "a restore would take changes that were sent before this member's, so it begins anew")
	}
	if moment.end.compare(sent) < 0 {
		return damaged("the target lists the changes up to revision %d, but those up to %d were sent", moment.end.rev, sent.rev)
	}
	found, err := moment.Verify(ctx)
	if err != nil {
		return err
	}
	if found.Damaged > 0 {
		return damaged("%d of its versions and records are damaged", found.Damaged).Hint("run `tfstate cluster check`")
	}
	if len(moment.Bypassed) > 0 {
		s.Log.Warn("the off-site copy restores in spite of damage", "url", s.URL, "damage", joinSome(moment.Bypassed))
		s.wantFull()
	}
	s.Log.Info("proved that the off-site copy restores", "url", s.URL, "states", found.States, "versions", found.Versions)
	return nil
}

func (s *session) prune(ctx context.Context, now time.Time) error {
	if s.KeepFor == 0 {
		return nil
	}
	_, err := s.source().Prune(ctx, now.Add(-s.KeepFor), false)
	if problem.KindOf(err) == problem.Forbidden {
		return problem.New(problem.Forbidden, "%w", err).Hint("set `prune: false`, and run `tfstate backup prune` from another machine")
	}
	return err
}
