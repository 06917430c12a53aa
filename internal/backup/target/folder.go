package target

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
)

// maxBlocked is how many calls may wait for a folder. A dead NFS server blocks each of them for good.
const maxBlocked = 8

type folder struct {
	root      string
	slots     chan struct{}
	listLimit int
}

func openFolder(root string, listLimit int) *folder {
	return &folder{root: root, slots: make(chan struct{}, maxBlocked), listLimit: listLimit}
}

func (f *folder) path(name string) string { return filepath.Join(f.root, filepath.FromSlash(name)) }

// inFolder runs call, but stops waiting for it when ctx ends.
func inFolder[T any](ctx context.Context, f *folder, call func() (T, error)) (T, error) {
	type outcome struct {
		value T
		err   error
	}
	var none T
	select {
	case f.slots <- struct{}{}:
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
	done := make(chan outcome, 1)
	go func() {
		defer func() { <-f.slots }()
		// The folder is never created. If its disk is not mounted, the copy must not go to the one underneath.
		if _, err := os.Stat(f.root); err != nil {
			done <- outcome{err: problem.New(problem.Unavailable, "%w", err).Hint("mount or create that folder")}
			return
		}
		value, err := call()
		done <- outcome{value, fileFailure(err)}
	}()
	select {
	case result := <-done:
		return result.value, result.err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (f *folder) Put(ctx context.Context, name string, data []byte) error {
	_, err := inFolder(ctx, f, func() (struct{}, error) { return struct{}{}, f.write(f.path(name), data) })
	return err
}

func (f *folder) write(path string, data []byte) error {
	dir := filepath.Dir(path)
	if err := makeDir(dir); err != nil {
		return err
	}
	partial := path + PartialEnding
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		_ = os.Remove(partial)
		return err
	}
	if err := os.Rename(partial, path); err != nil {
		return err
	}
	return disk.Sync(dir)
}

// makeDir is os.MkdirAll, but the new folders outlast a power cut.
func makeDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return disk.Sync(filepath.Dir(dir))
}

func (f *folder) Get(ctx context.Context, name string) ([]byte, error) {
	return inFolder(ctx, f, func() ([]byte, error) {
		file, err := os.Open(f.path(name))
		if err != nil {
			return nil, err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		return readObject(file, info.Size())
	})
}

func (f *folder) List(ctx context.Context, dir, after string) ([]Object, error) {
	return inFolder(ctx, f, func() ([]Object, error) {
		found := listing{limit: f.listLimit}
		if err := walk(f.eachEntry, dir, after, &found); err != nil {
			return nil, err
		}
		return found.objects, nil
	})
}

// eachEntry reads a folder in batches, so that one with too many files is never in memory as a whole.
// Readdir leaves out the files that are renamed or removed meanwhile.
func (f *folder) eachEntry(dir string, visit func(fs.FileInfo) error) error {
	const batchSize = 1000
	file, err := os.OpenFile(f.path(dir), os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	for {
		batch, err := file.Readdir(batchSize)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		if err := visitAll(batch, visit); err != nil {
			return err
		}
	}
}

func (f *folder) Remove(ctx context.Context, name string) error {
	_, err := inFolder(ctx, f, func() (struct{}, error) { return struct{}{}, unlessMissing(os.Remove(f.path(name))) })
	return err
}

func (f *folder) Close() {}
