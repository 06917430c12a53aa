// Package release fetches signed releases. It is the one downloader, for a run that installs an engine and for the cluster's mirror.
//
// Begin with [Site], which knows where an engine's releases are. web.go makes the requests, and signature.go checks what vouches
// for an archive. Package origin uses those two for providers as well.
package release

import (
	"archive/zip"
	"context"
	"errors"
	"io"
	"net/url"
	"os"
	"path/filepath"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// Download is an archive that is on offer, with the checksum that it must have.
type Download struct {
	api.ArchiveID
	SHA256 string
	// Checked says what vouches for that checksum.
	Checked string
	// URL may hold a password.
	URL *url.URL
}

// Open begins a download. The caller must compare what it reads with the download's SHA256.
func (w Web) Open(ctx context.Context, download Download) (io.ReadCloser, error) {
	resp, err := w.get(ctx, download.URL, "")
	if err != nil {
		return nil, err
	}
	if resp.ContentLength > api.MaxArchive {
		_ = resp.Body.Close()
		return nil, problem.New(problem.TooLarge, "%s sends more than %s for %s", download.URL.Host, problem.Size(api.MaxArchive), download.ArchiveID)
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(resp.Body, api.MaxArchive), resp.Body}, nil
}

// Mismatch is the error for a download that does not have its checksum.
func (d Download) Mismatch() error {
	return problem.New(problem.Conflict, "the archive of %s from %s does not match its checksum", d.ArchiveID, d.URL.Host).
		Hint("try again; if it fails again, the archive is damaged there, or was altered")
}

// Unpack puts the program of an engine's archive into the folder dir. The archive must have been verified.
func Unpack(archive, engine, dir string) error {
	zipped, err := zip.OpenReader(archive)
	if err != nil {
		return problem.New(problem.Damaged, "the archive is not a zip file: %w", err)
	}
	defer func() { _ = zipped.Close() }()
	packed, err := zipped.Open(engine)
	if err != nil {
		return problem.New(problem.Damaged, "the archive has no program named %s", engine)
	}
	defer func() { _ = packed.Close() }()
	program, err := os.OpenFile(filepath.Join(dir, engine), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700) //nolint:gosec // it is a program
	if err != nil {
		return err
	}
	size, err := io.Copy(program, io.LimitReader(packed, api.MaxArchive+1))
	if size > api.MaxArchive {
		err = problem.New(problem.TooLarge, "the program in the archive is larger than %s", problem.Size(api.MaxArchive))
	}
	return errors.Join(err, program.Close())
}
