package state

import (
	"context"
	"iter"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/state/statefile"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// Stored is a version that the caller may read, and whose bytes have not been read yet. Package inspect works with these.
type Stored struct {
	Name    api.StateName
	Version api.Version
	Header  statefile.Header
	// Digest is equal for equal bytes.
	Digest string
	// Unresolved counts the state's refused writes that await a decision.
	Unresolved int
	// WriterGrants say which stored secrets the writer of the content could read.
	WriterGrants []acl.Grant

	blobs *blob.Store
	scope blob.Scope
	ref   blob.Ref
	rev   int64
}

// Open finds the version's bytes.
func (v Stored) Open(ctx context.Context) (*blob.Blob, error) {
	return v.blobs.Open(ctx, v.scope, v.ref, v.rev)
}

func (s *Service) stored(snap snapshot, v version) Stored {
	return Stored{
		Name: snap.name, Version: *v.view(snap.current.Value.Number), Header: v.Header, Digest: v.Blob.Digest,
		Unresolved: snap.unresolved, WriterGrants: v.writerGrants(), blobs: s.blobs, scope: v.scope(snap.name), ref: v.Blob, rev: snap.rev,
	}
}

// maxSecretGrants limits what a version records of its writer's grants, in bytes.
const maxSecretGrants = 8 << 10

func secretGrantsOf(caller auth.Caller) (grants []string) {
	room := maxSecretGrants
	for _, grant := range caller.Grants {
		if grant != acl.Everything && !strings.HasPrefix(grant.Pattern, acl.SecretPrefix) {
			continue
		}
		room -= len(grant.String())
		if room >= 0 {
			grants = append(grants, grant.String())
		}
	}
	return grants
}

func (v version) writerGrants() []acl.Grant { return acl.KnownGrants(v.SecretGrants) }

// Find returns the version with the given number. For 0, that is the current one, or the last of a deleted state.
func (s *Service) Find(ctx context.Context, caller auth.Caller, name api.StateName, number uint64) (Stored, error) {
	if err := caller.Require(acl.Read, string(name)); err != nil {
		return Stored{}, err
	}
	snap, err := s.load(ctx, name, "")
	if err != nil {
		return Stored{}, err
	}
	ver, err := s.findVersion(ctx, snap, number)
	if err != nil {
		return Stored{}, err
	}
	return s.stored(snap, ver), nil
}

// Versions yields a state's versions, newest first, that are numbered below before. An error ends it.
func (s *Service) Versions(ctx context.Context, caller auth.Caller, name api.StateName, before uint64) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		if err := caller.Require(acl.Read, string(name)); err != nil {
			yield(Stored{}, err)
			return
		}
		snap, err := s.loadWithHistory(ctx, name)
		if err != nil {
			yield(Stored{}, err)
			return
		}
		keys := store.Range{Prefix: under(name, versionPrefix), After: versionKey(name, before), Rev: snap.rev, PageSize: 64}
		err = store.Each(ctx, s.kv, keys, func(_ string, rec store.Record[version]) bool {
			return yield(s.stored(snap, rec.Value), nil)
		})
		if err != nil {
			yield(Stored{}, err)
		}
	}
}

// CurrentRevision identifies a state's current version, and so can be the key of a cache.
// It changes when the state is written, deleted or restored.
type CurrentRevision struct {
	Name     api.StateName
	Revision int64
}

// CurrentRevisions yields by name, from the given one on, the states that the caller may read and that have been
// written, deleted ones too. It reads no record. An error ends it.
func (s *Service) CurrentRevisions(ctx context.Context, caller auth.Caller, from api.StateName) iter.Seq2[CurrentRevision, error] {
	return func(yield func(CurrentRevision, error) bool) {
		for kv, err := range s.readable(ctx, caller, currentPrefix, "", string(from)) {
			if err != nil {
				yield(CurrentRevision{}, err)
				return
			}
			if !yield(CurrentRevision{Name: nameIn(kv.Key, currentPrefix), Revision: kv.ModRevision}, nil) {
				return
			}
		}
	}
}
