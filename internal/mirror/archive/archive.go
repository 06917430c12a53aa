// Package archive checks the zip files of providers and engines, at rest and on their way.
package archive

import (
	"archive/zip"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/mod/sumdb/dirhash"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

// The limits of what an archive unpacks to.
const (
	maxFiles    = 10_000
	maxUnpacked = 8 << 30
)

// File is an archive on this machine's disk.
type File struct {
	api.Archive
	Path string
}

var sumPattern = lazyregexp.New(`^[0-9a-f]{64}$`)

// IsSum reports whether text is a SHA-256 in lower-case hexadecimal.
func IsSum(text string) bool { return sumPattern().MatchString(text) }

// Sum reads r to its end, and returns its SHA-256 and its size.
func Sum(r io.Reader) (sum string, size int64, err error) {
	hash := sha256.New()
	size, err = io.Copy(hash, r)
	return hex.EncodeToString(hash.Sum(nil)), size, err
}

// Describe reads the archive at path, and returns it with its size and its hashes.
func Describe(path string, id api.ArchiveID) (File, error) {
	file, err := os.Open(path)
	if err != nil {
		return File{}, err
	}
	defer file.Close()
	described := File{Archive: api.Archive{ArchiveID: id}, Path: path}
	described.SHA256, described.Size, err = Sum(io.LimitReader(file, api.MaxArchive+1))
	if err != nil {
		return File{}, err
	}
	if described.Size > api.MaxArchive {
		return File{}, TooLarge(id)
	}
	described.H1, err = Inspect(path, id)
	return described, err
}

// TooLarge is the error for an archive that is larger than api.MaxArchive.
func TooLarge(id api.ArchiveID) error {
	return problem.New(problem.TooLarge, "%s is larger than the limit of %s", id, problem.Size(api.MaxArchive))
}

// Inspect fails unless the file at path is a sound zip file with the program that id names. It returns its h1 hash.
func Inspect(path string, id api.ArchiveID) (h1 string, err error) {
	packed, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer packed.Close()
	info, err := packed.Stat()
	if err != nil {
		return "", err
	}
	zipped, err := OpenZip(packed, info.Size())
	if errors.Is(err, ErrTooManyFiles) {
		return "", fmt.Errorf("the archive of %s is refused: %w", id, err)
	}
	if err != nil {
		return "", problem.New(problem.Invalid, "%s is not a zip file: %w", id, err)
	}
	var unpacked uint64
	for _, file := range zipped.File {
		unpacked += min(file.UncompressedSize64, maxUnpacked+1)
	}
	if len(zipped.File) > maxFiles || unpacked > maxUnpacked {
		return "", problem.New(problem.TooLarge, "%s unpacks to more than %d files or %s", id, maxFiles, problem.Size(maxUnpacked))
	}
	isProgram := func(file *zip.File) bool {
		return strings.HasPrefix(file.Name, id.Program()) && !strings.Contains(file.Name, "/")
	}
	if !slices.ContainsFunc(zipped.File, isProgram) {
		return "", problem.New(problem.Invalid, "the archive of %s has no program named %s", id, id.Program())
	}
	h1, err = dirhash.HashZip(path, dirhash.Hash1)
	if err != nil {
		return "", problem.New(problem.Invalid, "the archive of %s cannot be unpacked: %w", id, err)
	}
	return h1, nil
}

// Pack writes the files under dir as a zip file. The same files give the same bytes.
func Pack(w io.Writer, dir string) error {
	names, err := dirhash.DirFiles(dir+string(os.PathSeparator), "")
	if err != nil {
		return err
	}
	zipper := zip.NewWriter(w)
	for _, name := range slices.Sorted(slices.Values(names)) {
		if err := packFile(zipper, os.DirFS(dir), name); err != nil {
			return err
		}
	}
	return zipper.Close()
}

func packFile(zipper *zip.Writer, dir fs.FS, name string) error {
	file, err := dir.Open(name)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header := &zip.FileHeader{Name: name, Method: zip.Deflate}
	header.SetMode(0o644)
	if info.Mode()&0o100 != 0 {
		header.SetMode(0o755)
	}
	entry, err := zipper.CreateHeader(header)
	if err != nil {
		return err
	}
	_, err = io.Copy(entry, file)
	return err
}
