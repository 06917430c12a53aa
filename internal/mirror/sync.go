package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/host/wait"
	"tfstate/internal/mirror/files"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// A sync that has failed is repeated after a pause, which doubles from this one up to the usual interval.
const firstSyncPause = time.Second

// NoteChange has Run compare the files with the index soon.
func (s *Service) NoteChange() {
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// Totals returns what the last sync has found.
func (s *Service) Totals() Totals { return *s.totals.Load() }

// OwnStatus says what this member lacked at its last sync, and why.
func (s *Service) OwnStatus() api.MirrorMember {
	return api.MirrorMember{Name: s.Member, Missing: s.Totals().Missing, Problem: s.syncProblem.Message()}
}

// Run keeps this member's files as the index lists them, until ctx ends.
func (s *Service) Run(ctx context.Context, interval time.Duration) {
	failures := 0
	for {
		err := s.Sync(ctx)
		if ctx.Err() != nil {
			return
		}
		if s.syncProblem.IsNew(err) {
			s.Log.Warn("this member lacks archives of the mirror", "error", err, "hint", problem.HintOf(err))
		}
		pause := interval
		if err == nil {
			failures = 0
		} else {
			pause = wait.Backoff(firstSyncPause, interval, failures)
			failures++
		}
		select {
		case <-ctx.Done():
			return
		case <-s.changed:
		case <-s.Files.Lost():
		case <-time.After(pause):
		}
	}
}

// Sync removes the files that are not listed, verifies those that are due, and fetches those that are missing.
// It goes on past one that it cannot get, and returns the first such failure.
func (s *Service) Sync(ctx context.Context) error {
	readAt := time.Now()
	all, err := s.entries(ctx, "")
	if err != nil {
		return fmt.Errorf("read the index: %w", err)
	}
	listed := map[string]bool{}
	for _, e := range all {
		listed[e.SHA256] = true
	}
	s.Files.Sweep(listed, readAt)
	s.count(all)
	defer s.count(all)

	var first error
	for _, e := range all {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if s.Files.Verify(e.SHA256) != nil {
			first = cmp.Or(first, s.restore(ctx, e))
		}
	}
	return first
}

func (s *Service) count(all []entry) {
	totals := Totals{Archives: len(all), Size: sizeOf(all)}
	for _, e := range all {
		if !s.Files.Has(e.SHA256) {
			totals.Missing++
		}
	}
	s.totals.Store(&totals)
}

// restore fetches a file from another member, or else from its origin.
func (s *Service) restore(ctx context.Context, e entry) error {
	if err := s.Files.CheckRoom(e.Size); err != nil {
		return err
	}
	content, err := s.openAtPeer(ctx, e)
	if errors.Is(err, files.ErrMissing) && s.Upstream != nil {
		return s.restoreFromOrigin(ctx, e.id())
	}
	if err != nil {
		return err
	}
	defer content.Close()
	if err := s.Files.Receive(e.SHA256, content, nil); err != nil {
		return fmt.Errorf("fetch %s from another member: %w", e.id(), err)
	}
	s.NoteChange() // The file counts as new, and would outlast its removal, until a sweep has seen it listed.
	s.Log.Info("fetched an archive of the mirror from another member", "archive", e.id().String())
	return nil
}

// restoreFromOrigin reads the entry again, since a sync may take long. The fetch would list anew an archive that was removed meanwhile.
func (s *Service) restoreFromOrigin(ctx context.Context, id api.ArchiveID) error {
	stored, err := store.Get[entry](ctx, s.Store, keyOf(entryPrefix, id))
	if err != nil || !stored.Exists() {
		return err
	}
	return s.fetchOnce(ctx, audit.System, id)
}
