package etcdfile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"tfstate/internal/host/datadir"
	"tfstate/internal/problem"
)

// patched overwrites a part of a sound file. Bytes that are all random would never get past the first check.
func patched(sound []byte, offset uint16, patch []byte) []byte {
	content := slices.Clone(sound)
	copy(content[int(offset)%len(content):], patch)
	return content
}

// soundDatabase has a branch, leaves, a value of several pages, a bucket without a page of its own, and a list of free pages.
func soundDatabase(f *testing.F) []byte {
	path := filepath.Join(f.TempDir(), "db")
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{PageSize: minPageSize, NoSync: true})
	require.NoError(f, err)
	for _, bucket := range []struct {
		name  string
		sizes []int
	}{{"small", []int{8}}, {"large", []int{300, 300, 300, 300, 2000, 0, 300}}} {
		require.NoError(f, db.Update(func(tx *bbolt.Tx) error {
			made, err := tx.CreateBucket([]byte(bucket.name))
			require.NoError(f, err)
			for i, size := range bucket.sizes {
				require.NoError(f, made.Put(fmt.Append(nil, "key", i), make([]byte, size)))
			}
			return nil
		}))
	}
	require.NoError(f, db.Close())
	content, err := os.ReadFile(path)
	require.NoError(f, err)
	return content
}

// listByBolt is the reference. It panics or loops on much of the damage that has to be refused.
func listByBolt(t *testing.T, content []byte) (lines []string) {
	path := filepath.Join(t.TempDir(), "db")
	require.NoError(t, os.WriteFile(path, content, 0o600))
	db, err := bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: true, PreLoadFreelist: true})
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	require.NoError(t, db.View(func(tx *bbolt.Tx) error {
		return tx.ForEach(func(name []byte, bucket *bbolt.Bucket) error {
			return bucket.ForEach(func(key, _ []byte) error {
				lines = append(lines, fmt.Sprintf("%x %x %x", name, key, bucket.Get(key)))
				return nil
			})
		})
	}))
	return lines
}

func FuzzPages(f *testing.F) {
	sound := soundDatabase(f)
	f.Add(uint16(0), []byte{})
	for page := range uint16(12) {
		f.Add(page*minPageSize+10, []byte{1})
		f.Add(page*minPageSize+pageHeaderSize+8, []byte{4})
	}
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		content := patched(sound, offset, patch)
		var buckets map[string][]element
		file, err := openBolt(content)
		if err == nil {
			buckets, err = file.buckets()
		}
		if err != nil {
			require.NotEqual(t, sound, content, err)
			return
		}
		var lines []string
		for name, elements := range buckets {
			for _, e := range elements {
				require.Equal(t, e.value.bytes, content[e.value.offset:][:len(e.value.bytes)], "a repair is written at that offset")
				lines = append(lines, fmt.Sprintf("%x %x %x", name, e.key, e.value.bytes))
			}
		}
		require.ElementsMatch(t, listByBolt(t, content), lines)
	})
}

// The meta page gets a checksum that fits, which FuzzPages would never find.
func FuzzMeta(f *testing.F) {
	sound := soundDatabase(f)
	meta, _ := readMeta(sound, 0)
	f.Add(meta.PageSize, meta.Pages, meta.Root, meta.Freelist)
	f.Add(uint32(0), uint64(1<<62), meta.Root, meta.Freelist)
	f.Add(uint32(1), uint64(len(sound)), uint64(len(sound)-1), meta.Freelist)
	f.Add(meta.PageSize, uint64(1<<54), meta.Root, meta.Freelist)
	f.Fuzz(func(t *testing.T, pageSize uint32, pages, root, freelist uint64) {
		fields, err := binary.Append(nil, littleEndian, boltMeta{
			Magic: boltMagic, Version: boltVersion, PageSize: pageSize, Root: root, Freelist: freelist, Pages: pages, TxID: 100,
		})
		require.NoError(t, err)
		fields = fields[:len(fields)-binary.Size(meta.Checksum)]
		sum := fnv.New64a()
		_, _ = sum.Write(fields)
		file, err := openBolt(patched(sound, pageHeaderSize, littleEndian.AppendUint64(fields, sum.Sum64())))
		if err != nil {
			return
		}
		require.LessOrEqual(t, len(file.used), len(sound)/minPageSize)
		if _, err := file.buckets(); err == nil {
			require.True(t, file.used[file.meta.Root])
		}
	})
}

func FuzzRecord(f *testing.F) {
	key := mvcc.RevToBytes(mvcc.Revision{Main: 7, Sub: 1}, mvcc.NewRevBytes())
	value, err := proto.Marshal(&mvccpb.KeyValue{Key: []byte("a"), CreateRevision: 2, ModRevision: 7, Version: 3, Value: []byte("b"), Lease: -1})
	require.NoError(f, err)
	f.Add(key, value)
	f.Add(append(slices.Clone(key), 't'), []byte("\x0a\x01a"))
	f.Add(key, []byte("\x8a\x00\x01a")) // a tag that is longer than it has to be
	f.Fuzz(func(t *testing.T, key, value []byte) {
		got, err := readRecord(element{key: key, value: span{bytes: value}})
		if err != nil {
			return
		}
		require.Equal(t, mvcc.BytesToRev(key), mvcc.Revision{Main: got.main, Sub: got.sub})
		require.Equal(t, mvcc.IsTombstone(key), got.tombstone)
		want := new(mvccpb.KeyValue)
		require.NoError(t, proto.Unmarshal(value, want))
		read := &mvccpb.KeyValue{
			Key: got.key.bytes, Value: got.value,
			CreateRevision: got.createRevision, ModRevision: got.modRevision, Version: got.version, Lease: got.lease,
		}
		require.True(t, proto.Equal(want, read), "etcd reads %v, and not %v", want, read)
	})
}

// soundLog returns the one file of a raft log, and the entries in it.
func soundLog(f *testing.F) (content []byte, entries []Entry) {
	const usedSize = 1 << 10
	dir := filepath.Join(f.TempDir(), "wal")
	metadata, err := proto.Marshal(&etcdserverpb.Metadata{NodeID: new(uint64(1 << 60)), ClusterID: new(uint64(2 << 60))})
	require.NoError(f, err)
	log, err := wal.Create(nil, dir, metadata)
	require.NoError(f, err)
	for index := uint64(1); index <= 5; index++ {
		data := fmt.Append(nil, "write ", index)
		state := &raftpb.HardState{Term: new(uint64(2)), Vote: new(uint64(1 << 60)), Commit: new(index - 1)}
		require.NoError(f, log.Save(state, []*raftpb.Entry{{Index: &index, Term: state.Term, Data: data}}))
		entries = append(entries, Entry{Index: index, Term: 2, Sum: crc32.Checksum(data, castagnoli)})
	}
	require.NoError(f, log.Close())
	path := filepath.Join(dir, firstLogFile)
	require.NoError(f, os.Truncate(path, usedSize))
	content, err = os.ReadFile(path)
	require.NoError(f, err)
	return content, entries
}

const firstLogFile = "0000000000000000-0000000000000000.wal"

// Damage may pass for the end of the log, which Check notices by the database. It must never pass for other entries.
func FuzzLog(f *testing.F) {
	sound, written := soundLog(f)
	dir := datadir.Dir(f.TempDir())
	require.NoError(f, os.MkdirAll(LogDir(dir), 0o700))
	f.Add(uint16(0), []byte{})
	for offset := uint16(0); offset < 400; offset += 40 {
		f.Add(offset, make([]byte, len(sound)))
		f.Add(offset+9, []byte{byte(wal.SnapshotType)})
	}
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		content := patched(sound, offset, patch)
		require.NoError(t, os.WriteFile(filepath.Join(LogDir(dir), firstLogFile), content, 0o600))
		log, err := ReadLog(dir)
		if err != nil {
			require.NotEqual(t, sound, content, err)
			require.Equal(t, problem.Damaged, problem.KindOf(err))
			return
		}
		require.EqualValues(t, 1<<60, log.MemberID)
		require.True(t, slices.Equal(written[:len(log.Entries)], log.Entries), log.Entries)
		require.LessOrEqual(t, log.Commit, log.Last().Index)
	})
}
