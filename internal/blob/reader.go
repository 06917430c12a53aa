package blob

import (
	"context"
	"io"

	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// readAhead is how many plain bytes a Reader asks etcd for at once.
const readAhead = 1 << 20

// Blob is a stored blob, ready to be read any number of times.
type Blob struct {
	store    *Store
	scope    Scope
	rev      int64
	manifest manifest
}

// Open finds a blob that existed at revision rev.
func (s *Store) Open(ctx context.Context, scope Scope, ref Ref, rev int64) (*Blob, error) {
	key := scope.manifestKey(ref.ID)
	got, err := s.fetch(ctx, rev, key)
	if err != nil {
		return nil, err
	}
	if got.First(0) == nil {
		return nil, problem.New(problem.Damaged, "manifest %q is missing", key)
	}
	m, err := s.openManifest(got.First(0))
	if err != nil {
		return nil, err
	}
	var size int64
	for i := range m.len() {
		size += m.size(i)
	}
	if size != ref.Size {
		return nil, problem.New(problem.Damaged, "manifest %q lists %d bytes instead of %d", key, size, ref.Size)
	}
	return &Blob{store: s, scope: scope, rev: rev, manifest: m}, nil
}

// Reader yields a blob's bytes. Every byte has been authenticated before it is
// returned, and io.EOF comes only after the last.
type Reader struct {
	blob *Blob
	ctx  context.Context

	next      int   // index of the next chunk to open
	skip      int64 // bytes to drop from that chunk
	remaining int64
	fetched   []*store.KeyValue // chunks from next on
	buf       scratch
	ready     []byte
}

// Section reads the bytes from start up to end, fetching only the chunks that hold them.
func (b *Blob) Section(ctx context.Context, start, end int64) *Reader {
	r := &Reader{blob: b, ctx: ctx, skip: start, remaining: end - start}
	for r.next < b.manifest.len() && r.skip >= b.manifest.size(r.next) {
		r.skip -= b.manifest.size(r.next)
		r.next++
	}
	return r
}

// Prime opens the first chunk, so that a caller can report most failures before it has promised anything.
func (r *Reader) Prime() error {
	if len(r.ready) > 0 || r.remaining == 0 {
		return nil
	}
	return r.advance()
}

func (r *Reader) Read(p []byte) (int, error) {
	if err := r.Prime(); err != nil {
		return 0, err
	}
	if len(r.ready) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

// WriteTo hands whole chunks to w, without the copy that Read makes.
func (r *Reader) WriteTo(w io.Writer) (total int64, err error) {
	for {
		if err := r.Prime(); err != nil || len(r.ready) == 0 {
			return total, err
		}
		n, err := w.Write(r.ready)
		total, r.ready = total+int64(n), r.ready[n:]
		if err != nil {
			return total, err
		}
	}
}

func (r *Reader) advance() error {
	b := r.blob
	if r.next == b.manifest.len() {
		return io.ErrUnexpectedEOF
	}
	if len(r.fetched) == 0 {
		if err := r.fetch(); err != nil {
			return err
		}
	}
	key := b.scope.chunkKey(b.manifest.id(r.next))
	if r.fetched[0] == nil {
		return problem.New(problem.Damaged, "chunk %q is missing", key)
	}
	var err error
	if r.buf.packed, err = b.store.kv.Unseal(r.buf.packed[:0], r.fetched[0]); err != nil {
		return err
	}
	r.buf.plain, err = b.store.decoder.DecodeAll(r.buf.packed, r.buf.plain[:0])
	if err != nil || int64(len(r.buf.plain)) != b.manifest.size(r.next) {
		return problem.New(problem.Damaged, "chunk %q does not unpack to the size in its manifest", key)
	}
	r.ready = r.buf.plain[r.skip:min(int64(len(r.buf.plain)), r.skip+r.remaining)]
	r.next, r.fetched, r.skip = r.next+1, r.fetched[1:], 0
	r.remaining -= int64(len(r.ready))
	return nil
}

func (r *Reader) fetch() error {
	b := r.blob
	var keys []string
	wanted := r.skip + min(r.remaining, readAhead)
	for i := r.next; i < b.manifest.len() && wanted > 0; i++ {
		keys = append(keys, b.scope.chunkKey(b.manifest.id(i)))
		wanted -= b.manifest.size(i)
	}
	got, err := b.store.fetch(r.ctx, b.rev, keys...)
	if err != nil {
		return err
	}
	for i := range keys {
		r.fetched = append(r.fetched, got.First(i))
	}
	return nil
}
