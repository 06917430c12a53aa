package mirror

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/host/wait"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/terraform/release"
)

const (
	// listTimeout leaves the time to answer with what the mirror has, before an engine gives up.
	listTimeout = 6 * time.Second
	// keepLists is how long an origin's list of versions is used, or its failure to give one.
	keepLists = time.Minute
	// maxListed limits the entries of the lists that are in memory.
	maxListed = 200_000

	maxFetches   = 4
	fetchTimeout = time.Hour
	// fetchTTL is how long the other members wait for one that has died during a fetch.
	fetchTTL       = 10 * time.Second
	lookAgainAfter = 200 * time.Millisecond
)

// Upstream is where the mirror fetches what it lacks. It is an *origin.Client.
type Upstream interface {
	Versions(ctx context.Context, name string) ([]api.ArchiveID, error)
	Locate(ctx context.Context, id api.ArchiveID) (release.Download, error)
	Open(ctx context.Context, download release.Download) (io.ReadCloser, error)
}

type upstreamList struct {
	ids []api.ArchiveID
	err error
}

type upstreamState struct {
	lists           *otter.Cache[string, upstreamList]
	fetching        singleflight.Group
	slots           *semaphore.Weighted
	fetched, failed atomic.Int64
}

func (u *upstreamState) init() {
	u.slots = semaphore.NewWeighted(maxFetches)
	u.lists = otter.Must(&otter.Options[string, upstreamList]{
		MaximumWeight:    maxListed,
		Weigher:          func(_ string, list upstreamList) uint32 { return uint32(10 + len(list.ids)) },
		ExpiryCalculator: otter.ExpiryWriting[string, upstreamList](keepLists),
	})
}

// Fetches counts this member's downloads from origins.
func (s *Service) Fetches() (succeeded, failed int64) {
	return s.upstream.fetched.Load(), s.upstream.failed.Load()
}

// upstreamVersions returns none if there is no upstream, or if that does not know the name.
func (s *Service) upstreamVersions(ctx context.Context, name string) ([]api.ArchiveID, error) {
	if s.Upstream == nil {
		return nil, nil
	}
	load := func(ctx context.Context, name string) (upstreamList, error) {
		// Others wait for the same answer, so it must not end with this request.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listTimeout)
		defer cancel()
		ids, err := s.Upstream.Versions(ctx, name)
		if problem.KindOf(err) == problem.NotFound {
			return upstreamList{}, nil
		}
		return upstreamList{ids: ids, err: err}, nil
	}
	list, err := s.upstream.lists.Get(ctx, name, otter.LoaderFunc[string, upstreamList](load))
	return list.ids, errors.Join(err, list.err)
}

// fetchOnce returns once a member has the archive. All who ask this member share one call, which outlasts those who give up.
func (s *Service) fetchOnce(ctx context.Context, actor audit.Actor, id api.ArchiveID) error {
	done := s.upstream.fetching.DoChan(id.String(), func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
		defer cancel()
		return nil, s.fetchInTurn(ctx, actor, id)
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// fetchInTurn fetches an archive, unless another member has done so by the time that it is this one's turn.
func (s *Service) fetchInTurn(ctx context.Context, actor audit.Actor, id api.ArchiveID) error {
	if err := s.upstream.slots.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.upstream.slots.Release(1)
	release, err := s.awaitTurn(ctx, id)
	if err != nil {
		return err
	}
	defer release()
	if _, content, err := s.openListed(ctx, id); err == nil {
		return content.Close()
	}
	err = s.fetch(ctx, actor, id)
	if err == nil {
		s.upstream.fetched.Add(1)
		return nil
	}
	s.upstream.failed.Add(1)
	if problem.KindOf(err) != problem.Unavailable {
		return err
	}
	// A client would take Unavailable for an outage of the cluster, and keep trying.
	return problem.New(problem.Conflict, "the mirror cannot fetch %s: %w", id, err).
		Hint("try again, or run `%s` on a machine that can reach it", api.MirrorAddCommand(id.Name, id.Version, id.Platform))
}

// awaitTurn takes the key that keeps the other members from fetching the same archive. It only saves downloads:
// if the lease is lost, two members fetch, and the second finds the entry of the first.
func (s *Service) awaitTurn(ctx context.Context, id api.ArchiveID) (release func(), err error) {
	lease, err := s.Store.Grant(ctx, fetchTTL)
	if err != nil {
		return nil, err
	}
	renewing, stopRenewing := context.WithCancel(ctx)
	go s.renew(renewing, lease)
	release = func() {
		stopRenewing()
		s.Store.Revoke(ctx, lease)
	}
	for {
		taken, err := s.tryTurn(ctx, keyOf(fetchPrefix, id), lease)
		if err != nil {
			release()
			return nil, err
		}
		if taken {
			return release, nil
		}
		wait.For(ctx, lookAgainAfter) // If ctx has ended, the next try fails.
	}
}

func (s *Service) tryTurn(ctx context.Context, key string, lease store.Lease) (taken bool, err error) {
	got, err := s.Store.Read(ctx, clientv3.OpGet(key))
	if err != nil {
		return false, err
	}
	current := got.First(0)
	if holder := store.Lease(current.GetLease()); holder != clientv3.NoLease {
		return holder == lease, nil
	}
	change := s.Store.Change()
	change.IfUnchanged(key, current.GetModRevision())
	change.Put(key, s.Member, clientv3.WithLease(lease))
	return change.Commit(ctx)
}

func (s *Service) renew(ctx context.Context, lease store.Lease) {
	for wait.For(ctx, fetchTTL/4) {
		_, _ = s.Store.Renew(ctx, lease)
	}
}

func (s *Service) fetch(ctx context.Context, actor audit.Actor, id api.ArchiveID) error {
	download, err := s.Upstream.Locate(ctx, id)
	if err != nil {
		return err
	}
	offered := entry{Name: id.Name, Version: id.Version, Platform: id.Platform, SHA256: download.SHA256, Checked: download.Checked}
	if _, err := s.checkFits(ctx, offered); err != nil {
		return err
	}
	body, err := s.Upstream.Open(ctx, download)
	if err != nil {
		return err
	}
	defer body.Close()
	_, err = s.add(ctx, actor, offered, body)
	if errors.Is(err, archive.ErrMismatch) {
		return download.Mismatch()
	}
	return err
}
