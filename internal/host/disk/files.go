// Package disk writes files durably, and measures free space. Begin with WriteFile.
package disk

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"tfstate/internal/host/textfile"
)

// WriteFile replaces a file atomically. The change is on disk when it returns.
// A new file gets the mode, whatever the umask. A file that is replaced keeps the mode that it had.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	dir := filepath.Dir(path)
	err := renameio.WriteFile(path, data, mode, renameio.WithTempDir(dir), renameio.WithStaticPermissions(mode))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return Sync(dir)
}

// Replace is WriteFile for a file that exists, and must keep its owner too. If that cannot be, the file stays as it was.
func Replace(path string, data []byte) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	next, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithStaticPermissions(info.Mode().Perm()))
	if err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	defer func() { _ = next.Cleanup() }()
	owner := info.Sys().(*syscall.Stat_t)
	if err := next.Chown(int(owner.Uid), int(owner.Gid)); err != nil {
		return fmt.Errorf("keep the owner of %s: %w", path, err)
	}
	if _, err := next.Write(data); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	if err := next.CloseAtomicallyReplace(); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	return Sync(dir)
}

// IsLinkToFolder reports whether an entry that a walk has met leads to a folder, which the walk will not enter.
func IsLinkToFolder(path string, entry fs.DirEntry) bool {
	if entry.Type()&fs.ModeSymlink == 0 {
		return false
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// WriteSecret is WriteFile for a file that only its owner may read, whatever its mode was.
// If the path is a link, as into a folder of dotfiles, it replaces the file and keeps the link.
func WriteSecret(path string, data []byte) error {
	const ownerOnly = 0o600
	target, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) {
		return WriteFile(path, data, ownerOnly)
	}
	if err != nil {
		return err
	}
	if err := os.Chmod(target, ownerOnly); err != nil {
		return err
	}
	return WriteFile(target, data, ownerOnly)
}

// Sync makes the changes to a directory's entries durable.
func Sync(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	err = f.Sync()
	return errors.Join(err, f.Close())
}

// WriteJSON stores value as WriteFile does.
func WriteJSON[T any](path string, value T) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err != nil {
		return err
	}
	return WriteFile(path, append(text, '\n'), 0o600)
}

// ReadJSON loads what WriteJSON stored. A missing file gives fs.ErrNotExist.
func ReadJSON[T any](path string) (T, error) {
	var value T
	text, err := textfile.Read("file", path)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(text, &value); err != nil {
		return value, fmt.Errorf("%s is damaged: %w", path, err)
	}
	return value, nil
}

// NearestExisting returns path, or the nearest folder above it that is there.
func NearestExisting(path string) string {
	for path != filepath.Dir(path) {
		if _, err := os.Stat(path); err == nil {
			break
		}
		path = filepath.Dir(path)
	}
	return path
}
