// Package files keeps the mirror's archives on a member's disk, and moves them between members.
// A file is named by its SHA-256. The package knows nothing of what the files are.
//
// Begin with Dir. peers.go has both ends of the calls between members.
package files

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"tfstate/internal/host/disk"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
)

const (
	partialFolder = "partial"
	// keepUnlisted is how long a new file may wait for its entry in the index.
	keepUnlisted = time.Hour
	// scrubEvery is how long a file counts as sound after it has been read whole.
	scrubEvery = 24 * time.Hour
	// roomStep is how many bytes are written between two looks at the free space.
	roomStep = 4 << 20
)

// ErrMissing is the cause when there is no sound copy of a file.
var ErrMissing = errors.New("it has no sound copy")

// Config is what a Dir is made of.
type Config struct {
	Path string
	// Reserve is the free space that no new file may reach into.
	Reserve int64
	// Free measures the disk.
	Free func() (int64, error)
	Log  *slog.Logger
}

// Dir is the folder of one member.
type Dir struct {
	Config
	verifying singleflight.Group
	damaged   atomic.Int64
	lost      chan struct{}

	mu sync.Mutex
	// verified says how each file looked when it was last read whole.
	verified map[string]verification
	// received has the time of each file that has arrived, and has not been seen in the index since.
	received map[string]time.Time
}

type verification struct {
	size         int64
	modified, at time.Time
}

// New returns the folder, without the transfers that an earlier process has left unfinished. It is made when it is first needed.
func New(cfg Config) *Dir {
	d := &Dir{Config: cfg, lost: make(chan struct{}, 1), verified: map[string]verification{}, received: map[string]time.Time{}}
	_ = os.RemoveAll(filepath.Join(cfg.Path, partialFolder))
	for _, info := range d.list() {
		d.received[info.Name()] = info.ModTime()
	}
	return d
}

// PathOf returns where the file with this SHA-256 is.
func (d *Dir) PathOf(sum string) string { return filepath.Join(d.Path, sum) }

func (d *Dir) list() []fs.FileInfo {
	entries, _ := os.ReadDir(d.Path) // There may be no such folder.
	var files []fs.FileInfo
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && archive.IsSum(entry.Name()) {
			files = append(files, info)
		}
	}
	return files
}

// Has reports whether the file is there. It does not read it.
func (d *Dir) Has(sum string) bool {
	_, err := os.Stat(d.PathOf(sum))
	return err == nil
}

// Damaged counts the files that have been found damaged.
func (d *Dir) Damaged() int64 { return d.damaged.Load() }

// Lost delivers after a file has been removed for damage or for space.
func (d *Dir) Lost() <-chan struct{} { return d.lost }

// CheckRoom fails if this many more bytes would reach into the reserve.
func (d *Dir) CheckRoom(size int64) error {
	free, err := d.Free()
	if err != nil {
		return err
	}
	if free-size >= d.Reserve {
		return nil
	}
	return problem.New(problem.NoSpace, "the disk has %s free, and the mirror must leave %s for the states",
		problem.Size(free), problem.Size(d.Reserve)).
		Hint("free some space there, or lower cluster.quota; the mirror leaves that much, and cluster.min_free_disk")
}

// Receive stores body, if that has this SHA-256. Check, if set, may refuse the file before it takes its place.
func (d *Dir) Receive(sum string, body io.Reader, check func(path string, size int64) error) error {
	folder := filepath.Join(d.Path, partialFolder)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return err
	}
	partial, err := os.CreateTemp(folder, "")
	if err != nil {
		return err
	}
	defer func() { _ = os.Remove(partial.Name()) }()
	defer partial.Close()

	got, size, err := archive.Sum(io.TeeReader(body, &roomWriter{dir: d, file: partial}))
	if err != nil {
		return err
	}
	if got != sum {
		return archive.ErrMismatch
	}
	if check != nil {
		if err := check(partial.Name(), size); err != nil {
			return err
		}
	}
	if err := partial.Sync(); err != nil {
		return err
	}
	return d.install(partial, sum)
}

func (d *Dir) install(partial *os.File, sum string) error {
	info, err := partial.Stat()
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := os.Rename(partial.Name(), d.PathOf(sum)); err != nil {
		return err
	}
	d.received[sum] = time.Now()
	d.verified[sum] = verification{size: info.Size(), modified: info.ModTime(), at: time.Now()}
	return errors.Join(disk.Sync(d.Path), disk.Sync(filepath.Dir(d.Path)))
}

// roomWriter stops at the reserve. The size of a transfer may be unknown, and other transfers use the same disk.
type roomWriter struct {
	dir  *Dir
	file *os.File
	// allowed is how much may be written before the next look.
	allowed int
}

func (w *roomWriter) Write(p []byte) (int, error) {
	if len(p) > w.allowed {
		w.allowed = max(len(p), roomStep)
		if err := w.dir.CheckRoom(int64(w.allowed)); err != nil {
			return 0, err
		}
	}
	w.allowed -= len(p)
	return w.file.Write(p)
}

// Verify fails with ErrMissing unless the file is there and sound. It removes a damaged one.
// It reads the file only if that has changed, or has not been read for a day.
func (d *Dir) Verify(sum string) error {
	_, err, _ := d.verifying.Do(sum, func() (any, error) { return nil, d.verify(sum) })
	return err
}

func (d *Dir) verify(sum string) error {
	file, err := os.Open(d.PathOf(sum))
	if errors.Is(err, fs.ErrNotExist) {
		return ErrMissing
	}
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	d.mu.Lock()
	last := d.verified[sum]
	d.mu.Unlock()
	if last.size == info.Size() && last.modified.Equal(info.ModTime()) && time.Since(last.at) < scrubEvery {
		return nil
	}
	got, _, err := archive.Sum(file)
	if err != nil || got != sum {
		d.removeDamaged(sum, info)
		return ErrMissing
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.verified[sum] = verification{size: info.Size(), modified: info.ModTime(), at: time.Now()}
	return nil
}

// removeDamaged leaves the file alone if a sound one has taken its place since it was opened.
func (d *Dir) removeDamaged(sum string, opened fs.FileInfo) {
	d.mu.Lock()
	defer d.mu.Unlock()
	current, err := os.Stat(d.PathOf(sum))
	if err != nil || !os.SameFile(current, opened) {
		return
	}
	d.Log.Warn("removed a damaged archive of the mirror", "file", d.PathOf(sum))
	d.damaged.Add(1)
	d.lose(sum)
}

// lose removes a file that may still be wanted. It needs d.mu.
func (d *Dir) lose(sum string) {
	d.remove(sum)
	select {
	case d.lost <- struct{}{}:
	default:
	}
}

// remove needs d.mu.
func (d *Dir) remove(sum string) {
	_ = os.RemoveAll(d.PathOf(sum)) // If this fails, the next sweep tries again.
	delete(d.verified, sum)
	delete(d.received, sum)
}

// Open returns a file and its size. It is verified again as it is read, since a disk may rot under an unchanged file.
func (d *Dir) Open(sum string) (io.ReadCloser, int64, error) {
	if err := d.Verify(sum); err != nil {
		return nil, 0, err
	}
	file, err := os.Open(d.PathOf(sum))
	if err != nil {
		return nil, 0, ErrMissing
	}
	info, err := file.Stat()
	if err != nil {
		return nil, 0, errors.Join(err, file.Close())
	}
	content := failureReader{source: archive.Verifying(file, sum, info.Size()), failed: func() { d.removeDamaged(sum, info) }}
	return archive.ReadCloser{Reader: content, CloseFunc: file.Close}, info.Size(), nil
}

type failureReader struct {
	source io.Reader
	failed func()
}

func (r failureReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, fs.ErrClosed) {
		r.failed()
	}
	return n, err
}

// Sweep removes the files that the index does not list. That was read no earlier than readAt.
// A file arrives before its entry does, so a new one stays for a while.
func (d *Dir) Sweep(listed map[string]bool, readAt time.Time) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, info := range d.list() {
		sum := info.Name()
		received := d.received[sum]
		switch {
		case listed[sum] && received.Before(readAt):
			delete(d.received, sum)
		case !listed[sum] && time.Since(received) > keepUnlisted:
			d.remove(sum)
		}
	}
}

// GiveWay removes files, the largest first, for as long as the disk has less than this much free.
func (d *Dir) GiveWay(needed int64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	free, err := d.Free()
	if err != nil || free >= needed {
		return
	}
	largestFirst := func(a, b fs.FileInfo) int { return cmp.Compare(b.Size(), a.Size()) }
	for _, info := range slices.SortedFunc(slices.Values(d.list()), largestFirst) {
		if free >= needed {
			break
		}
		d.Log.Warn("removed an archive of the mirror, since the states need the space", "file", d.PathOf(info.Name()),
			"hint", "free some space on this disk; the member then fetches it again")
		d.lose(info.Name())
		free += info.Size()
	}
}
