package mirror

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	maxChecked = 200
	// waitForMinority is how long the other copies may take once a majority has a file. A member fetches what it then lacks.
	waitForMinority = 2 * time.Second
)

// Put adds the archive in body. Size is its length, or -1 if that is not known.
// If the mirror has the same bytes already, the members that have lost them get them back.
func (s *Service) Put(ctx context.Context, caller auth.Caller, params api.PutArchiveParams, body io.Reader, size int64) (api.Archive, error) {
	if err := caller.RequireAdmin(); err != nil {
		return api.Archive{}, err
	}
	if err := s.checkHasDisk(); err != nil {
		return api.Archive{}, err
	}
	if err := params.Validate(); err != nil {
		return api.Archive{}, err
	}
	if !archive.IsSum(params.SHA256) {
		return api.Archive{}, problem.New(problem.Invalid, "the parameter \"sha256\" must be 64 hexadecimal digits, in lower case")
	}
	if size > api.MaxArchive {
		return api.Archive{}, archive.TooLarge(params.ArchiveID)
	}
	offered := entry{
		Name: params.Name, Version: params.Version, Platform: params.Platform, Size: max(size, 0),
		SHA256: params.SHA256, Checked: problem.Shorten(params.Checked, maxChecked),
	}
	if _, err := s.checkFits(ctx, offered); err != nil {
		return api.Archive{}, err
	}
	added, err := s.add(ctx, caller.Actor, offered, body)
	if errors.Is(err, archive.ErrMismatch) {
		return added, problem.New(problem.Invalid, "the upload of %s does not match its SHA-256", params.ArchiveID).Hint("send it again")
	}
	return added, err
}

// add stores body on a majority of the members, and then lists it. Offered has the archive's name and its SHA-256.
func (s *Service) add(ctx context.Context, actor audit.Actor, offered entry, body io.Reader) (api.Archive, error) {
	if err := s.Files.CheckRoom(offered.Size); err != nil {
		return api.Archive{}, err
	}
	err := s.Files.Receive(offered.SHA256, io.LimitReader(body, api.MaxArchive), func(path string, size int64) (err error) {
		offered.Size = size
		if _, err := s.checkFits(ctx, offered); err != nil {
			return err
		}
		offered.H1, err = archive.Inspect(path, offered.id())
		return err
	})
	if err != nil {
		return api.Archive{}, err
	}
	if err := s.replicate(ctx, offered); err != nil {
		return api.Archive{}, err
	}
	added, err := s.commit(ctx, actor, offered)
	if err == nil {
		s.announceChange(ctx)
	}
	return added, err
}

// checkFits fails if the name stands for other bytes, or if the mirror is full. It returns the entry, if there is one.
func (s *Service) checkFits(ctx context.Context, offered entry) (store.Record[entry], error) {
	existing, err := store.Get[entry](ctx, s.Store, keyOf(entryPrefix, offered.id()))
	switch {
	case err != nil:
		return existing, err
	case existing.Exists() && existing.Value.SHA256 != offered.SHA256:
		return existing, OtherBytes(offered.id(), existing.Value.SHA256, offered.SHA256)
	case existing.Exists():
		return existing, nil
	}
	all, err := s.entries(ctx, "")
	if err != nil {
		return existing, err
	}
	if len(all) >= maxArchives {
		return existing, problem.New(problem.TooLarge, "the mirror may have at most %d archives", maxArchives).
			Hint("remove some with `tfstate mirror rm`")
	}
	if used := sizeOf(all); used+offered.Size > s.MaxSize {
		return existing, problem.New(problem.NoSpace, "the mirror holds %s of %s, and has no room for %s",
			problem.Size(used), problem.Size(s.MaxSize), offered.id()).
			Hint("remove what nobody uses with `tfstate mirror rm`, or raise mirror.max_size")
	}
	return existing, nil
}

// OtherBytes is the error for an archive whose name the mirror has for another.
func OtherBytes(id api.ArchiveID, kept, offered string) error {
	return problem.New(problem.Conflict, "the mirror has %s with other bytes: its SHA-256 is %s, and this one's is %s", id, kept, offered).
		Hint("lock files may depend on the one that it has; if that is the wrong one, run `tfstate mirror rm %s %s --platform %s`",
			id.Name, id.Version, id.Platform)
}

// replicate returns once a majority of the members have the file, this one included.
func (s *Service) replicate(ctx context.Context, e entry) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan error, len(s.Peers))
	for _, peer := range s.Peers {
		go func() { results <- peer.Give(ctx, s.Files, e.SHA256) }()
	}
	lacking := (len(s.Peers) + 1) / 2
	var failures []error
	for range s.Peers {
		if err := <-results; err != nil {
			failures = append(failures, err)
			continue
		}
		lacking--
		if lacking == 0 {
			time.AfterFunc(waitForMinority, cancel)
		}
	}
	if lacking <= 0 {
		return nil
	}
	return problem.New(problem.KindOf(failures[0]), "a majority of the members cannot store %s: %s", e.id(), joinMessages(failures)).
		Hint("%s", problem.HintOf(failures[0]))
}

func joinMessages(failures []error) string {
	return strings.ReplaceAll(errors.Join(failures...).Error(), "\n", "; ")
}

func (s *Service) commit(ctx context.Context, actor audit.Actor, offered entry) (api.Archive, error) {
	offered.Added = s.Now().UTC()
	offered.AddedBy = actor.Name
	key := keyOf(entryPrefix, offered.id())
	return store.Update(s.Store, "the mirror", func() (api.Archive, error) {
		existing, err := s.checkFits(ctx, offered)
		if err != nil {
			return api.Archive{}, err
		}
		if existing.Exists() {
			return s.toAPI(existing.Value), nil
		}
		change := s.Store.Change()
		change.IfUnchanged(key, 0)
		change.Put(key, offered)
		event := audit.Event{Action: "mirror.add", Target: offered.Name, Detail: detailOf(offered.id()) + ", SHA-256 " + offered.SHA256}
		added := s.toAPI(offered)
		added.Changed = true
		return added, store.Committed(s.Audit.Commit(ctx, change, actor, event))
	})
}

// announceChange has every member compare its files with the index.
func (s *Service) announceChange(ctx context.Context) {
	s.NoteChange()
	var telling sync.WaitGroup
	for _, peer := range s.Peers {
		telling.Go(func() { peer.TellOfChange(ctx) })
	}
	telling.Wait()
}
