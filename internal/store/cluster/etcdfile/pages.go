package etcdfile

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
)

// This file reads bbolt's format. bbolt's own reader trusts the file: on a damaged one it panics, loops or reads past the end.

const (
	// A page begins with its ID (8 bytes), its kind (2), its count of elements (2) and its count of further pages (4).
	pageHeaderSize = 16
	branchPage     = 0x01
	leafPage       = 0x02
	freelistPage   = 0x10

	// The elements follow the header. Their keys and values follow the elements, in the same order and without gaps.
	elementSize = 16
	// bucketElement is the flag of a leaf's element whose value is a bucket.
	bucketElement = 1
	// A bucket's value begins with its root page and a sequence. If the root is 0, the bucket's one page follows.
	bucketHeaderSize = 16

	metaPages   = 2
	boltMagic   = 0xED0CDAED
	boltVersion = 2
	noFreelist  = math.MaxUint64
	minPageSize = 1 << 10
	maxPageSize = 1 << 16
)

var littleEndian = binary.LittleEndian

// boltMeta is what each of the first two pages holds.
type boltMeta struct {
	Magic, Version, PageSize, Flags uint32
	Root, Sequence                  uint64
	Freelist                        uint64
	// Pages is the number of pages that the database has ever used.
	Pages    uint64
	TxID     uint64
	Checksum uint64
}

// span is a run of bytes in the database file.
type span struct {
	bytes  []byte
	offset int
}

func (s span) part(from, size int) span {
	return span{bytes: s.bytes[from : from+size], offset: s.offset + from}
}

// element is one key of a page. A leaf's has flags and a value, and a branch's has a child page.
type element struct {
	flags uint32
	key   []byte
	value span
	child uint64
}

// boltFile is the content of a bbolt file. Each bucket can be read once.
type boltFile struct {
	content []byte
	meta    boltMeta
	// lostMeta is set if one of the two meta pages is damaged. The database may then be a transaction behind.
	lostMeta bool
	// used has an entry for each page. It is true once something has referred to the page.
	used []bool
}

// openBolt picks the meta page that bbolt would pick: the newer of those that are whole.
func openBolt(content []byte) (*boltFile, error) {
	var metas []boltMeta
	if first, whole := readMeta(content, 0); whole {
		metas = append(metas, first)
	}
	for pageSize := minPageSize; pageSize <= maxPageSize; pageSize *= 2 {
		second, whole := readMeta(content, pageSize)
		if whole && int(second.PageSize) == pageSize {
			metas = append(metas, second)
		}
	}
	if len(metas) == 0 {
		return nil, errors.New("it has no meta page")
	}
	meta := slices.MaxFunc(metas, func(a, b boltMeta) int { return cmp.Compare(a.TxID, b.TxID) })
	if meta.PageSize < minPageSize || meta.PageSize > maxPageSize {
		return nil, fmt.Errorf("its pages cannot have %d bytes", meta.PageSize)
	}
	if meta.Pages > uint64(len(content))/uint64(meta.PageSize) {
		return nil, fmt.Errorf("it is cut off at byte %d of %d", len(content), meta.Pages*uint64(meta.PageSize))
	}
	return &boltFile{content: content, meta: meta, lostMeta: len(metas) < metaPages, used: make([]bool, meta.Pages)}, nil
}

func readMeta(content []byte, offset int) (meta boltMeta, whole bool) {
	fields := content[min(offset+pageHeaderSize, len(content)):]
	size, err := binary.Decode(fields, littleEndian, &meta)
	if err != nil {
		return boltMeta{}, false
	}
	sum := fnv.New64a()
	_, _ = sum.Write(fields[:size-binary.Size(meta.Checksum)])
	return meta, meta.Magic == boltMagic && meta.Version == boltVersion && meta.Checksum == sum.Sum64()
}

// buckets returns the keys and values of every bucket, by its name. It has then checked every page in use.
func (f *boltFile) buckets() (map[string][]element, error) {
	entries, err := f.readTree(f.meta.Root)
	if err != nil {
		return nil, err
	}
	if err := requireSorted(entries, bucketElement); err != nil {
		return nil, fmt.Errorf("the list of buckets: %w", err)
	}
	buckets := map[string][]element{}
	for _, entry := range entries {
		buckets[string(entry.key)], err = f.readBucket(entry.value)
		if err != nil {
			return nil, fmt.Errorf("bucket %.32q: %w", entry.key, err)
		}
	}
	return buckets, f.checkFreelist()
}

func (f *boltFile) readBucket(entry span) (elements []element, err error) {
	if len(entry.bytes) < bucketHeaderSize {
		return nil, errors.New("its entry is cut off")
	}
	root := littleEndian.Uint64(entry.bytes)
	inline := entry.part(bucketHeaderSize, len(entry.bytes)-bucketHeaderSize)
	switch {
	case root != 0 && len(inline.bytes) == 0:
		elements, err = f.readTree(root)
	case root == 0 && len(inline.bytes) >= pageHeaderSize && kindOf(inline) == leafPage:
		elements, err = readElements(inline)
	default:
		err = errors.New("its entry names no page")
	}
	if err != nil {
		return nil, err
	}
	return elements, requireSorted(elements, 0)
}

// requireSorted fails unless the keys ascend, and each element has these flags.
func requireSorted(elements []element, flags uint32) error {
	var previous []byte
	for _, e := range elements {
		if e.flags != flags || bytes.Compare(previous, e.key) >= 0 {
			return fmt.Errorf("the key before byte %d is out of place", e.value.offset)
		}
		previous = e.key
	}
	return nil
}

// readTree returns the elements of all leaves under a page, in order.
func (f *boltFile) readTree(id uint64) ([]element, error) {
	page, err := f.claim(id)
	if err != nil {
		return nil, err
	}
	elements, err := readElements(page)
	if err != nil {
		return nil, fmt.Errorf("page %d: %w", id, err)
	}
	if kindOf(page) == leafPage {
		return elements, nil
	}
	var leaves []element
	for _, branch := range elements {
		below, err := f.readTree(branch.child)
		if err != nil {
			return nil, err
		}
		if len(below) == 0 || !bytes.Equal(below[0].key, branch.key) {
			return nil, fmt.Errorf("page %d does not begin with the key that page %d has for it", branch.child, id)
		}
		leaves = append(leaves, below...)
	}
	return leaves, nil
}

// claim returns a page, with the further pages that belong to it. No page may be claimed twice.
func (f *boltFile) claim(id uint64) (span, error) {
	if id < metaPages || id >= f.meta.Pages {
		return span{}, fmt.Errorf("there is no page %d", id)
	}
	pageSize := uint64(f.meta.PageSize)
	header := f.content[id*pageSize:]
	end := id + 1 + uint64(littleEndian.Uint32(header[12:]))
	if littleEndian.Uint64(header) != id || end > f.meta.Pages {
		return span{}, fmt.Errorf("page %d has a wrong header", id)
	}
	for i := id; i < end; i++ {
		if f.used[i] {
			return span{}, fmt.Errorf("page %d is used twice", i)
		}
		f.used[i] = true
	}
	return span{bytes: f.content}.part(int(id*pageSize), int((end-id)*pageSize)), nil
}

func kindOf(page span) uint16 { return littleEndian.Uint16(page.bytes[8:]) }
func countOf(page span) int   { return int(littleEndian.Uint16(page.bytes[10:])) }

func readElements(page span) ([]element, error) {
	isBranch := kindOf(page) == branchPage && countOf(page) > 0
	if !isBranch && kindOf(page) != leafPage {
		return nil, errors.New("it is neither a branch nor a leaf")
	}
	elements := make([]element, countOf(page))
	next := pageHeaderSize + len(elements)*elementSize
	if next > len(page.bytes) {
		return nil, errors.New("it counts more elements than it has room for")
	}
	for i := range elements {
		at := pageHeaderSize + i*elementSize
		field := func(number int) int { return int(littleEndian.Uint32(page.bytes[at+4*number:])) }
		var position, keySize, valueSize int
		if isBranch {
			position, keySize = field(0), field(1)
			elements[i].child = littleEndian.Uint64(page.bytes[at+8:])
		} else {
			elements[i].flags = littleEndian.Uint32(page.bytes[at:])
			position, keySize, valueSize = field(1), field(2), field(3)
		}
		if at+position != next || next+keySize+valueSize > len(page.bytes) {
			return nil, fmt.Errorf("element %d points to a wrong place", i)
		}
		elements[i].key = page.part(next, keySize).bytes
		elements[i].value = page.part(next+keySize, valueSize)
		next += keySize + valueSize
	}
	return elements, nil
}

// checkFreelist fails if the list of free pages has one that is in use. On Linux, etcd stores no such list.
func (f *boltFile) checkFreelist() error {
	const idSize = 8
	if f.meta.Freelist == noFreelist {
		return nil
	}
	page, err := f.claim(f.meta.Freelist)
	if err != nil {
		return err
	}
	ids := page.bytes[pageHeaderSize:]
	count := uint64(countOf(page))
	if count == math.MaxUint16 {
		count, ids = littleEndian.Uint64(ids), ids[idSize:]
	}
	if kindOf(page) != freelistPage || count > uint64(len(ids)/idSize) {
		return errors.New("the list of free pages has a wrong header")
	}
	for i := range count {
		id := littleEndian.Uint64(ids[i*idSize:])
		if id >= f.meta.Pages || f.used[id] {
			return fmt.Errorf("page %d is wrongly listed as free", id)
		}
		f.used[id] = true
	}
	return nil
}
