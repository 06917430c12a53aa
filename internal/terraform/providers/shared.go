package providers

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/mod/sumdb/dirhash"
)

// slotPattern matches where a plugin cache keeps a package: HOST/NAMESPACE/TYPE/VERSION/OS_ARCH.
const slotPattern = "*/*/*/*/*"

// sharedCache holds the packages of one engine and one mirror. Mirrors share none, since each may serve other content
// under the same name. The time of a package's folder is that of its last use.
//
//	packages/SLOT/HASH-SIZE/   a package; HASH is its h1 hash in hexadecimal, and SIZE the sum of its files' sizes
//	partial/                   a package that is being added
//	publish.lock               held while one is
//	turns/                     the files of downloadLocks
type sharedCache struct{ root string }

func openShared(dir, engine, source string) (sharedCache, error) {
	origin := sha256.Sum256([]byte(source))
	root, err := filepath.Abs(filepath.Join(dir, fmt.Sprintf("%s-%x", engine, origin[:8])))
	return sharedCache{root: root}, err
}

func (s sharedCache) packagesDir() string { return filepath.Join(s.root, "packages") }

func (s sharedCache) partialDir() string { return filepath.Join(s.root, "partial") }

func (s sharedCache) downloadLocksDir() string { return filepath.Join(s.root, "turns") }

// linkInto makes a private plugin cache, of links to the packages that the lock file accepts.
func (s sharedCache) linkInto(private string, pins lockFile) error {
	if err := os.Mkdir(private, 0o700); err != nil {
		return err
	}
	for _, found := range glob(s.packagesDir(), slotPattern+"/*") {
		entry := filepath.Join(s.packagesDir(), found)
		slot := path.Dir(found)
		address := path.Dir(path.Dir(slot))
		hash, ok := hashInName(path.Base(found))
		if !ok || !pins.accepts(address, hash) || !intact(entry) {
			continue
		}
		// A slot has several packages if its source has replaced one. The first will do.
		err := link(entry, filepath.Join(private, slot))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// takeDownloads moves what a successful init has downloaded to the shared cache, and leaves links in its place.
func (s sharedCache) takeDownloads(ctx context.Context, private string) error {
	for _, slot := range glob(private, slotPattern) {
		download := filepath.Join(private, slot)
		info, err := os.Lstat(download)
		if err != nil || !info.IsDir() {
			continue // It is a link to the shared cache or to an unpacked mirror, or it is tofu's lock file.
		}
		name, err := entryName(download)
		if err != nil {
			return err
		}
		entry := filepath.Join(s.packagesDir(), slot, name)
		if err := s.publish(ctx, download, entry); err != nil {
			return err
		}
		if err := errors.Join(os.RemoveAll(download), link(entry, download)); err != nil {
			return err
		}
	}
	return nil
}

// publish makes a downloaded package appear at entry, whole or not at all, unless it is there already.
func (s sharedCache) publish(ctx context.Context, download, entry string) error {
	lock, err := waitForLock(ctx, filepath.Join(s.root, "publish.lock"))
	if err != nil {
		return err
	}
	defer func() { _ = lock.Unlock() }()
	if intact(entry) {
		return nil
	}
	partial := s.partialDir()
	if err := errors.Join(os.RemoveAll(entry), os.RemoveAll(partial), os.MkdirAll(filepath.Dir(entry), 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	err = os.Rename(download, partial)
	if errors.Is(err, syscall.EXDEV) { // The two caches are on different file systems.
		err = os.CopyFS(partial, os.DirFS(download))
	}
	if err != nil {
		return err
	}
	if err := eachFile(partial, freeze); err != nil {
		return err
	}
	return os.Rename(partial, entry)
}

// entryName returns the name that a package has in the shared cache.
func entryName(dir string) (string, error) {
	h1, err := dirhash.HashDir(dir, "", dirhash.Hash1)
	if err != nil {
		return "", err
	}
	sum, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(h1, "h1:"))
	if err != nil {
		return "", err
	}
	size, err := sizeOf(dir)
	return fmt.Sprintf("%x-%d", sum, size), err
}

// hashInName returns the hash that entryName has put in a name, in the form that a lock file uses.
func hashInName(name string) (h1 string, ok bool) {
	digits, _, _ := strings.Cut(name, "-")
	sum, err := hex.DecodeString(digits)
	return "h1:" + base64.StdEncoding.EncodeToString(sum), err == nil
}

// intact reports whether a package still has the size that is in its name.
// That notices files that were deleted or cut short, without reading them.
func intact(entry string) bool {
	size, err := sizeOf(entry)
	return err == nil && strings.HasSuffix(entry, fmt.Sprint("-", size))
}

func sizeOf(dir string) (size int64, err error) {
	err = eachFile(dir, func(_ string, info fs.FileInfo) error {
		size += info.Size()
		return nil
	})
	return size, err
}

// freeze makes a file read-only and durable.
func freeze(name string, info fs.FileInfo) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	return errors.Join(file.Chmod(info.Mode()&^0o222), file.Sync(), file.Close())
}
