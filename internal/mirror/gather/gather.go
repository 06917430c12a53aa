// Package gather turns what a user names, such as lock files, into verified archives on this machine.
// `tfstate mirror add` uploads those, and `tfstate mirror export` puts them into a bundle.
//
// Begin with Request.List, and then Wanted.Get. folder.go reads what `terraform providers mirror` has made.
package gather

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/textfile"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/mirror/origin"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/tfconfig"
)

// Request names archives.
type Request struct {
	LockFiles, Folders []string
	// Providers and Engines are each NAME, or NAME@VERSION, where the version may be a constraint.
	Providers, Engines []string
	// Platforms is this machine's if it is empty. A folder then gives all that it has.
	Platforms []string
	Origins   *origin.Client
}

// IsEmpty reports whether the request names nothing.
func (r Request) IsEmpty() bool {
	return len(r.LockFiles)+len(r.Folders)+len(r.Providers)+len(r.Engines) == 0
}

// Wanted is one archive of a Request.
type Wanted struct {
	api.ArchiveID
	// path is that of the archive, or of the unpacked provider. It is empty for one that must be downloaded.
	path     string
	unpacked bool
	expected []expectation
	origins  *origin.Client
}

// expectation is a file that lists hashes, of which an archive must have one.
type expectation struct {
	file   string
	isLock bool
	hashes []string
}

func (e expectation) kind() string {
	if e.isLock {
		return "a lock file"
	}
	return "the folder's hashes"
}

// List returns the archives, each once and in order. It makes a request only to turn a constraint into a version.
func (r Request) List(ctx context.Context) ([]Wanted, error) {
	for _, platform := range r.Platforms {
		if err := api.CheckPlatform(platform); err != nil {
			return nil, err
		}
	}
	var all []Wanted
	var failure error
	add := func(some []Wanted, err error) {
		all = append(all, some...)
		failure = cmp.Or(failure, err)
	}
	for _, dir := range r.Folders {
		add(inFolder(dir, r.Platforms))
	}
	inFolders := slices.Clone(all)
	for _, file := range r.LockFiles {
		add(r.inLockFile(file, inFolders))
	}
	for _, text := range r.Providers {
		add(r.named(ctx, text, false))
	}
	for _, text := range r.Engines {
		add(r.named(ctx, text, true))
	}
	return r.merge(all), failure
}

// merge joins the mentions of an archive. It is taken from a folder if one has it, and must satisfy every lock file.
func (r Request) merge(all []Wanted) []Wanted {
	slices.SortStableFunc(all, func(a, b Wanted) int { return strings.Compare(a.String(), b.String()) })
	var merged []Wanted
	for _, one := range all {
		last := len(merged) - 1
		if last >= 0 && merged[last].ArchiveID == one.ArchiveID {
			merged[last].expected = slices.Concat(merged[last].expected, one.expected)
			continue
		}
		one.origins = r.Origins
		merged = append(merged, one)
	}
	return merged
}

func (r Request) platforms() []string {
	if len(r.Platforms) == 0 {
		return []string{api.ThisPlatform}
	}
	return r.Platforms
}

// platformsOf adds those for which a folder has the pinned version, so that the lock file is held against them too.
func (r Request) platformsOf(pin providers.Pinned, inFolders []Wanted) []string {
	platforms := slices.Clone(r.platforms())
	for _, one := range inFolders {
		if one.Name == pin.Address && one.Version == pin.Version && !slices.Contains(platforms, one.Platform) {
			platforms = append(platforms, one.Platform)
		}
	}
	return platforms
}

func (r Request) inLockFile(file string, inFolders []Wanted) ([]Wanted, error) {
	info, err := os.Stat(file)
	if err == nil && info.IsDir() {
		file = filepath.Join(file, tfconfig.LockFile)
	}
	text, err := textfile.Read("lock file", file)
	if err != nil {
		return nil, err
	}
	const hint = "`terraform init` writes one, as " + tfconfig.LockFile
	pins, err := providers.Pins(file, text)
	if err != nil {
		return nil, problem.New(problem.Invalid, "cannot read the lock file: %w", err).Hint(hint)
	}
	if len(pins) == 0 {
		return nil, problem.New(problem.Invalid, "%s locks no provider", file).Hint(hint)
	}
	var all []Wanted
	for _, pin := range pins {
		for _, platform := range r.platformsOf(pin, inFolders) {
			one := Wanted{ArchiveID: api.ArchiveID{Name: pin.Address, Version: pin.Version, Platform: platform}}
			if err := one.Validate(); err != nil {
				return nil, fmt.Errorf("%s: %w", file, err)
			}
			if len(pin.Hashes) > 0 {
				one.expected = []expectation{{file: file, isLock: true, hashes: pin.Hashes}}
			}
			all = append(all, one)
		}
	}
	return all, nil
}

func (r Request) named(ctx context.Context, text string, isEngine bool) ([]Wanted, error) {
	name, constraint, _ := strings.Cut(text, "@")
	name = strings.ToLower(name)
	if err := checkName(name, isEngine); err != nil {
		return nil, err
	}
	version, err := r.choose(ctx, name, strings.TrimPrefix(strings.TrimSpace(constraint), "v"))
	if err != nil {
		return nil, err
	}
	var all []Wanted
	for _, platform := range r.platforms() {
		all = append(all, Wanted{ArchiveID: api.ArchiveID{Name: name, Version: version, Platform: platform}})
	}
	return all, nil
}

func checkName(name string, isEngine bool) error {
	switch {
	case isEngine && !api.IsEngine(name):
		return problem.New(problem.Invalid, "unknown engine %.80q", name).Hint("write terraform@VERSION or tofu@VERSION")
	case !isEngine && strings.Count(name, "/") < 2:
		return problem.New(problem.Invalid, "the provider %.80q has no host, and the two engines take it from different ones", name).
			Hint("write %s for terraform, or %s for tofu", providers.FullAddress(name, "terraform"), providers.FullAddress(name, "tofu"))
	}
	return api.CheckMirrorName(name)
}

// choose returns the newest version that meets a constraint.
func (r Request) choose(ctx context.Context, name, constraint string) (string, error) {
	if api.CheckVersion(constraint) == nil {
		return constraint, nil
	}
	platform := r.platforms()[0]
	if _, err := origin.Newest(nil, constraint, platform); err != nil {
		return "", err
	}
	offered, err := r.Origins.Versions(ctx, name)
	if err != nil {
		return "", fmt.Errorf("list the versions of %s: %w", name, err)
	}
	version, err := origin.Newest(offered, constraint, platform)
	if err == nil && version == "" {
		return "", problem.New(problem.NotFound, "no release of %s for %s fits %q", name, platform, constraint)
	}
	return version, err
}

// IsLocal reports whether the archive comes from a folder.
func (w Wanted) IsLocal() bool { return w.path != "" }

// IsRepacked reports whether Get makes the archive, from an unpacked provider. It then has the usual h1 hash, but another zh hash.
func (w Wanted) IsRepacked() bool { return w.unpacked }

// Check fails unless an archive has one of the hashes in each file that lists some. The engines have the same rule.
func (w Wanted) Check(found api.Archive) error {
	for _, e := range w.expected {
		if slices.Contains(e.hashes, found.H1) || slices.Contains(e.hashes, "zh:"+found.SHA256) {
			continue
		}
		err := problem.New(problem.Conflict, "%s has none of the hashes that %s lists for it", w.ArchiveID, e.file)
		if e.isLock {
			return err.Hint("if the lock file was made on another platform, `terraform providers lock -platform=%s` adds this one; "+
				"otherwise this is not the archive that was locked", w.Platform)
		}
		return err.Hint("the archive is damaged or was altered; make the folder again with `terraform providers mirror`")
	}
	return nil
}

// Get returns the verified archive. If that is not a file already, it is made as the file at scratch, which the caller removes.
func (w Wanted) Get(ctx context.Context, scratch string) (archive.File, error) {
	path := scratch
	var checked []string
	var err error
	switch {
	case w.unpacked:
		err = writeFile(scratch, func(file io.Writer) error { return archive.Pack(file, w.path) })
	case w.IsLocal():
		path = w.path
	default:
		checked, err = w.download(ctx, scratch)
	}
	if err != nil {
		return archive.File{}, err
	}
	file, err := archive.Describe(path, w.ArchiveID)
	if err != nil {
		return file, err
	}
	for _, e := range w.expected {
		checked = append(checked, e.kind())
	}
	file.Checked = cmp.Or(strings.Join(slices.Compact(checked), ", "), "nothing")
	return file, w.Check(file.Archive)
}

func (w Wanted) download(ctx context.Context, path string) (checked []string, err error) {
	download, err := w.origins.Locate(ctx, w.ArchiveID)
	if err != nil {
		return nil, err
	}
	body, err := w.origins.Open(ctx, download)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	return []string{download.Checked}, writeFile(path, func(file io.Writer) error {
		sum, _, err := archive.Sum(io.TeeReader(body, file))
		if err == nil && sum != download.SHA256 {
			return download.Mismatch()
		}
		return err
	})
}

func writeFile(path string, write func(io.Writer) error) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	if err := write(file); err != nil {
		_ = file.Close()
		return err
	}
	return file.Close()
}
