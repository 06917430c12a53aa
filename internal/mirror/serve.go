package mirror

import (
	"context"
	"errors"
	"io"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/mirror/files"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// Versions lists what can be served of an engine or a provider. It downloads no archive, since the engines wait only 10 s for it.
func (s *Service) Versions(ctx context.Context, name string) (api.MirrorVersions, error) {
	versions := api.MirrorVersions{Archives: []api.Archive{}}
	if err := s.checkHasDisk(); err != nil {
		return versions, err
	}
	if err := api.CheckMirrorName(name); err != nil {
		return versions, err
	}
	entries, err := s.entries(ctx, name+" ")
	if err != nil {
		return versions, err
	}
	held := map[api.ArchiveID]bool{}
	for _, e := range entries {
		held[e.id()] = true
		versions.Archives = append(versions.Archives, s.toAPI(e))
	}
	offered, err := s.upstreamVersions(ctx, name)
	if err != nil {
		versions.UpstreamProblem = err.Error()
	}
	for _, id := range offered {
		if !held[id] {
			versions.Archives = append(versions.Archives, api.Archive{ArchiveID: id})
		}
	}
	return versions, nil
}

// Open returns an archive, which is verified as it is read. If it must be fetched first, that is done in the actor's name.
func (s *Service) Open(ctx context.Context, actor audit.Actor, id api.ArchiveID) (api.Archive, io.ReadCloser, error) {
	if err := s.checkHasDisk(); err != nil {
		return api.Archive{}, nil, err
	}
	if err := id.Validate(); err != nil {
		return api.Archive{}, nil, err
	}
	described, content, err := s.openListed(ctx, id)
	absent := problem.KindOf(err) == problem.NotFound || errors.Is(err, files.ErrMissing)
	if !absent || s.Upstream == nil {
		return described, content, err
	}
	if err := s.fetchOnce(ctx, actor, id); err != nil {
		return api.Archive{}, nil, err
	}
	return s.openListed(ctx, id)
}

// openListed passes on another member's copy if this member has none, so that nobody waits for that to be stored here.
func (s *Service) openListed(ctx context.Context, id api.ArchiveID) (api.Archive, io.ReadCloser, error) {
	stored, err := store.Get[entry](ctx, s.Store, keyOf(entryPrefix, id))
	if err != nil {
		return api.Archive{}, nil, err
	}
	if !stored.Exists() {
		return api.Archive{}, nil, problem.New(problem.NotFound, "the mirror does not have %s", id).
			Hint("`%s` adds it", api.MirrorAddCommand(id.Name, id.Version, id.Platform))
	}
	content, _, err := s.Files.Open(stored.Value.SHA256)
	if err != nil {
		s.NoteChange()
		content, err = s.openAtPeer(ctx, stored.Value)
	}
	return s.toAPI(stored.Value), content, err
}

// openAtPeer returns the copy of whichever member answers first, so that one which is frozen holds nobody up.
func (s *Service) openAtPeer(ctx context.Context, e entry) (io.ReadCloser, error) {
	found := make(chan io.ReadCloser)
	failed := make(chan error, len(s.Peers))
	decided := make(chan struct{})
	defer close(decided)
	for _, peer := range s.Peers {
		go func() {
			content, err := peer.Open(ctx, e.SHA256, e.Size)
			if err != nil {
				failed <- err
				return
			}
			select {
			case found <- content:
			case <-decided:
				_ = content.Close()
			}
		}()
	}
	var failures []error
	for range s.Peers {
		select {
		case content := <-found:
			return content, nil
		case err := <-failed:
			failures = append(failures, err)
		}
	}
	return nil, lostError(e.id(), failures)
}

// lostError is for an archive that no member could give. Failures has what the others have answered.
func lostError(id api.ArchiveID, failures []error) error {
	const hint = "`%s` brings it back, and so does `tfstate mirror import` of a file that has it"
	command := api.MirrorAddCommand(id.Name, id.Version, id.Platform)
	unasked := slices.DeleteFunc(failures, func(err error) bool { return errors.Is(err, files.ErrMissing) })
	if len(unasked) > 0 {
		return problem.New(problem.Unavailable, "this member cannot serve %s, since %w; %s", id, files.ErrMissing, joinMessages(unasked)).
			Hint(hint, command)
	}
	return problem.New(problem.Conflict, "the mirror lists %s, but %w on any member", id, files.ErrMissing).Hint(hint, command)
}
