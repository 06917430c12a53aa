package tree

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// Stat describes what is at a path under root. It reports false for a socket, a FIFO or a device.
// A file's version is made of its size and its time, which is all that a build tool goes by too.
func Stat(root, name string) (e Entry, usable bool, err error) {
	full := filepath.Join(root, name)
	info, err := os.Lstat(full)
	if err != nil {
		return Entry{}, false, err
	}
	e = Entry{Path: name, Mode: info.Mode() & (fs.ModeType | fs.ModePerm)}
	switch info.Mode().Type() {
	case 0:
		e.Size = info.Size()
		e.Version = versionOf(info)
	case fs.ModeDir:
	case fs.ModeSymlink:
		e.Mode = fs.ModeSymlink
		e.Version, err = os.Readlink(full)
	default:
		return Entry{}, false, nil
	}
	return e, err == nil, err
}

// versionOf has the time of the last change of any kind. A program can set the time of modification, but not that.
func versionOf(info fs.FileInfo) string {
	version := strconv.AppendInt(nil, info.Size(), 36)
	version = strconv.AppendInt(append(version, '-'), info.ModTime().UnixNano(), 36)
	return string(strconv.AppendInt(append(version, '-'), changeTime(info).UnixNano(), 36))
}

// Walk calls visit for all that is under a folder of root, without following links. Visit returns whether to go
// into a folder. What cannot be listed or has just been removed is left out, as it would be for an engine.
func Walk(ctx context.Context, root, dir string, visit func(Entry) (descend bool, err error)) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	children, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil && !isOutOfReach(err) {
		return err
	}
	for _, child := range children {
		e, usable, err := Stat(root, path.Join(dir, child.Name()))
		if err != nil && !isOutOfReach(err) {
			return err
		}
		if !usable {
			continue
		}
		descend, err := visit(e)
		if err == nil && descend && e.Mode.IsDir() {
			err = Walk(ctx, root, e.Path, visit)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WrittenSince returns what has been made or changed under root since a time. It does not look at the paths that skip names.
func WrittenSince(ctx context.Context, root string, since time.Time, skip func(path string) bool) (*Tree, error) {
	var written []Entry
	err := Walk(ctx, root, ".", func(e Entry) (bool, error) {
		if skip(e.Path) {
			return false, nil
		}
		info, err := os.Lstat(filepath.Join(root, e.Path))
		if err == nil && !changeTime(info).Before(since) {
			written = append(written, e)
		}
		return true, nil
	})
	return New(written, ReadFrom(root)), err
}

func isOutOfReach(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission)
}

// ReadFrom returns the Reader of the files under root. It skips those that this user may not read.
func ReadFrom(root string) Reader {
	return func(ctx context.Context, files []Entry, use func(Entry, io.Reader) error) error {
		for _, e := range files {
			if err := context.Cause(ctx); err != nil {
				return err
			}
			if err := readOne(root, e, use); err != nil {
				return err
			}
		}
		return nil
	}
}

func readOne(root string, e Entry, use func(Entry, io.Reader) error) error {
	// The file may have become a FIFO since it was listed, and opening that would block.
	file, err := os.OpenFile(filepath.Join(root, e.Path), os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if isOutOfReach(err) {
		return nil
	}
	if err != nil {
		return err
	}
	defer file.Close()
	return use(e, file)
}

// LinksBeside returns a link for each thing in a folder of root that the tree lacks, unless skip says otherwise.
func LinksBeside(t *Tree, root, dir string, skip func(path string) bool) (links []Entry) {
	children, _ := os.ReadDir(filepath.Join(root, dir)) // an engine could not list it either
	for _, child := range children {
		name := path.Join(dir, child.Name())
		_, has := t.Find(name)
		if !has && len(t.Under(name)) == 0 && !skip(name) {
			links = append(links, Entry{Path: name, Mode: fs.ModeSymlink, Version: filepath.Join(root, name), Outside: true})
		}
	}
	return links
}
