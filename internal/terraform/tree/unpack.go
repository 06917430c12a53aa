package tree

import (
	"archive/tar"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/problem"
)

// Ranges passes size bytes of something that is stored, from an offset on, to receive. They are fewer only at its end.
// If the transfer breaks off, it calls receive again.
type Ranges func(ctx context.Context, offset, size int64, receive func(io.Reader) error) error

// RangesOf returns the Ranges of bytes in memory.
func RangesOf(data []byte) Ranges {
	return func(_ context.Context, offset, size int64, receive func(io.Reader) error) error {
		return receive(io.NewSectionReader(bytes.NewReader(data), offset, size))
	}
}

// ErrNotATree is the error of Open for what the first release stored, and for anything else that Pack has not made.
var ErrNotATree = errors.New("it is not a packed tree")

// Open reads the index of what Pack has made. The tree then reads files from there as they are needed. It trusts nothing.
func Open[Note any](ctx context.Context, stored Ranges) (*Tree, Note, error) {
	var index packIndex[Note]
	head, err := readHead(ctx, stored)
	if err != nil {
		return nil, index.Note, err
	}
	var compressed []byte
	err = stored(ctx, head.IndexAt, head.Size-head.IndexAt, func(in io.Reader) (err error) {
		compressed, err = io.ReadAll(in)
		return err
	})
	if err != nil {
		return nil, index.Note, err
	}
	if err := decodeIndex(compressed, &index); err != nil {
		return nil, index.Note, notValid(err)
	}
	t, err := treeOf(index.Entries, stored)
	return t, index.Note, err
}

func decodeIndex[Note any](compressed []byte, index *packIndex[Note]) error {
	in, err := gzip.NewReader(bytes.NewReader(compressed))
	if err != nil {
		return err
	}
	text, err := io.ReadAll(io.LimitReader(in, maxIndex))
	if err != nil {
		return err
	}
	if err := jsonlimit.Check("its index", text, maxIndexValues); err != nil {
		return err
	}
	return json.Unmarshal(text, index)
}

func notValid(cause error) error {
	return problem.New(problem.Invalid, "the stored source is not valid: %w", cause).Hint("submit or apply the chain again")
}

func readHead(ctx context.Context, stored Ranges) (head packHead, err error) {
	var first []byte
	err = stored(ctx, 0, headSize, func(in io.Reader) (err error) {
		first, err = io.ReadAll(in)
		return err
	})
	if err != nil {
		return head, err
	}
	archive := tar.NewReader(bytes.NewReader(first))
	if _, err := archive.Next(); err == nil {
		_ = json.NewDecoder(archive).Decode(&head) // without a format, it is no tree
	}
	switch {
	case head.Format < packFormat:
		return head, ErrNotATree
	case head.Format > packFormat:
		return head, problem.New(problem.Invalid, "the source was packed in format %d, and this tfstate reads up to %d", head.Format, packFormat).
			Hint("upgrade tfstate on this machine")
	case head.IndexAt < headSize || head.Size <= head.IndexAt:
		return head, notValid(errors.New("it has no index"))
	}
	return head, nil
}

func treeOf(entries []packedEntry, stored Ranges) (*Tree, error) {
	reader := packReader{stored: stored, offsets: map[string]int64{}}
	t := &Tree{Read: reader.read}
	for _, packed := range entries {
		e := Entry{Path: string(packed.Path), Mode: packed.Mode & (fs.ModeDir | fs.ModeSymlink | fs.ModePerm), Version: string(packed.Target)}
		if e.Mode.IsRegular() {
			e.Size = min(max(packed.Size, 0), PackLimit.Bytes+1)
			e.Version = packed.SHA256
			reader.offsets[e.Path] = packed.At
		}
		t.Entries = append(t.Entries, e)
	}
	if err := t.check(); err != nil {
		return nil, notValid(err)
	}
	if err := PackLimit.Check("the stored source", t.Entries, func(name string) string { return name }); err != nil {
		return nil, err
	}
	return t, nil
}

// packReader reads files from a packed tree. It asks for files that lie close together in one request.
type packReader struct {
	stored  Ranges
	offsets map[string]int64
}

func (r packReader) read(ctx context.Context, files []Entry, use func(Entry, io.Reader) error) error {
	const (
		// maxGap is how much is read and dropped to spare a request.
		maxGap = 64 << 10
		// maxRequest keeps a request short enough to be repeated.
		maxRequest = 64 << 20
	)
	files = slices.SortedFunc(slices.Values(files), func(a, b Entry) int {
		return cmp.Or(cmp.Compare(r.start(a), r.start(b)), cmp.Compare(a.Size, b.Size))
	})
	for len(files) > 0 {
		count := 1
		for count < len(files) {
			gap := r.start(files[count]) - r.end(files[count-1])
			if gap < 0 || gap > maxGap || r.end(files[count])-r.start(files[0]) > maxRequest {
				break
			}
			count++
		}
		if err := r.readTogether(ctx, files[:count], use); err != nil {
			return err
		}
		files = files[count:]
	}
	return nil
}

func (r packReader) start(e Entry) int64 { return r.offsets[e.Path] }
func (r packReader) end(e Entry) int64   { return r.offsets[e.Path] + e.Size }

func (r packReader) readTogether(ctx context.Context, files []Entry, use func(Entry, io.Reader) error) error {
	from := r.start(files[0])
	// A request for no bytes would be one for all. The index follows the last file, so there is always one more.
	size := max(r.end(files[len(files)-1])-from, 1)
	return r.stored(ctx, from, size, func(in io.Reader) error {
		at := from
		for _, e := range files {
			if _, err := io.CopyN(io.Discard, in, r.start(e)-at); err != nil {
				return err
			}
			sum := sha256.New()
			content := io.TeeReader(io.LimitReader(in, e.Size), sum)
			if err := use(e, content); err != nil {
				return err
			}
			if hex.EncodeToString(sum.Sum(nil)) != e.Version {
				return notValid(fmt.Errorf("%.200q does not have the content that its index says", e.Path))
			}
			at = r.end(e)
		}
		return nil
	})
}
