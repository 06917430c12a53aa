package source

import (
	"archive/tar"
	"cmp"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"tfstate/internal/problem"
	"tfstate/internal/terraform/tree"
)

// archiveFolder names the copy of an archive, and the one folder in it.
const archiveFolder = "upload"

// Archive is the tar.gz that terraform or tofu uploads for a remote run. It is read like a commit.
// Nothing is ever unpacked under the names that it has: its content goes into one temporary file.
type Archive struct {
	*Commit
	content *os.File
}

// OpenArchive reads an archive to its end. It needs room for the content in the folder temp, until Close is called.
// An error of the reader is returned as it is, so that the caller can repeat a download that has broken off.
func OpenArchive(ctx context.Context, compressed io.Reader, temp string) (*Archive, error) {
	content, err := os.CreateTemp(temp, "upload")
	if err != nil {
		return nil, cannotUnpack(err)
	}
	_ = os.Remove(content.Name()) // The file then goes when it is closed, however this process ends.
	download := &watchedReader{reader: compressed}
	files, err := readArchive(download, content, tree.PackLimit)
	if err != nil {
		_ = content.Close()
		return nil, cmp.Or(download.failure, err)
	}
	describe := func(name string) string { return "the folder " + name + " of the upload" }
	return &Archive{Commit: newCommit(ctx, listedCommit{Tree: files}, archiveFolder, archiveFolder, describe), content: content}, nil
}

// watchedReader notes a failure of its reader. Packages gzip and tar report that just as they do an archive that is cut short.
type watchedReader struct {
	reader  io.Reader
	failure error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.failure = err
	}
	return n, err
}

// Close frees the temporary file.
func (a *Archive) Close() { _ = a.content.Close() }

// Root reads the root module, which is in the folder dir.
func (a *Archive) Root(dir string) (*Snapshot, error) {
	snapshot, err := a.Module(dir, nil)
	if err != nil {
		return nil, err
	}
	// The client has chosen the workspace's state. It would not use a file beside the module either.
	snapshot.LocalState = nil
	snapshot.StrayStates = nil
	return snapshot, nil
}

// CalledModules returns what the user's init has put in the root module's .terraform/modules, with its paths from .terraform on.
func (a *Archive) CalledModules(dir string) *tree.Tree {
	dataDir := path.Join(dir, ".terraform")
	return a.files.tree.Filter(func(e tree.Entry) bool { return tree.Within(e.Path, path.Join(dataDir, "modules")) }).Moved(dataDir, ".")
}

// archiveReader lists the entries of a tar file, and appends the content of each to one file.
type archiveReader struct {
	content *os.File
	limit   tree.Limit
	entries map[string]tree.Entry
	offsets map[string]int64
	// headers and size count all that has been read, also what a later entry has replaced.
	headers int
	size    int64
}

func readArchive(compressed io.Reader, content *os.File, limit tree.Limit) (*tree.Tree, error) {
	unzipped, err := gzip.NewReader(compressed)
	if err != nil {
		return nil, notAnArchive(err)
	}
	r := &archiveReader{content: content, limit: limit, entries: map[string]tree.Entry{}, offsets: map[string]int64{}}
	archive := tar.NewReader(unzipped)
	for {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return tree.New(slices.Collect(maps.Values(r.entries)), r.read), nil
		}
		if err != nil {
			return nil, notAnArchive(err)
		}
		if err := r.add(header, archive); err != nil {
			return nil, err
		}
	}
}

func notAnArchive(err error) error {
	return problem.New(problem.Invalid, "the upload cannot be read as a tar.gz: %w", err)
}

func cannotUnpack(err error) error {
	return problem.New(problem.Internal, "the upload cannot be unpacked on the worker's disk: %w", err)
}

func (r *archiveReader) add(header *tar.Header, content io.Reader) error {
	r.headers++
	if r.limit.Exceeded(max(r.headers, len(r.entries)), r.size+min(header.Size, r.limit.Bytes+1)) {
		return problem.New(problem.TooLarge, "the upload passes the limit of %s and %d files, at %.200q", problem.Size(r.limit.Bytes), r.limit.Entries, header.Name).
			Hint("list what the run does not need in .terraformignore")
	}
	e := tree.Entry{Path: path.Clean(header.Name), Mode: header.FileInfo().Mode() & (fs.ModeType | fs.ModePerm)}
	switch {
	case e.Path == "." || header.Typeflag == tar.TypeXGlobalHeader:
		return nil
	case !filepath.IsLocal(e.Path) || len(e.Path) > MaxPath:
		return problem.New(problem.Invalid, "the upload has the path %.200q, which leads out of its folder or has more than %d bytes", header.Name, MaxPath)
	case header.Typeflag == tar.TypeDir:
		e.Mode |= 0o700
	case header.Typeflag == tar.TypeSymlink && len(header.Linkname) <= MaxPath:
		e.Mode = fs.ModeSymlink
		e.Version = header.Linkname
	case header.Typeflag == tar.TypeReg && e.Mode.IsRegular():
		sum := sha256.New()
		size, err := io.Copy(io.MultiWriter(r.content, sum), content)
		if _, ofDisk := errors.AsType[*fs.PathError](err); ofDisk {
			return cannotUnpack(err)
		}
		if err != nil {
			return notAnArchive(err)
		}
		e.Size = size
		e.Version = hex.EncodeToString(sum.Sum(nil))
		r.offsets[e.Path] = r.size
		r.size += size
	default:
		return problem.New(problem.Invalid, "%.200q in the upload is not a file, a folder or a symbolic link", header.Name)
	}
	r.entries[e.Path] = e
	r.addFoldersAbove(e.Path)
	return nil
}

// addFoldersAbove is needed since an archive need not list them.
func (r *archiveReader) addFoldersAbove(name string) {
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if _, listed := r.entries[dir]; !listed {
			r.entries[dir] = tree.Entry{Path: dir, Mode: fs.ModeDir | 0o755}
		}
	}
}

func (r *archiveReader) read(_ context.Context, files []tree.Entry, use func(tree.Entry, io.Reader) error) error {
	for _, e := range files {
		if err := use(e, io.NewSectionReader(r.content, r.offsets[e.Path], e.Size)); err != nil {
			return err
		}
	}
	return nil
}
