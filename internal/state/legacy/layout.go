// Package legacy reads the states that terraform-backend-etcd and Terraform's removed etcdv3 backend have left in an etcd.
//
// For a key K, as the client spells it, they are:
//
//	K/state/info, K/state/chunks/v<Version>/<i>   terraform-backend-etcd
//	K/info, K/state/v<Version>/<i>                the same, as its manual has it
//	K/lock                                        its lock, on a lease
//	Kdefault, or K/default                        the etcdv3 backend: the whole state in one key
//
// A state is read in place from those keys until it is first changed. It is then taken over: its content
// becomes the first version in the store, and the old keys are left as they are.
//
// Several spellings of a key, such as "/app" and "app/", are different states to the old program, but have one name here.
//
// Begin with locate.go, then takeover.go, then view.go for what each request does. Find, in find.go, is for imports.
package legacy

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/state/statefile"
	"tfstate/internal/store"
)

const (
	infoSuffix         = "/state/info"
	chunksSuffix       = "/state/chunks/"
	manualInfoSuffix   = "/info"
	manualChunksSuffix = "/state/"
	lockSuffix         = "/lock"

	// oldProgram is the name of the older backend that has chunks and a lock.
	oldProgram = "terraform-backend-etcd"
)

// oldState is a state in the legacy keys that has been found, and not yet read.
type oldState struct {
	// head is the key that changes with every write: an info key, or the one key of the etcdv3 backend.
	head *store.KeyValue
	// chunks begins the keys of the chunks, and is empty for the etcdv3 backend.
	chunks string
	// rev is a revision at which all of it exists.
	rev int64
}

func (o oldState) exists() bool { return o.head != nil }
func (o oldState) key() string  { return string(o.head.GetKey()) }

// chunkInfo is the value of an info key. A field is nil if it is missing.
type chunkInfo struct{ Size, Count, Version *int64 }

func parseInfo(text []byte) (info chunkInfo, ok bool) {
	if err := json.Unmarshal(text, &info); err != nil {
		return info, false
	}
	return info, info.Size != nil && info.Count != nil && info.Version != nil
}

// oldLock is the value of K/lock. That program releases it by revoking Lease.
type oldLock struct {
	Lease     int64
	TTL       int64 `json:"Ttl"`
	Timestamp time.Time
	Revision  int64
	// Ours is the ID of our own lock, if tfstate took this one together with that.
	Ours string `json:"Tfstate,omitempty"`
}

// id names a lock of the old program, whose locks have no ID of their own.
func (l oldLock) id() string { return fmt.Sprintf("%s-%x", oldProgram, l.Lease) }

// oldKeys is what terraform-backend-etcd has under one spelling, at one revision.
type oldKeys struct {
	spelling string
	chunked  oldState
	lock     *store.KeyValue
	rev      int64
}

// readOldKeys finds the chunked state and the lock of a spelling, at rev or, for 0, now.
func readOldKeys(ctx context.Context, etcd store.Foreign, spelling string, rev int64) (oldKeys, error) {
	at := clientv3.WithRev(rev)
	manualChunks := spelling + manualChunksSuffix
	got, err := etcd.Read(ctx,
		clientv3.OpGet(spelling+infoSuffix, at),
		clientv3.OpGet(spelling+manualInfoSuffix, at),
		clientv3.OpGet(spelling+lockSuffix, at),
		clientv3.OpGet(manualChunks+"v0", at, clientv3.WithRange(manualChunks+"v:"), clientv3.WithCountOnly())) // ":" follows "9"
	if err != nil {
		return oldKeys{}, err
	}
	keys := oldKeys{spelling: spelling, lock: got.First(2), rev: cmp.Or(rev, got.Revision())}
	if info := got.First(0); info != nil {
		keys.chunked = oldState{head: info, chunks: spelling + chunksSuffix, rev: keys.rev}
		return keys, nil
	}
	manualInfo := got.First(1)
	if manualInfo == nil {
		return keys, nil
	}
	// Without chunks, K/info may be some other program's key. If K ends in /state, it may be the info key of a shorter K.
	_, wellFormed := parseInfo(manualInfo.Value)
	hasChunks := got.Count(3) > 0
	if hasChunks || wellFormed && !strings.HasSuffix(spelling, "/state") {
		keys.chunked = oldState{head: manualInfo, chunks: manualChunks, rev: keys.rev}
	}
	return keys, nil
}

func (k oldKeys) lockKey() string { return k.spelling + lockSuffix }

// holder describes the lock, and reports whether there is one.
func (k oldKeys) holder() (lock oldLock, held bool) {
	_ = json.Unmarshal(k.lock.GetValue(), &lock) // the key is a lock whatever its value is
	return lock, k.lock != nil
}

// lockedByOldProgram reports whether there is a lock that tfstate did not take.
func (k oldKeys) lockedByOldProgram() bool {
	lock, held := k.holder()
	return held && lock.Ours == ""
}

// read returns the whole state, or an error. Limit is the most bytes that a chunked state may have.
func (o oldState) read(ctx context.Context, etcd store.Foreign, limit int64) ([]byte, statefile.Header, error) {
	content := o.head.Value
	if o.chunks != "" {
		var err error
		content, err = o.readChunks(ctx, etcd, limit)
		if err != nil {
			return nil, statefile.Header{}, err
		}
	}
	header, err := statefile.ReadHeader(content)
	if err != nil {
		return nil, statefile.Header{}, o.damaged("%s", err)
	}
	return content, header, nil
}

// readChunks reads only the version that the info key names. Any other chunks are left from failed writes.
func (o oldState) readChunks(ctx context.Context, etcd store.Foreign, limit int64) ([]byte, error) {
	info, ok := parseInfo(o.head.Value)
	if !ok {
		return nil, o.damaged("that key does not give its size")
	}
	size, count, version := *info.Size, *info.Count, *info.Version
	if size <= 0 || count <= 0 || count > size {
		return nil, o.damaged("it claims %d bytes in %d chunks", size, count)
	}
	if size > limit {
		return nil, problem.New(problem.TooLarge, "the old state at %q has %d bytes, and the limit is %d", o.key(), size, limit).
			Hint("raise limits.state_size")
	}
	content := make([]byte, 0, size)
	for n := range count {
		got, err := etcd.Read(ctx, clientv3.OpGet(fmt.Sprintf("%sv%d/%d", o.chunks, version, n), clientv3.WithRev(o.rev)))
		if err != nil {
			return nil, err
		}
		if got.First(0) == nil {
			return nil, o.damaged("chunk %d of version %d is missing", n, version)
		}
		content = append(content, got.First(0).Value...)
		if int64(len(content)) > size {
			break
		}
	}
	if int64(len(content)) != size {
		return nil, o.damaged("its chunks do not add up to %d bytes", size)
	}
	return content, nil
}

func (o oldState) damaged(format string, args ...any) error {
	return problem.New(problem.Damaged, "the old state at %q is damaged: %s", o.key(), fmt.Sprintf(format, args...)).
		Hint("store a good copy with `tfstate state push --force`; nothing was changed")
}

// stateStart matches a JSON object that has a field which only states have, or that begins as a state does and may be cut off.
var stateStart = lazyregexp.New(`(?s)^\s*\{(.*"(lineage|terraform_version)"|\s*"version": ?[1-4](,\s*"serial"|,?\s*("[a-z_]*)?$))`)

// looksLikeState reports whether a value was meant to be a state, whole or not.
func looksLikeState(value []byte) bool {
	head := value[:min(len(value), 4096)]
	return stateStart().Match(head)
}
