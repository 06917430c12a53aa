package blob

import (
	"context"
	"io"
	"strings"
)

// Verifier reads blobs of one scope in full, but each chunk that they share only once.
type Verifier struct {
	store *Store
	scope Scope
	rev   int64
	sound map[chunkID]bool
}

// NewVerifier verifies blobs that existed at revision rev.
func (s *Store) NewVerifier(scope Scope, rev int64) *Verifier {
	return &Verifier{store: s, scope: scope, rev: rev, sound: map[chunkID]bool{}}
}

// Verify fails unless the whole blob can be read.
func (v *Verifier) Verify(ctx context.Context, ref Ref) error {
	b, err := v.store.Open(ctx, v.scope, ref, v.rev)
	if err != nil {
		return err
	}
	unseen, size := &Blob{store: v.store, scope: v.scope, rev: v.rev}, int64(0)
	for i := range b.manifest.len() {
		if id := b.manifest.id(i); !v.sound[id] {
			unseen.manifest, size = unseen.manifest.add(id, int(b.manifest.size(i))), size+b.manifest.size(i)
		}
	}
	if _, err := unseen.Section(ctx, 0, size).WriteTo(io.Discard); err != nil {
		return err
	}
	for i := range unseen.manifest.len() {
		v.sound[unseen.manifest.id(i)] = true
	}
	return nil
}

// Owns reports whether key is one of this package's, which Verify covers if anything needs it.
func Owns(key string) bool {
	return strings.HasPrefix(key, chunkPrefix) || strings.HasPrefix(key, manifestPrefix) || Transient(key)
}

// Transient reports whether key belongs to an upload in progress.
func Transient(key string) bool { return strings.HasPrefix(key, uploadPrefix) }
