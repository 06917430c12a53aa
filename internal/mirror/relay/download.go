package relay

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/release"
)

// download writes an archive of the mirror into file. If a member dies meanwhile, it starts over with another.
func download(ctx context.Context, cluster *client.Client, id api.ArchiveID, file *os.File) error {
	return client.Stream(ctx, cluster, api.PullArchive, id, func(resp *http.Response) error {
		if err := file.Truncate(0); err != nil {
			return cannotSave(id, err)
		}
		sum, _, err := archive.Sum(io.TeeReader(io.LimitReader(resp.Body, api.MaxArchive), io.NewOffsetWriter(file, 0)))
		if _, onDisk := errors.AsType[*os.PathError](err); onDisk {
			return cannotSave(id, err)
		}
		if err == nil && sum != resp.Header.Get(api.ArchiveSumHeader) {
			return problem.New(problem.Unavailable, "the download of %s does not match its SHA-256", id)
		}
		return err
	})
}

func cannotSave(id api.ArchiveID, err error) error {
	return problem.New(problem.Conflict, "cannot save %s: %w", id, err).Hint("check that the disk has room")
}

// WithDownload passes use an archive, which is in the folder dir for that long.
func WithDownload(ctx context.Context, cluster *client.Client, id api.ArchiveID, dir string, use func(*os.File) error) error {
	file, err := os.CreateTemp(dir, "*.zip")
	if err != nil {
		return cannotSave(id, err)
	}
	defer func() { _ = os.Remove(file.Name()) }()
	defer file.Close()
	if err := download(ctx, cluster, id, file); err != nil {
		return err
	}
	return use(file)
}

// hasNoMirror reports whether err comes from members of the first release, or from servers on an external etcd.
func hasNoMirror(err error) bool {
	kind := problem.KindOf(err)
	return kind == problem.Invalid || kind == problem.Conflict
}

// Engines is the install.Cluster of a client.
type Engines struct{ Client *client.Client }

// Versions implements install.Cluster.
func (e Engines) Versions(ctx context.Context, name string) (held, upstream []string, err error) {
	versions, err := client.Call(ctx, e.Client, api.GetMirrorVersions, api.MirrorNameParams{Name: name})
	if hasNoMirror(err) {
		return nil, nil, nil
	}
	for _, listed := range versions.Archives {
		switch {
		case listed.Platform != api.ThisPlatform:
		case listed.SHA256 != "":
			held = append(held, listed.Version)
		default:
			upstream = append(upstream, listed.Version)
		}
	}
	return held, upstream, err
}

// Unpack implements install.Cluster.
func (e Engines) Unpack(ctx context.Context, name, version, dir string) error {
	id := api.ArchiveID{Name: name, Version: version, Platform: api.ThisPlatform}
	return WithDownload(ctx, e.Client, id, dir, func(file *os.File) error {
		return release.Unpack(file.Name(), name, dir)
	})
}
