package etcdfile

import (
	"encoding/binary"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// revision is the place of a record in the store's history: a transaction, and an operation in it.
type revision struct {
	main, sub int64
	// tombstone marks a deletion.
	tombstone bool
}

// readRevision reads a key of the bucket "key": two numbers with '_' between them, and a 't' for a tombstone.
func readRevision(key []byte) (revision, error) {
	const size = 17
	tombstone := len(key) == size+1 && key[size] == 't'
	wellFormed := (len(key) == size || tombstone) && key[8] == '_'
	if !wellFormed {
		return revision{}, errMalformed
	}
	main := int64(binary.BigEndian.Uint64(key))
	sub := int64(binary.BigEndian.Uint64(key[9:]))
	if main < 0 || sub < 0 {
		return revision{}, errMalformed
	}
	return revision{main: main, sub: sub, tombstone: tombstone}, nil
}

// follows reports whether no revision lies between previous and r.
func (r revision) follows(previous revision) bool {
	if r.main == previous.main {
		return r.sub == previous.sub+1
	}
	return r.main == previous.main+1 && r.sub == 0
}

// record is one revision of one key. It is etcd's KeyValue, but points into the file and does not copy.
type record struct {
	revision
	key   span
	value []byte

	createRevision, modRevision, version, lease int64
	// unreadable is set once the value has failed to authenticate.
	unreadable bool
}

// The fields of etcd's KeyValue.
const (
	keyField protowire.Number = iota + 1
	createRevisionField
	modRevisionField
	versionField
	valueField
	leaseField
)

// readRecords reads the bucket "key". After the last compaction, no revision may be missing.
func readRecords(elements []element, compacted int64) ([]record, error) {
	const emptyStore = 1
	compacted = max(compacted, emptyStore)
	records := make([]record, len(elements))
	previous := revision{main: compacted}
	for i, e := range elements {
		r, err := readRecord(e)
		if err != nil || !r.consistent() {
			return nil, fmt.Errorf("the record at byte %d cannot be read", e.value.offset)
		}
		if r.main > compacted && !r.follows(previous) {
			return nil, fmt.Errorf("a record before revision %d is missing", r.main)
		}
		records[i] = r
		if r.main > compacted {
			previous = r.revision
		}
	}
	return records, nil
}

func readRecord(e element) (r record, err error) {
	r.revision, err = readRevision(e.key)
	if err != nil {
		return record{}, err
	}
	numbers := map[protowire.Number]*int64{
		createRevisionField: &r.createRevision, modRevisionField: &r.modRevision, versionField: &r.version, leaseField: &r.lease,
	}
	var previous protowire.Number
	for end := 0; end < len(e.value.bytes); {
		rest := e.value.bytes[end:]
		field, kind, size := protowire.ConsumeField(rest)
		if size < 0 || field <= previous {
			return record{}, errMalformed
		}
		previous = field
		end += size
		_, _, tagSize := protowire.ConsumeTag(rest)
		content := rest[tagSize:size]
		switch {
		case kind == protowire.BytesType && field == keyField:
			key, _ := protowire.ConsumeBytes(content)
			r.key = e.value.part(end-len(key), len(key))
		case kind == protowire.BytesType && field == valueField:
			r.value, _ = protowire.ConsumeBytes(content)
		case kind == protowire.VarintType && numbers[field] != nil:
			number, _ := protowire.ConsumeVarint(content)
			*numbers[field] = int64(number)
		default:
			return record{}, errMalformed
		}
	}
	return r, nil
}

// consistent reports whether the record's fields agree with each other, and with its revision.
func (r record) consistent() bool {
	if len(r.key.bytes) == 0 {
		return false
	}
	if r.tombstone {
		return r.modRevision == 0 && r.value == nil
	}
	if r.modRevision != r.main || r.createRevision <= 0 {
		return false
	}
	if r.createRevision == r.modRevision {
		return r.version == 1
	}
	return r.createRevision < r.modRevision && r.version > 1
}
