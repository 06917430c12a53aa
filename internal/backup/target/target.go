// Package target stores named objects in an S3 bucket, on an SFTP server or in a folder. Begin with Open.
//
// It knows nothing of what the objects hold. Package offsite does.
package target

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/dustin/go-humanize"

	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// MaxObject is the size of the largest object that is read.
const MaxObject = 128 << 20

// maxListed is how many objects a listing may have. A store that never stops changing sends that many in 115 days.
const maxListed = 5_000_000

// PartialEnding ends the name of a file that is still being written, or whose writer was interrupted.
const PartialEnding = ".partial"

// Target is a place for objects. Names are separated by slashes, and relative to the target's URL.
//
// Each call returns when its context ends. A missing object is problem.NotFound, and a refusal is problem.Forbidden.
type Target interface {
	// Put stores an object under a name that was never used. The object appears whole, or not at all.
	Put(ctx context.Context, name string, data []byte) error
	Get(ctx context.Context, name string) ([]byte, error)
	// List returns, in any order, the objects below dir whose names sort after after. Both may be "".
	// More than maxListed are problem.TooLarge.
	List(ctx context.Context, dir, after string) ([]Object, error)
	// Remove succeeds if the object is gone already.
	Remove(ctx context.Context, name string) error
	Close()
}

// Object is one entry of a listing.
type Object struct {
	Name string
	Size int64
	// Stored is by the target's own clock.
	Stored time.Time
}

// listing collects objects, up to a limit.
type listing struct {
	objects []Object
	limit   int
}

func (l *listing) add(o Object) error {
	if len(l.objects) == l.limit {
		return problem.New(problem.TooLarge, "the target has more than the limit of %s objects", humanize.Comma(int64(l.limit))).
			Hint("with the target's own tools, move away what is not tfstate's, old copies, or the oldest objects in changes/")
	}
	l.objects = append(l.objects, o)
	return nil
}

// maxDepth is how many folders deep a listing goes in a file system. No object lies deeper.
const maxDepth = 2

// Open checks the target's settings and files. It makes no request.
func Open(cfg config.OffsiteTarget) (Target, error) { return open(cfg, maxListed) }

func open(cfg config.OffsiteTarget, listLimit int) (opened Target, err error) {
	switch cfg.URL.Scheme {
	case config.SchemeS3:
		opened, err = openS3(cfg, listLimit)
	case config.SchemeSFTP:
		opened, err = openSFTP(cfg, listLimit)
	default:
		opened = openFolder(cfg.URL.Path, listLimit)
	}
	if err != nil {
		return nil, problem.New(problem.Invalid, "off-site target %s: %w", cfg.URL, err)
	}
	return opened, nil
}

var errObjectTooLarge = problem.New(problem.Damaged, "it is larger than %s", problem.Size(MaxObject))

// readObject reads nothing if the announced size is too large. That size may be unknown, or wrong.
func readObject(in io.Reader, announced int64) ([]byte, error) {
	if announced > MaxObject {
		return nil, errObjectTooLarge
	}
	data, err := io.ReadAll(io.LimitReader(in, MaxObject+1))
	if len(data) > MaxObject {
		return nil, errObjectTooLarge
	}
	return data, err
}

// fileFailure gives a kind to an error of a file system, be it local or behind SFTP.
func fileFailure(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return problem.New(problem.NotFound, "%w", err)
	case errors.Is(err, fs.ErrPermission):
		return problem.New(problem.Forbidden, "%w", err)
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}
