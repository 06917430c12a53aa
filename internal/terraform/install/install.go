// Package install finds terraform or tofu, and installs it if none fits.
//
// The cache holds NAME/OS_ARCH/VERSION/NAME. A version's folder appears by
// rename once it has been verified, and never changes afterwards. Its time is that of its last use.
//
// Begin with [Finder.Find]. Installing is in download.go, from the sites in cluster.go and web.go.
package install

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"tfstate/internal/problem"
)

const (
	terraform = "terraform"
	tofu      = "tofu"
	platform  = runtime.GOOS + "_" + runtime.GOARCH
)

// Binary is an engine's executable.
type Binary struct {
	Name, Path string
	// Identity changes when the file does. It is made of the file's real path, size and modification time.
	Identity string
}

// Finder looks for engines on PATH, in its cache and among the releases, in that order.
type Finder struct {
	// Dir is the cache of installed engines.
	Dir string
	// Mirror and MirrorKey are optional, and as for release.NewSite.
	Mirror, MirrorKey string
	// Cluster, if set, is asked for releases before the vendor is. A Mirror replaces both.
	Cluster Cluster
	// ModuleDir is the folder in which a version manager's shim is asked, since its version may depend on that.
	// If it is "", a shim is taken to meet what a module requires.
	ModuleDir string
	// Notify, if set, is told that a download begins, and that a module's constraints have ruled out an engine.
	Notify func(message string)
}

// Installed reports whether any version is on PATH or in the cache. It starts no process.
func (f Finder) Installed(name string) bool {
	return len(onPath(name)) > 0 || len(f.cachedVersions(name)) > 0
}

// Find returns the first engine on PATH that fits the constraint and all that is required, or else the newest cached
// one that does. If there is neither, it installs the newest release that fits.
func (f Finder) Find(ctx context.Context, name, constraint string, required ...Required) (Binary, error) {
	if name != terraform && name != tofu {
		return Binary{}, problem.New(problem.Invalid, "unknown engine %q", name).Hint("use terraform or tofu")
	}
	want, err := parseConstraint(constraint)
	if err != nil {
		return Binary{}, err
	}
	want = want.with(required)
	binary, err := f.find(ctx, name, want)
	if err != nil {
		return Binary{}, err
	}
	usual := onPath(name)
	if f.Notify != nil && len(want.required) > 0 && len(usual) > 0 && usual[0].Path != binary.Path {
		f.Notify(fmt.Sprintf("using %s, since %s is not %s", binary.Path, usual[0].Path, want))
	}
	return binary, nil
}

// mustAsk reports whether the version of an engine on PATH matters, and can be found out.
func (f Finder) mustAsk(binary Binary, want requirement) bool {
	if len(want.terms) > 0 {
		return true
	}
	return len(want.required) > 0 && (f.ModuleDir != "" || !mayBeShim(binary))
}

func (f Finder) find(ctx context.Context, name string, want requirement) (Binary, error) {
	var unfit []string // describes the engines that were found and do not fit
	for _, binary := range onPath(name) {
		if !f.mustAsk(binary, want) {
			return binary, nil
		}
		found, err := f.versionOf(ctx, binary)
		switch {
		case ctx.Err() != nil:
			return Binary{}, context.Cause(ctx)
		case err != nil:
			unfit = append(unfit, fmt.Sprintf("%s (%v)", binary.Path, err))
		case want.allows(name, found):
			return binary, nil
		default:
			unfit = append(unfit, fmt.Sprintf("%s at %s", found, binary.Path))
		}
	}
	for _, cached := range f.cachedVersions(name) {
		if want.selects(cached) {
			f.markUsed(name, cached)
			return identify(name, f.cachedPath(name, cached))
		}
		unfit = append(unfit, fmt.Sprintf("%s in the cache", cached))
	}

	binary, err := f.install(ctx, name, want)
	if err == nil {
		return binary, nil
	}
	if ctx.Err() != nil {
		return Binary{}, context.Cause(ctx)
	}
	return Binary{}, notInstalled(strings.TrimSpace(name+" "+want.String()), unfit, err)
}

func notInstalled(wanted string, unfit []string, cause error) error {
	found := "none is on PATH"
	if len(unfit) > 0 {
		found = "found only " + strings.Join(unfit, ", ")
	}
	hint := problem.HintOf(cause)
	if hint == "" {
		hint = fmt.Sprintf("install %s on PATH, or name a mirror that has it with %s", wanted, mirrorSetting)
	}
	return problem.New(problem.KindOf(cause), "need %s: %s, and cannot install it: %w", wanted, found, cause).Hint("%s", hint)
}

// onPath lists the distinct executables of that name. Like exec.LookPath, it ignores relative folders.
func onPath(name string) []Binary {
	var found []Binary
	for _, dir := range filepath.SplitList(os.Getenv("PATH")) {
		if !filepath.IsAbs(dir) {
			continue
		}
		binary, err := identify(name, filepath.Join(dir, name))
		if err != nil {
			continue
		}
		if !slices.ContainsFunc(found, func(other Binary) bool { return other.Identity == binary.Identity }) {
			found = append(found, binary)
		}
	}
	return found
}

// cachedVersions lists the cache's versions, newest first.
func (f Finder) cachedVersions(name string) []*version.Version {
	if f.Dir == "" {
		return nil
	}
	entries, _ := os.ReadDir(f.versionsDir(name))
	var versions []*version.Version
	for _, entry := range entries {
		v, err := version.NewVersion(entry.Name())
		if err != nil {
			continue
		}
		if _, err := identify(name, f.cachedPath(name, v)); err == nil {
			versions = append(versions, v)
		}
	}
	slices.SortFunc(versions, newestFirst)
	return versions
}

func newestFirst(a, b *version.Version) int { return b.Compare(a) }

// versionsDir is the folder that holds the cached versions of an engine.
func (f Finder) versionsDir(name string) string { return filepath.Join(f.Dir, name, platform) }

func (f Finder) cachedPath(name string, v *version.Version) string {
	return filepath.Join(f.versionsDir(name), v.String(), name)
}

// identify describes the executable at path. It does not resolve links in Binary.Path, because some version managers
// choose the program by the name under which they are called.
func identify(name, path string) (Binary, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return Binary{}, err
	}
	if _, err := exec.LookPath(path); err != nil {
		return Binary{}, err
	}
	target, linkErr := filepath.EvalSymlinks(path)
	info, err := os.Stat(path)
	if err := errors.Join(linkErr, err); err != nil {
		return Binary{}, err
	}
	identity := fmt.Sprintf("%s %d %d", target, info.Size(), info.ModTime().UnixNano())
	return Binary{Name: name, Path: path, Identity: identity}, nil
}
