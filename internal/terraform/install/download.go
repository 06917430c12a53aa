package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"github.com/hashicorp/go-version"

	"tfstate/internal/problem"
)

const (
	listTimeout     = 30 * time.Second
	downloadTimeout = 15 * time.Minute

	// lockName is the file among an engine's versions that is locked during a download.
	lockName = ".lock"
)

// releaseSite is a place from which an engine can be downloaded. Its String names it in messages.
type releaseSite interface {
	fmt.Stringer
	list(ctx context.Context) ([]*version.Version, error)
	// fetch checks a release's signature and checksum, and unpacks it into the empty folder dir.
	fetch(ctx context.Context, v *version.Version, dir string) error
}

// install installs the newest release that fits. It takes that from the mirror if one is named, or else from the cluster, or else from the vendor.
func (f Finder) install(ctx context.Context, name string, want requirement) (Binary, error) {
	if f.Dir == "" {
		return Binary{}, problem.New(problem.Invalid, "there is no cache folder to install into")
	}
	site, inCluster, err := f.siteInCluster(ctx, name, want)
	if err != nil {
		return Binary{}, err
	}
	if site != nil {
		return f.installFrom(ctx, site, name, want)
	}
	binary, err := f.installFromWeb(ctx, name, want, inCluster)
	return binary, f.suggestCluster(err, name, want)
}

func (f Finder) installFrom(ctx context.Context, site releaseSite, name string, want requirement) (Binary, error) {
	release, err := newest(ctx, site, want)
	if err != nil {
		return Binary{}, err
	}
	if err := os.MkdirAll(f.versionsDir(name), 0o700); err != nil {
		return Binary{}, err
	}
	lock := flock.New(filepath.Join(f.versionsDir(name), lockName))
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return Binary{}, fmt.Errorf("lock %s: %w", lock.Path(), err)
	}
	defer func() { _ = lock.Unlock() }()
	if binary, err := identify(name, f.cachedPath(name, release)); err == nil {
		return binary, nil // Someone else installed it while we waited for the lock.
	}

	if f.Notify != nil {
		f.Notify(fmt.Sprintf("downloading %s %s from %s", name, release, site))
	}
	if err := f.download(ctx, site, name, release); err != nil {
		return Binary{}, fmt.Errorf("%s from %s: %w", release, site, err)
	}
	return identify(name, f.cachedPath(name, release))
}

// newest returns the newest release that the constraint selects.
func newest(ctx context.Context, site releaseSite, want requirement) (*version.Version, error) {
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	all, err := site.list(ctx)
	if err != nil {
		return nil, fmt.Errorf("list the releases of %s: %w", site, err)
	}
	if len(all) == 0 {
		return nil, problem.New(problem.Invalid, "%s lists no releases for %s", site, platform)
	}
	slices.SortFunc(all, newestFirst)
	if i := slices.IndexFunc(all, want.selects); i >= 0 {
		return all[i], nil
	}
	return nil, problem.New(problem.Invalid, "no release of %s fits; they run from %s to %s", site, all[len(all)-1], all[0])
}

// download puts a release into the cache, once it has been verified and has told its own version.
// The caller holds the lock on the engine's versions.
func (f Finder) download(ctx context.Context, site releaseSite, name string, release *version.Version) error {
	ctx, cancel := context.WithTimeout(ctx, downloadTimeout)
	defer cancel()
	partial, err := filepath.Abs(filepath.Join(f.versionsDir(name), ".partial"))
	if err != nil {
		return err
	}
	if err := errors.Join(os.RemoveAll(partial), os.Mkdir(partial, 0o700)); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(partial) }()
	if err := site.fetch(ctx, release, partial); err != nil {
		return err
	}

	program := filepath.Join(partial, name)
	got, err := askVersion(ctx, program, "")
	if err != nil {
		return problem.New(problem.Damaged, "the program in the archive does not run: %w", err)
	}
	if !got.Equal(release) {
		return problem.New(problem.Damaged, "the program in the archive is version %s", got)
	}
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	// If the version's folder exists, it has lost its program, and is replaced.
	final := filepath.Dir(f.cachedPath(name, release))
	if err := errors.Join(file.Sync(), file.Close(), os.RemoveAll(final)); err != nil {
		return err
	}
	return os.Rename(partial, final)
}
