package etcdfile

import (
	"context"
	"crypto/sha256"
	"encoding/binary"

	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"

	"tfstate/internal/store"
)

// identityKey is the one key whose value is not sealed.
var identityKey = []byte(store.Prefix + store.IdentityKey)

// Digest is a hash of which keys exist at a revision, and of when each was written. It does not depend on compactions.
// It has no value but the identity's, since all others are authenticated with their keys.
//
// Members compare digests and store them, so every release must compute the same.
type Digest uint64

// usualFieldsSize lets add hash nearly every key without an allocation.
const usualFieldsSize = 512

// add takes in a key, in any order.
func (d *Digest) add(kv *mvccpb.KeyValue) {
	fields := make([]byte, 0, usualFieldsSize)
	for _, number := range []int64{kv.CreateRevision, kv.ModRevision, kv.Version} {
		fields = binary.AppendVarint(fields, number)
	}
	fields = append(fields, kv.Key...)
	sum := sha256.Sum256(append(fields, kv.Value...))
	*d += Digest(binary.BigEndian.Uint64(sum[:]))
}

// DigestAt returns the digest of a running etcd at a revision. It reads the keys from etcd's index in memory.
func DigestAt(ctx context.Context, kv mvcc.ReadView, rev int64) (Digest, error) {
	// No write is applied while etcd reads a page.
	const pageSize = 500
	identity, err := kv.Range(ctx, identityKey, nil, mvcc.RangeOptions{Rev: rev})
	if err != nil {
		return 0, err
	}
	var digest Digest
	from, toTheEnd := []byte{0}, []byte{}
	for {
		page, err := kv.Range(ctx, from, toTheEnd, mvcc.RangeOptions{Rev: rev, Limit: pageSize, FastKeysOnly: true})
		if err != nil {
			return 0, err
		}
		for _, found := range page.KVs {
			if string(found.Key) == string(identityKey) {
				found.Value = identity.KVs[0].Value
			}
			digest.add(found)
		}
		if len(page.KVs) < pageSize {
			return digest, nil
		}
		from = []byte(string(page.KVs[pageSize-1].Key) + "\x00")
	}
}
