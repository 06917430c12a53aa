package tree

import (
	"archive/tar"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// A packed tree is stored, so its layout changes only with packFormat:
//
//	head       1,024 bytes: a tar's header and its one file, snapshot.json, which holds a packHead
//	content    that of each file, one after the other
//	index      a packIndex, as JSON in gzip
//
// The first release stored a tar that begins in the same way, and so it tells its user to upgrade.
// A reader takes the index, and then only the files that it lacks. The store keeps equal runs of content only once.
const (
	packFormat = 2
	headName   = "snapshot.json"
	headSize   = 1024
	// maxIndex limits the index once it is uncompressed.
	maxIndex = 512 << 20
	// maxIndexValues leaves room for several sources of the largest size. A file takes six values.
	maxIndexValues = 8_000_000
)

type packHead struct {
	Format int `json:"format"`
	// IndexAt and Size are where the index begins and ends.
	IndexAt int64 `json:"index_at"`
	Size    int64 `json:"size"`
}

type packIndex[Note any] struct {
	Entries []packedEntry `json:"entries"`
	Note    Note          `json:"note"`
}

// packedEntry has bytes where a JSON string would change a name that is not UTF-8.
type packedEntry struct {
	Path []byte      `json:"path"`
	Mode fs.FileMode `json:"mode"`
	// Target is that of a link. The rest is that of a file.
	Target []byte `json:"target,omitempty"`
	At     int64  `json:"at,omitempty"`
	Size   int64  `json:"size,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
}

// Packed is the stored form of a tree. It is a mapped file, so that a large one takes no memory.
type Packed []byte

// Close ends the use of the bytes.
func (p Packed) Close() { _ = unix.Munmap(p) }

// Pack returns a tree without its links to the outside, along with a note. Equal trees give equal bytes.
// It needs room for them in the folder temp.
func Pack[Note any](ctx context.Context, t *Tree, note Note, temp string) (Packed, error) {
	if err := os.MkdirAll(temp, 0o700); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(temp, "packed-")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if err := os.Remove(file.Name()); err != nil { // it holds secrets, so not even a crash may leave it behind
		return nil, err
	}
	size, err := pack(ctx, file, t, note)
	if err != nil {
		return nil, fmt.Errorf("pack the source: %w", err)
	}
	return unix.Mmap(int(file.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
}

func pack[Note any](ctx context.Context, file *os.File, t *Tree, note Note) (size int64, err error) {
	out := bufio.NewWriterSize(io.NewOffsetWriter(file, headSize), 1<<20)
	head := packHead{Format: packFormat, IndexAt: headSize}
	packed := map[string]packedEntry{}
	files := t.Filter(func(e Entry) bool { return e.Mode.IsRegular() })
	err = files.ReadAll(ctx, func(e Entry, content io.Reader) error {
		sum := sha256.New()
		size, err := io.Copy(io.MultiWriter(out, sum), content)
		packed[e.Path] = packedEntry{Path: []byte(e.Path), Mode: e.Mode, At: head.IndexAt, Size: size, SHA256: hex.EncodeToString(sum.Sum(nil))}
		head.IndexAt += size
		return err
	})
	if err != nil {
		return 0, err
	}

	index := packIndex[Note]{Note: note}
	for _, e := range t.Entries {
		if file, wasRead := packed[e.Path]; wasRead {
			index.Entries = append(index.Entries, file)
		} else if !e.Mode.IsRegular() && !e.Outside {
			index.Entries = append(index.Entries, packedEntry{Path: []byte(e.Path), Mode: e.Mode, Target: []byte(e.Version)})
		}
	}
	var compressed bytes.Buffer
	compressor := gzip.NewWriter(&compressed)
	if err := errors.Join(json.NewEncoder(compressor).Encode(index), compressor.Close()); err != nil {
		return 0, err
	}
	head.Size = head.IndexAt + int64(compressed.Len())
	_, err = compressed.WriteTo(out)
	return head.Size, errors.Join(err, out.Flush(), writeHead(io.NewOffsetWriter(file, 0), head))
}

func writeHead(out io.Writer, head packHead) error {
	text, err := json.Marshal(head)
	if err != nil {
		return err
	}
	archive := tar.NewWriter(out)
	headerErr := archive.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: headName, Mode: 0o644, Size: int64(len(text))})
	_, err = archive.Write(text)
	return errors.Join(headerErr, err, archive.Flush())
}
