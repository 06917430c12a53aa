package offsite

import (
	"context"
	"time"

	"tfstate/internal/backup"
	"tfstate/internal/host/wait"
)

const (
	// partTries is how often a part is sent before the full copy is given up. Until then, etcd is not compacted.
	partTries = 5
	// longestFullPause limits the pause after a full copy that has failed. The pause doubles up to that.
	longestFullPause = 10 * time.Minute
)

// fullState describes a sequence's newest full copy, and the changes since.
type fullState struct {
	// time is zero if there is none.
	time         time.Time
	size         int64
	objectsSince int
	bytesSince   int64
}

// isOutdated bounds what a restore must read after the full copy. The bytes of full copies stay in proportion to those of changes.
func (f fullState) isOutdated(now time.Time, t Tuning) bool {
	return now.Sub(f.time) >= t.FullEvery || f.objectsSince >= t.MaxChanges || f.bytesSince > max(f.size, int64(t.QueueSize))
}

func (s *session) hasFull() bool {
	s.progress.Lock()
	defer s.progress.Unlock()
	return !s.full.time.IsZero()
}

func (s *session) wantFull() {
	select {
	case s.fullWanted <- struct{}{}:
	default:
	}
}

func (s *session) makeFullCopies(ctx context.Context) {
	failures := 0
	for {
		select {
		case <-s.fullWanted:
		case <-ctx.Done():
			return
		}
		err := s.sendFull(ctx)
		s.note(ctx, &s.fullCopying, "cannot send a full copy off site", err)
		if err == nil {
			failures = 0
			continue
		}
		if !wait.For(ctx, wait.Backoff(s.Tuning.SendEvery, longestFullPause, failures)) {
			return
		}
		// While even changes cannot be sent, a try would only keep etcd from being compacted.
		for s.sending.Message() != "" {
			if !wait.For(ctx, s.Tuning.SendEvery) {
				return
			}
			failures = 0
		}
		failures++
		s.wantFull()
	}
}

func (s *session) sendFull(ctx context.Context) error {
	rev, release, err := s.Store.Pin(ctx)
	if err != nil {
		return err
	}
	defer release()
	now := asStamped(s.Now())
	s.progress.Lock()
	before := s.full
	s.progress.Unlock()

	parts := &partWriter{ctx: ctx, session: s, next: object{kind: kindFull, sequence: s.sequence, last: rev, until: now, part: 1}}
	if err := backup.WriteAt(ctx, parts, s.Store, rev, s.Ring(), s.Member, now); err != nil {
		return err
	}
	parts.next.isLastPart = true
	if err := parts.send(); err != nil {
		return err
	}

	s.progress.Lock()
	defer s.progress.Unlock()
	s.full = fullState{
		time: now, size: parts.size,
		objectsSince: s.full.objectsSince - before.objectsSince, bytesSince: s.full.bytesSince - before.bytesSince,
	}
	select {
	case <-s.fullWanted: // it was asked for again while it was under way
	default:
	}
	s.Log.Info("sent a full copy off site", "url", s.URL, "parts", parts.next.part-1)
	return nil
}

// partWriter cuts a backup into objects. It holds back the last one, for the caller to mark and send.
type partWriter struct {
	ctx     context.Context
	session *session
	next    object
	body    []byte
	size    int64
}

func (w *partWriter) Write(data []byte) (int, error) {
	limit := w.session.Tuning.ObjectSize
	for rest := data; len(rest) > 0; {
		if len(w.body) == limit {
			if err := w.send(); err != nil {
				return 0, err
			}
		}
		taken := min(len(rest), limit-len(w.body))
		w.body = append(w.body, rest[:taken]...)
		rest = rest[taken:]
	}
	return len(data), nil
}

func (w *partWriter) send() error {
	for try := 1; ; try++ {
		err := w.session.put(w.ctx, w.next, w.body)
		if err == nil {
			break
		}
		if try == partTries || !wait.For(w.ctx, w.session.Tuning.SendEvery) {
			return err
		}
	}
	w.size += int64(len(w.body))
	w.body = w.body[:0]
	w.next.part++
	return nil
}
