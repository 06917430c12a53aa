package install

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/hashicorp/go-version"

	"tfstate/internal/problem"
	"tfstate/internal/terraform/release"
)

const (
	connectTimeout = 8 * time.Second
	// impatientTimeout replaces connectTimeout where the cluster's mirror has engines, since such a site may well have no way out.
	impatientTimeout = 3 * time.Second

	mirrorSetting = release.MirrorSetting
)

var (
	errChecksum = problem.New(problem.Damaged, "the archive does not match its signed checksum").
			Hint("try again; if it fails again, the archive is damaged or was altered: use another source, with %s", mirrorSetting)
	errSignature = problem.New(problem.Damaged, "the signature of the checksums cannot be verified with the trusted key").
			Hint("if a mirror signs with a key of its own, name the public key's file with %s", release.KeySetting)
)

// CheckMirror returns an error unless mirror can be a Finder's Mirror, without contacting it.
func CheckMirror(mirror string) error {
	if mirror == "" {
		return nil
	}
	_, err := release.ParseMirror(mirror)
	return err
}

func (f Finder) installFromWeb(ctx context.Context, name string, want requirement, impatient bool) (Binary, error) {
	timeout := connectTimeout
	if impatient {
		timeout = impatientTimeout
	}
	transport := release.NewTransport(timeout)
	defer transport.CloseIdleConnections()
	site, err := release.NewSite(release.Web{Transport: transport}, name, f.Mirror, f.MirrorKey)
	if err != nil {
		return Binary{}, err
	}
	return f.installFrom(ctx, webSite{site}, name, want)
}

// webSite is the maker's site, or a mirror of that.
type webSite struct{ release.Site }

func (w webSite) list(ctx context.Context) (versions []*version.Version, err error) {
	ids, err := w.Versions(ctx)
	for _, id := range ids {
		v, parseErr := version.NewVersion(id.Version)
		if parseErr == nil && id.Platform == platform {
			versions = append(versions, v)
		}
	}
	return versions, explain(err)
}

func (w webSite) fetch(ctx context.Context, v *version.Version, dir string) error {
	download, err := w.Locate(ctx, v.Original(), platform)
	if err != nil {
		return explain(err)
	}
	archive := filepath.Join(dir, download.FileName())
	if err := w.save(ctx, download, archive); err != nil {
		return explain(err)
	}
	if err := release.Unpack(archive, download.Name, dir); err != nil {
		return explain(err)
	}
	return os.Remove(archive)
}

// save writes an archive to path, and fails unless it has its checksum.
func (w webSite) save(ctx context.Context, download release.Download, path string) error {
	body, err := w.Open(ctx, download)
	if err != nil {
		return err
	}
	defer body.Close()
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	hash := sha256.New()
	_, err = io.Copy(io.MultiWriter(file, hash), body)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	if hex.EncodeToString(hash.Sum(nil)) != download.SHA256 {
		return errChecksum
	}
	return nil
}

// explain gives a failure the kind and the hint that it has for a run. It leaves nil as it is.
func explain(err error) error {
	_, onDisk := errors.AsType[*os.PathError](err)
	switch {
	case errors.Is(err, release.ErrSignature):
		return errSignature
	case onDisk:
		return problem.New(problem.NoSpace, "cannot save it: %w", err).Hint("check that the disk of the work directory has room")
	case problem.KindOf(err) == problem.NotFound:
		return problem.New(problem.Unavailable, "%w", err)
	}
	return err
}
