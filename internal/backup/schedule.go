package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/keyring"
)

const (
	// A backup's name is namePrefix, the time, Schedule.nameSuffix, and one of the endings.
	namePrefix = "tfstate-"
	timeLayout = "20060102T150405.000Z"

	soundEnding   = ".backup"  // verified
	damagedEnding = ".damaged" // whole, but the data in it is damaged
	partialEnding = ".partial" // still being written

	// clockSlack is how far in the future a backup may be dated and still count. One that is further ahead
	// was made before the clock was set back, and must not put off the next.
	clockSlack = time.Minute
	// leastKept is how many backups are kept even when the disk is short of space.
	leastKept = 2
)

// Schedule makes one member's backups. Every member makes its own, so that
// losing a machine never loses them all, even without a shared directory.
type Schedule struct {
	Store    *store.Store
	Ring     func() *keyring.Ring
	Member   string
	Dir      string
	Interval time.Duration
	Keep     int
	// Needed returns how much disk must be free before a backup is begun.
	Needed func() int64
	// Reserve returns how much more of that disk must stay free, so that the database can be defragmented.
	// Old backups are removed to keep it free.
	Reserve func() int64
	// Verified is told what each backup was found to hold.
	Verified func(api.Inventory)
	Log      *slog.Logger

	mu     sync.Mutex
	status Status
}

// Status is how a Schedule is doing.
type Status struct {
	// Last, Path and Size describe the newest verified backup.
	Last     time.Time
	Path     string
	Size     int64
	Failures int
	// Problem is why the latest try failed, if it did.
	Problem string
}

// Status returns how the schedule is doing.
func (s *Schedule) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.status
}

// Run makes a backup whenever the newest is older than the interval, and after a rotation of the key.
// It makes none while ready is false, since a copy that has lost a key would pass for sound, and rotate out a good one.
func (s *Schedule) Run(ctx context.Context, ready func() bool) {
	generation := s.Store.Identity().Generation()
	s.updateStatus(nil)
	var notBefore time.Time
	tick := time.Tick(min(s.Interval, time.Second))
	for {
		currentGeneration := s.Store.Identity().Generation()
		due := s.newestIsTooOld() || currentGeneration != generation
		if due && time.Now().After(notBefore) && ready() {
			err := s.backUp(ctx)
			if ctx.Err() != nil {
				return
			}
			s.updateStatus(err)
			if err != nil {
				s.Log.Error("backup failed", "error", err, "hint", problem.HintOf(err))
				notBefore = time.Now().Add(min(s.Interval, 10*time.Minute))
			} else {
				generation = currentGeneration
			}
		}
		if reserve := s.Reserve(); reserve > 0 {
			_ = s.makeRoom(reserve, reserve) // if backups are not what fills the disk, the member warns of it
		}
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}

func (s *Schedule) newestIsTooOld() bool {
	age := time.Since(s.Status().Last)
	return age >= s.Interval || age < -clockSlack
}

// updateStatus records the outcome of a try, and finds the newest verified backup in the directory.
func (s *Schedule) updateStatus(failure error) {
	next := Status{Failures: s.Status().Failures}
	if failure != nil {
		next.Failures++
		next.Problem = failure.Error()
	}
	for _, path := range s.ownFiles(soundEnding) {
		made, _ := time.Parse(timeLayout, strings.Split(filepath.Base(path), "-")[1]) // ownFiles has checked it
		if time.Until(made) >= clockSlack {
			continue
		}
		if info, err := os.Stat(path); err == nil {
			next.Last = made
			next.Path, _ = filepath.Abs(path)
			next.Size = info.Size()
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.status = next
}

// nameSuffix ends the names of this member's backups of this store in this epoch. Only
// those are ever rotated, so neither a new cluster nor a trial restore can push out another's.
func (s *Schedule) nameSuffix() string {
	id := s.Store.Identity()
	return fmt.Sprintf("-%s-%s-%d", s.Member, strings.ToLower(id.ID[:8]), id.Epoch)
}

// ownFiles returns the paths of this member's files with an ending, oldest first.
func (s *Schedule) ownFiles(ending string) (paths []string) {
	entries, _ := os.ReadDir(s.Dir)
	for _, entry := range entries {
		stamp, ours := strings.CutSuffix(entry.Name(), s.nameSuffix()+ending)
		if !ours {
			continue
		}
		if _, err := time.Parse(namePrefix+timeLayout, stamp); err == nil {
			paths = append(paths, filepath.Join(s.Dir, entry.Name()))
		}
	}
	return paths
}

// removeOldest removes all but the newest keep of the files with an ending. If a backup has just been made,
// it counts as the newest whatever its name says, since the clock may have been set back.
func (s *Schedule) removeOldest(ending string, keep int, justMade string) (err error) {
	paths := slices.DeleteFunc(s.ownFiles(ending), func(path string) bool { return path == justMade })
	if justMade != "" {
		keep--
	}
	for _, path := range paths[:max(0, len(paths)-keep)] {
		err = errors.Join(err, os.Remove(path))
	}
	return err
}

// prepareDir creates the directory, and removes what an interrupted backup has left in it.
func (s *Schedule) prepareDir() error {
	if err := os.MkdirAll(s.Dir, 0o700); err != nil {
		return err
	}
	return s.removeOldest(partialEnding, 0, "")
}

// backUp makes and verifies one backup, and removes the oldest.
func (s *Schedule) backUp(ctx context.Context) error {
	if err := s.prepareDir(); err != nil {
		return problem.New(problem.Internal, "prepare the backup directory: %w", err).
			Hint("check that backup.dir is mounted and writable")
	}
	if err := s.makeRoom(s.Needed(), s.Needed()+s.Reserve()); err != nil {
		return err
	}
	now := time.Now()
	stem := filepath.Join(s.Dir, namePrefix+now.UTC().Format(timeLayout)+s.nameSuffix())
	defer func() { _ = os.Remove(stem + partialEnding) }()
	damaged, err := s.writeAndVerify(ctx, stem+partialEnding, now)
	if err != nil {
		return err
	}
	// A backup of damaged data is still the newest copy of the rest, but must not push out the sound ones.
	ending := soundEnding
	keep := s.Keep
	if damaged > 0 {
		ending = damagedEnding
		keep = 1
	}
	if err := os.Rename(stem+partialEnding, stem+ending); err != nil {
		return err
	}
	if err := disk.Sync(s.Dir); err != nil {
		return err
	}
	if err := s.removeOldest(ending, keep, stem+ending); err != nil {
		s.Log.Warn("cannot remove an old backup", "error", err)
	}
	if damaged > 0 {
		return problem.New(problem.Damaged, "%s was made, but %d of its versions and records are damaged", stem+ending, damaged).
			Hint("`tfstate cluster check` names the repair")
	}
	s.Log.Info("made a backup", "file", stem+ending)
	return nil
}

func (s *Schedule) writeAndVerify(ctx context.Context, path string, now time.Time) (damaged int, err error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, problem.New(problem.Internal, "%w", err).Hint("check that backup.dir is mounted and writable")
	}
	err = Write(ctx, file, s.Store, s.Ring(), s.Member, now)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return 0, err
	}
	archive, err := Open(ctx, path, s.Ring())
	if err != nil {
		return 0, err
	}
	defer archive.Close()
	found, err := archive.Verify(ctx)
	if err == nil {
		s.Verified(found)
	}
	return found.Damaged, err
}

// makeRoom deletes the oldest backups until the bytes wanted are free.
// It deletes none, and fails, if that would not even free the bytes needed.
func (s *Schedule) makeRoom(needed, wanted int64) error {
	free, err := disk.Free(s.Dir)
	if err != nil {
		return err
	}
	if free >= wanted {
		return nil
	}
	var gained int64
	old := s.ownFiles(soundEnding)
	old = old[:max(0, len(old)-leastKept)]
	for i, path := range old {
		if info, err := os.Stat(path); err == nil {
			gained += info.Size()
		}
		if free+gained >= wanted {
			old = old[:i+1]
			break
		}
	}
	if free+gained < needed {
		return problem.New(problem.NoSpace, "%s has %s free, and a backup needs %s",
			s.Dir, problem.Size(free), problem.Size(needed)).
			Hint("free some space there, or set backup.dir to another disk")
	}
	for _, path := range old {
		s.Log.Warn("removing a backup early, for lack of disk space", "file", path)
		err = errors.Join(err, os.Remove(path))
	}
	return err
}
