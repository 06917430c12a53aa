// Package modules is the module registry. A module cannot be fetched again from elsewhere, so it is a blob in the store.
//
// Begin with Service. publish.go stores a version, and archive.go checks it first.
// pack.go and docs.go are for the command that publishes: they read a folder.
package modules

import (
	"context"
	"encoding/json"
	"io"
	"math"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/space"
)

// The keys:
//
//	published/<name> <version>          record
//	published-digest/<name> <version>   pin
const (
	// KeyPrefix begins the key of a published version.
	KeyPrefix = "published/"
	pinPrefix = "published-digest/"
)

// record is a published version. Its blob is the JSON of its docs, followed by its archive.
type record struct {
	Name        string    `json:"name"`
	Version     string    `json:"version"`
	Blob        blob.Ref  `json:"blob"`
	DocsSize    int64     `json:"docs_size"`
	Files       int       `json:"files"`
	Digest      string    `json:"digest"`
	Published   time.Time `json:"published"`
	PublishedBy string    `json:"published_by"`
}

// pin is stored with a version and never removed. It keeps a version that has been removed from coming back with other files.
type pin struct {
	Digest string `json:"digest"`
}

// IsPin reports whether key is that of a pin, which only repeats what the record of its version has said.
func IsPin(key string) bool { return strings.HasPrefix(key, pinPrefix) }

func keyOf(prefix string, id api.PublishedParams) string { return prefix + id.Name + " " + id.Version }

func (r record) id() api.PublishedParams {
	return api.PublishedParams{Name: r.Name, Version: r.Version}
}

func (r record) archiveSize() int64 { return r.Blob.Size - r.DocsSize }

func (r record) toAPI() api.PublishedModule {
	return api.PublishedModule{
		Name: r.Name, Version: r.Version, Size: r.archiveSize(), Files: r.Files, Digest: r.Digest,
		Published: r.Published, PublishedBy: r.PublishedBy,
	}
}

func scopeOf(name string) blob.Scope { return blob.ScopeOf("module", name) }

// Config is what a Service depends on.
type Config struct {
	Store *store.Store
	Blobs *blob.Store
	Audit *audit.Log
	// CheckRoom fails when the space that is left must be kept for the states.
	CheckRoom func(context.Context) error
	Now       func() time.Time
}

// Service has the operations on published modules.
type Service struct {
	Config
	uploads *fair.Queue
}

// New returns the service for the modules in cfg.Store.
func New(cfg Config) *Service {
	uploads := fair.Config{What: "uploads of modules", Hint: "try again", Slots: 4, SlowAfter: 5 * time.Second}
	return &Service{Config: cfg, uploads: fair.New(uploads)}
}

// requireUse lets a worker use every module. It could otherwise not run a chain that calls one.
func requireUse(caller auth.Caller, name string) error {
	if caller.Run != nil && caller.Run.Holder == auth.HeldByWorker && !caller.Ended {
		return nil
	}
	return caller.Require(acl.Modules, name)
}

// Count returns how many versions are published.
func (s *Service) Count(ctx context.Context) (int, error) {
	got, err := s.Store.Read(ctx, clientv3.OpGet(KeyPrefix, clientv3.WithPrefix(), clientv3.WithCountOnly()))
	if err != nil {
		return 0, err
	}
	return got.Count(0), nil
}

// Versions returns all those of one module.
func (s *Service) Versions(ctx context.Context, caller auth.Caller, name string) ([]api.PublishedModule, error) {
	page, err := s.List(ctx, caller, api.ListPublishedParams{Name: name, Paging: api.Paging{Limit: math.MaxInt}})
	return page.Items, err
}

// List returns a page of the versions that the caller may use, by name.
func (s *Service) List(ctx context.Context, caller auth.Caller, params api.ListPublishedParams) (api.Page[api.PublishedModule], error) {
	page := api.Page[api.PublishedModule]{Items: []api.PublishedModule{}}
	keys := store.Range{Prefix: KeyPrefix, After: KeyPrefix + params.After, FirstPage: int64(params.Limit)}
	if params.Name != "" {
		name, err := api.ParseModuleName(params.Name)
		if err != nil {
			return page, err
		}
		if err := requireUse(caller, name); err != nil {
			return page, err
		}
		keys.Prefix += name + " "
	}
	err := store.Each(ctx, s.Store, keys, func(_ string, stored store.Record[record]) bool {
		if requireUse(caller, stored.Value.Name) != nil {
			return true
		}
		return page.Add(stored.Value.toAPI(), keyOf("", stored.Value.id()), params.Limit)
	})
	return page, err
}

// Version is a published version that its finder may use.
type Version struct {
	api.PublishedModule
	blobs  *blob.Store
	record record
}

// Find returns a version, if the caller may use it.
func (s *Service) Find(ctx context.Context, caller auth.Caller, id api.PublishedParams) (Version, error) {
	if err := requireUse(caller, strings.ToLower(id.Name)); err != nil {
		return Version{}, err
	}
	return s.FindForLink(ctx, id)
}

// FindForLink is Find for a signed link, which was given to someone who had the right.
func (s *Service) FindForLink(ctx context.Context, id api.PublishedParams) (Version, error) {
	id, err := api.ParsePublished(id.Name, id.Version)
	if err != nil {
		return Version{}, err
	}
	stored, err := store.Get[record](ctx, s.Store, keyOf(KeyPrefix, id))
	if err != nil {
		return Version{}, err
	}
	if !stored.Exists() {
		return Version{}, id.NotPublished()
	}
	return Version{PublishedModule: stored.Value.toAPI(), blobs: s.Blobs, record: stored.Value}, nil
}

// Decode returns the version that a record describes, as it was stored before sealing. It is for package fork.
func Decode(blobs *blob.Store, plain []byte) (Version, error) {
	var stored record
	err := json.Unmarshal(plain, &stored)
	return Version{PublishedModule: stored.toAPI(), blobs: blobs, record: stored}, err
}

func (v Version) section(ctx context.Context, start, end int64) (io.Reader, error) {
	content, err := v.blobs.Open(ctx, scopeOf(v.Name), v.record.Blob, 0)
	if err != nil {
		return nil, err
	}
	section := content.Section(ctx, start, end)
	return section, section.Prime()
}

// Archive returns the tar.gz file, which has Size bytes.
func (v Version) Archive(ctx context.Context) (io.Reader, error) {
	return v.section(ctx, v.record.DocsSize, v.record.Blob.Size)
}

// Docs returns what the module says about itself.
func (v Version) Docs(ctx context.Context) (api.ModuleDocs, error) {
	docs := api.ModuleDocs{Folders: []api.ModuleFolder{}}
	if v.record.DocsSize == 0 {
		return docs, nil
	}
	text, err := v.section(ctx, 0, v.record.DocsSize)
	if err != nil {
		return docs, err
	}
	err = json.NewDecoder(text).Decode(&docs)
	return docs, err
}

// Remove takes a version out of the registry. Its chunks go with the next full collection.
func (s *Service) Remove(ctx context.Context, caller auth.Caller, id api.PublishedParams) (api.Done, error) {
	if err := caller.RequireAdmin(); err != nil {
		return api.Done{}, err
	}
	id, err := api.ParsePublished(id.Name, id.Version)
	if err != nil {
		return api.Done{}, err
	}
	return store.Update(s.Store, "module "+id.Name, func() (api.Done, error) {
		stored, err := store.Get[record](ctx, s.Store, keyOf(KeyPrefix, id))
		if err != nil || !stored.Exists() {
			return api.Done{}, err
		}
		change := s.Store.Change()
		change.IfUnchanged(keyOf(KeyPrefix, id), stored.Rev)
		change.Delete(keyOf(KeyPrefix, id))
		blob.Remove(change, scopeOf(id.Name), stored.Value.Blob)
		event := audit.Event{Action: "module.delete", Target: id.Name, Detail: id.Version}
		return api.Done{Changed: true}, store.Committed(s.Audit.CommitDeletes(ctx, change, caller.Actor, event))
	})
}

// Measure is a space.Measure. A version counts against whoever published it.
func (s *Service) Measure(ctx context.Context, tally *space.Tally) error {
	return space.Each(ctx, s.Store, KeyPrefix, func(_ string, r record, size space.Size) {
		owner := space.Owner{Credential: audit.CredentialOf(r.PublishedBy), Since: r.Published, Kind: space.Modules, Name: r.Name}
		tally.Add(owner, size)
		tally.AddBlob(owner, r.Blob.ID)
	})
}
