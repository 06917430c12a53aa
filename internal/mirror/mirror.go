// Package mirror serves providers and engines to sites that cannot, or should not, fetch them from the internet.
//
// The store has only an index. The archives are files on each member's disk, which package files keeps. Three rules hold:
//
//  1. An entry is committed only after a majority of the members have its file.
//  2. An entry never changes, so a name stands for the same bytes until an administrator removes it.
//  3. A member treats its files as a cache of the index: it fetches what is missing, and removes what is not listed.
//
// Begin with Service. add.go has the first two rules and sync.go the third. upstream.go fills the mirror on demand.
package mirror

import (
	"context"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/mirror/files"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// The keys:
//
//	mirror/<name> <version> <platform>          entry
//	mirror-fetch/<name> <version> <platform>    leased, while a member fetches that archive from its origin
const (
	entryPrefix = "mirror/"
	fetchPrefix = "mirror-fetch/"
)

// Transient reports whether key belongs to a fetch that is under way.
func Transient(key string) bool { return strings.HasPrefix(key, fetchPrefix) }

// maxArchives keeps the index small enough to read whole.
const maxArchives = 10_000

// entry is the record of one archive.
type entry struct {
	Name     string    `json:"name"`
	Version  string    `json:"version"`
	Platform string    `json:"platform"`
	Size     int64     `json:"size"`
	SHA256   string    `json:"sha256"`
	H1       string    `json:"h1"`
	Checked  string    `json:"checked"`
	Added    time.Time `json:"added"`
	AddedBy  string    `json:"added_by"`
}

func (e entry) id() api.ArchiveID {
	return api.ArchiveID{Name: e.Name, Version: e.Version, Platform: e.Platform}
}

func keyOf(prefix string, id api.ArchiveID) string {
	return prefix + id.Name + " " + id.Version + " " + id.Platform
}

// Config is what a Service depends on.
type Config struct {
	Store *store.Store
	Audit *audit.Log
	// Files is nil on an external etcd, where there is no mirror.
	Files *files.Dir
	// Member is this member's name, and Peers are all the others.
	Member  string
	Peers   []files.Peer
	MaxSize int64
	// Upstream is nil unless the mirror fetches what it lacks.
	Upstream Upstream
	Now      func() time.Time
	Log      *slog.Logger
}

// Service has the operations on the mirror.
type Service struct {
	Config
	upstream upstreamState
	// changed wakes Run.
	changed     chan struct{}
	syncProblem problem.Latest
	// totals is what the last sync has found.
	totals atomic.Pointer[Totals]
}

// Totals sums up the index, and what this member lacks of it.
type Totals struct {
	Archives, Missing int
	Size              int64
}

// New returns the service for the mirror in cfg.Store.
func New(cfg Config) *Service {
	s := &Service{Config: cfg, changed: make(chan struct{}, 1)}
	s.upstream.init()
	s.totals.Store(&Totals{})
	return s
}

func (s *Service) checkHasDisk() error {
	if s.Files != nil {
		return nil
	}
	return problem.New(problem.Conflict, "there is no mirror on an external etcd, since its servers keep no files").
		Hint("name another mirror with --provider-mirror and --engine-mirror")
}

func (s *Service) toAPI(e entry) api.Archive {
	return api.Archive{
		ArchiveID: e.id(), Size: e.Size, SHA256: e.SHA256, H1: e.H1, Checked: e.Checked, Added: e.Added, AddedBy: e.AddedBy,
		Missing: s.Files == nil || !s.Files.Has(e.SHA256),
	}
}

// entries returns those whose keys go on with prefix.
func (s *Service) entries(ctx context.Context, prefix string) ([]entry, error) {
	var all []entry
	err := store.Each(ctx, s.Store, store.Range{Prefix: entryPrefix + prefix}, func(_ string, stored store.Record[entry]) bool {
		all = append(all, stored.Value)
		return true
	})
	return all, err
}

func sizeOf(entries []entry) (total int64) {
	for _, e := range entries {
		total += e.Size
	}
	return total
}

// Names lists the engines and the providers that can be served without an upstream.
func (s *Service) Names(ctx context.Context) ([]string, error) {
	names := []string{}
	if s.Files == nil {
		return names, nil
	}
	all, err := s.entries(ctx, "")
	for _, e := range all {
		names = append(names, e.Name)
	}
	return slices.Compact(names), err
}

// List returns a page of the archives, by name.
func (s *Service) List(ctx context.Context, paging api.Paging) (api.Page[api.Archive], error) {
	page := api.Page[api.Archive]{Items: []api.Archive{}}
	keys := store.Range{Prefix: entryPrefix, After: entryPrefix + paging.After}
	err := store.Each(ctx, s.Store, keys, func(_ string, stored store.Record[entry]) bool {
		listed := s.toAPI(stored.Value)
		return page.Add(listed, keyOf("", listed.ArchiveID), paging.Limit)
	})
	return page, err
}

// Status asks every member what it lacks.
func (s *Service) Status(ctx context.Context) (api.MirrorStatus, error) {
	status := api.MirrorStatus{MaxSize: s.MaxSize, Members: []api.MirrorMember{}}
	if err := s.checkHasDisk(); err != nil {
		return status, err
	}
	all, err := s.entries(ctx, "")
	if err != nil {
		return status, err
	}
	status.Archives = len(all)
	status.Size = sizeOf(all)
	status.Members = make([]api.MirrorMember, 1+len(s.Peers))
	status.Members[0] = s.OwnStatus()
	var asking sync.WaitGroup
	for i, peer := range s.Peers {
		asking.Go(func() {
			member, err := peer.Status(ctx)
			if err != nil {
				member.Problem = err.Error()
			}
			status.Members[1+i] = member
		})
	}
	asking.Wait()
	return status, nil
}

// Remove takes an archive out of the index. Each member then removes its file.
func (s *Service) Remove(ctx context.Context, caller auth.Caller, id api.ArchiveID) (api.Done, error) {
	if err := caller.RequireAdmin(); err != nil {
		return api.Done{}, err
	}
	if err := id.Validate(); err != nil {
		return api.Done{}, err
	}
	change := s.Store.Change()
	change.IfExists(keyOf(entryPrefix, id))
	change.Delete(keyOf(entryPrefix, id))
	removed, err := s.Audit.CommitDeletes(ctx, change, caller.Actor, audit.Event{Action: "mirror.delete", Target: id.Name, Detail: detailOf(id)})
	if removed {
		s.announceChange(ctx)
	}
	return api.Done{Changed: removed}, err
}

func detailOf(id api.ArchiveID) string { return id.Version + " for " + id.Platform }

// Measure is a space.Measure. An entry counts against whoever added it.
func (s *Service) Measure(ctx context.Context, tally *space.Tally) error {
	return space.Each(ctx, s.Store, entryPrefix, func(_ string, e entry, size space.Size) {
		tally.Add(space.Owner{Credential: audit.CredentialOf(e.AddedBy), Since: e.Added, Kind: space.Mirror, Name: e.Name}, size)
	})
}
