package target

import (
	"io/fs"
	"path"
	"strings"
)

// eachEntry calls visit for each entry of a folder, until that fails.
type eachEntry func(dir string, visit func(fs.FileInfo) error) error

// walk is Target.List for a file system.
func walk(each eachEntry, dir, after string, found *listing) error {
	return unlessMissing(each(dir, func(entry fs.FileInfo) error {
		name := path.Join(dir, entry.Name())
		switch {
		case entry.Mode().IsRegular() && name > after:
			return found.add(Object{Name: name, Size: entry.Size(), Stored: entry.ModTime()})
		case entry.IsDir() && strings.Count(name, "/") < maxDepth && !isSystemFolder(entry.Name()):
			return walk(each, name, after, found)
		}
		return nil
	}))
}

func visitAll(entries []fs.FileInfo, visit func(fs.FileInfo) error) error {
	for _, entry := range entries {
		if err := visit(entry); err != nil {
			return err
		}
	}
	return nil
}

// isSystemFolder recognises what file systems and NAS devices put into a share, such as .snapshot and #recycle.
// Those are often unreadable.
func isSystemFolder(name string) bool {
	return name == "lost+found" || strings.ContainsAny(name[:1], ".#@$")
}
