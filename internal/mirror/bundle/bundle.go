// Package bundle is the file that carries archives across an air gap.
//
// It is a zip file without compression. Each archive is at NAME/FILE, and manifest.json lists them with their hashes.
// So once it is unzipped, it is also a folder that the engines take as a filesystem mirror.
package bundle

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
)

const (
	manifestName = "manifest.json"
	format       = 1
	maxManifest  = 16 << 20
	// maxValues is enough for twice the archives that a mirror can hold.
	maxValues = 200_000
)

type manifest struct {
	Format   int      `json:"tfstate_mirror_format"`
	Archives []listed `json:"archives"`
}

// listed is the stored form of an api.Archive.
type listed struct {
	Name     string `json:"name"`
	Version  string `json:"version"`
	Platform string `json:"platform"`
	Size     int64  `json:"size"`
	SHA256   string `json:"sha256"`
	Checked  string `json:"checked"`
}

func pathOf(id api.ArchiveID) string { return id.Name + "/" + id.FileName() }

// Writer makes a bundle. The same archives, in the same order, give the same bytes.
type Writer struct {
	zipper   *zip.Writer
	manifest manifest
}

// NewWriter begins a bundle in w.
func NewWriter(w io.Writer) *Writer {
	return &Writer{zipper: zip.NewWriter(w), manifest: manifest{Format: format}}
}

func (w *Writer) create(name string) (io.Writer, error) {
	earliestInZip := time.Date(1980, time.January, 1, 0, 0, 0, 0, time.UTC)
	return w.zipper.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store, Modified: earliestInZip})
}

// Add copies an archive into the bundle.
func (w *Writer) Add(file archive.File) error {
	content, err := os.Open(file.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	entry, err := w.create(pathOf(file.ArchiveID))
	if err != nil {
		return err
	}
	w.manifest.Archives = append(w.manifest.Archives, listed{
		Name: file.Name, Version: file.Version, Platform: file.Platform, Size: file.Size, SHA256: file.SHA256, Checked: file.Checked,
	})
	_, err = io.Copy(entry, archive.Verifying(content, file.SHA256, file.Size))
	return err
}

// Close completes the bundle.
func (w *Writer) Close() error {
	entry, err := w.create(manifestName)
	if err != nil {
		return err
	}
	encoder := json.NewEncoder(entry)
	encoder.SetIndent("", "  ")
	return errors.Join(encoder.Encode(w.manifest), w.zipper.Close())
}

// Entry is an archive in a bundle.
type Entry struct {
	api.Archive
	Content *io.SectionReader
}

// Read returns the archives of a bundle, once it has verified all of them. Its errors call the bundle by this name.
func Read(name string, file io.ReaderAt, size int64) ([]Entry, error) {
	const hint = "copy it again, or make a new one with `tfstate mirror export`"
	zipped, err := archive.OpenZip(file, size)
	if errors.Is(err, archive.ErrTooManyFiles) {
		return nil, fmt.Errorf("%s is refused: %w", name, err)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "%s is cut short, or is not a file that `tfstate mirror export` has made", name).Hint(hint)
	}
	found, err := readManifest(zipped)
	if problem.KindOf(err) == problem.TooLarge {
		return nil, fmt.Errorf("%s is refused: %w", name, err)
	}
	if err != nil || found.Format == 0 {
		return nil, problem.New(problem.Invalid, "%s has no sound %s, so it is damaged or cut short, or is not from `tfstate mirror export`", name, manifestName).
			Hint(hint)
	}
	if found.Format != format {
		return nil, problem.New(problem.Invalid, "%s has format %d, and this release reads format %d", name, found.Format, format).
			Hint("import it with the release of tfstate that has made it")
	}
	packed := map[string]*zip.File{}
	for _, entry := range zipped.File {
		packed[entry.Name] = entry
	}
	var entries []Entry
	for _, one := range found.Archives {
		entry, err := one.verify(file, packed)
		if err != nil {
			return nil, problem.New(problem.Invalid, "%s is damaged at %.200s %.80s: %w", name, one.Name, one.Version, err).Hint(hint)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func readManifest(zipped *zip.Reader) (manifest, error) {
	var found manifest
	file, err := zipped.Open(manifestName)
	if err != nil {
		return found, err
	}
	defer func() { _ = file.Close() }()
	text, err := io.ReadAll(io.LimitReader(file, maxManifest+1)) // Only reading to the end checks the CRC.
	if err != nil {
		return found, err
	}
	if len(text) > maxManifest {
		return found, problem.New(problem.TooLarge, "its %s is larger than the limit of %s", manifestName, problem.Size(maxManifest))
	}
	if err := jsonlimit.Check("its "+manifestName, text, maxValues); err != nil {
		return found, err
	}
	err = json.Unmarshal(text, &found)
	return found, err
}

// verify takes the archive out of packed, so that a manifest cannot have one read again and again.
func (l listed) verify(file io.ReaderAt, packed map[string]*zip.File) (Entry, error) {
	id := api.ArchiveID{Name: l.Name, Version: l.Version, Platform: l.Platform}
	if err := id.Validate(); err != nil {
		return Entry{}, err
	}
	stored := packed[pathOf(id)]
	delete(packed, pathOf(id))
	switch {
	case stored == nil:
		return Entry{}, errors.New("its archive is missing")
	case stored.Method != zip.Store:
		return Entry{}, errors.New("another program has compressed its archive")
	case l.Size < 0 || l.Size > api.MaxArchive:
		return Entry{}, archive.TooLarge(id)
	}
	offset, err := stored.DataOffset()
	if err != nil {
		return Entry{}, err
	}
	if _, err := io.Copy(io.Discard, archive.Verifying(io.NewSectionReader(file, offset, l.Size), l.SHA256, l.Size)); err != nil {
		return Entry{}, err
	}
	described := api.Archive{ArchiveID: id, Size: l.Size, SHA256: l.SHA256, Checked: l.Checked}
	return Entry{Archive: described, Content: io.NewSectionReader(file, offset, l.Size)}, nil
}
