package api

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"golang.org/x/mod/semver"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
)

const (
	// MaxArchive limits an archive in the mirror, in bytes.
	MaxArchive = 2 << 30
	// ArchiveSumHeader has the SHA-256 of the archive in a reply, in hexadecimal.
	ArchiveSumHeader = "Tfstate-Sha256"
	// ThisPlatform is the one that this program was built for.
	ThisPlatform = runtime.GOOS + "_" + runtime.GOARCH
)

var (
	providerPattern = lazyregexp.New(`^[a-z0-9][a-z0-9.-]{0,252}(/[a-z0-9][a-z0-9_-]{0,63}){2}$`)
	versionPattern  = lazyregexp.New(`^(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){2}(-[0-9A-Za-z.-]{1,64})?$`)
	platformPattern = lazyregexp.New(`^[a-z0-9]{1,20}_[a-z0-9]{1,20}$`)
)

// IsEngine reports whether a name in the mirror is that of an engine. Any other is a provider's address.
func IsEngine(name string) bool { return name == "terraform" || name == "tofu" }

// CheckMirrorName fails unless name is an engine's, or a provider's whole address in lower case.
func CheckMirrorName(name string) error {
	if IsEngine(name) || providerPattern().MatchString(name) {
		return nil
	}
	host, _, _ := strings.Cut(name, "/")
	if strings.Contains(host, ":") {
		return problem.New(problem.Invalid, "the host of %.200q has a port, and the engines take no such provider from a mirror", name)
	}
	return problem.New(problem.Invalid, "%.200q is neither an engine nor a provider's address", name).
		Hint("write terraform, tofu, or HOST/NAMESPACE/TYPE, such as registry.opentofu.org/hashicorp/random")
}

// CheckVersion fails unless text is one exact version, in its only spelling.
func CheckVersion(text string) error {
	if versionPattern().MatchString(text) && semver.IsValid("v"+text) {
		return nil
	}
	return problem.New(problem.Invalid, "%.80q is not a version", text).Hint("write three numbers, such as 1.4.0 or 2.0.0-rc.1")
}

// CheckPlatform fails unless text has the form OS_ARCH.
func CheckPlatform(text string) error {
	if platformPattern().MatchString(text) {
		return nil
	}
	return problem.New(problem.Invalid, "%.80q is not a platform", text).Hint("write OS_ARCH, such as linux_amd64 or darwin_arm64")
}

// ArchiveID names an archive in the mirror.
type ArchiveID struct {
	// Name is terraform, tofu, or a provider's HOST/NAMESPACE/TYPE.
	Name    string `json:"name" query:"name,required"`
	Version string `json:"version" query:"version,required"`
	// Platform is OS_ARCH.
	Platform string `json:"platform" query:"platform,required"`
}

// Validate fails for an ID that no archive can have.
func (id ArchiveID) Validate() error {
	if err := CheckMirrorName(id.Name); err != nil {
		return err
	}
	if err := CheckVersion(id.Version); err != nil {
		return err
	}
	return CheckPlatform(id.Platform)
}

func (id ArchiveID) String() string { return id.Name + " " + id.Version + " for " + id.Platform }

// Program is what the name of the program in the archive begins with.
func (id ArchiveID) Program() string {
	if IsEngine(id.Name) {
		return id.Name
	}
	return "terraform-provider-" + id.Name[strings.LastIndex(id.Name, "/")+1:]
}

// FileName is the name under which the makers publish the archive.
func (id ArchiveID) FileName() string {
	return fmt.Sprintf("%s_%s_%s.zip", id.Program(), id.Version, id.Platform)
}

// MirrorAddCommand returns the command that adds an engine or a provider. The version may be a constraint, or empty.
func MirrorAddCommand(name, version, platform string) string {
	return "tfstate mirror add " + MirrorAddFlag(name, version) + " --platform " + platform
}

// MirrorAddFlag returns the part of that command which names the engine or the provider.
func MirrorAddFlag(name, version string) string {
	flag := "--provider "
	if IsEngine(name) {
		flag = "--engine "
	}
	if version != "" {
		name += "@" + version
	}
	return flag + problem.Arg(name)
}

// Archive is a provider or an engine in the mirror, as a zip file for one platform.
type Archive struct {
	ArchiveID
	Size int64 `json:"size"`
	// SHA256 is that of the file, in hexadecimal. A lock file has it after "zh:".
	SHA256 string `json:"sha256"`
	// H1 is the hash of the files in it, as a lock file has it.
	H1 string `json:"h1"`
	// Checked says what it was compared with when it was fetched, in the words of whoever added it.
	Checked string    `json:"checked"`
	Added   time.Time `json:"added,omitzero"`
	AddedBy string    `json:"added_by,omitempty"`
	// Missing is set if the member that answers does not have the file.
	Missing bool `json:"missing,omitempty"`
	// Changed is set in the answer to a request that has added it.
	Changed bool `json:"changed,omitempty"`
}

// SortArchives orders archives by name, and then the newest version first.
func SortArchives(all []Archive) {
	slices.SortFunc(all, func(a, b Archive) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), newestFirst(a.Version, b.Version), cmp.Compare(a.Platform, b.Platform))
	})
}

func newestFirst(a, b string) int { return semver.Compare("v"+b, "v"+a) }

// MirrorOffer tells a run what it can get from the cluster.
type MirrorOffer struct {
	// Store is the ID of the store, by which caches keep the mirrors of different clusters apart.
	Store string `json:"store"`
	// Names are those of the engines and the providers that are in the mirror.
	Names []string `json:"names"`
	// Upstream is set if the mirror fetches what it lacks.
	Upstream bool `json:"upstream"`
	// HasModules is set if any module is published.
	HasModules bool `json:"has_modules"`
	// Hosts are the addresses that stand for this cluster in a module's source.
	Hosts []string `json:"hosts"`
}

// MirrorVersions is all that the mirror can serve of an engine or a provider.
type MirrorVersions struct {
	// Archives has those in the mirror, and then those that it would fetch. The second have no hashes yet.
	Archives []Archive `json:"archives"`
	// UpstreamProblem says why the list of those to fetch is missing.
	UpstreamProblem string `json:"upstream_problem,omitempty"`
}

// MirrorStatus says how full the mirror is, and what each member lacks of it.
type MirrorStatus struct {
	Archives int            `json:"archives"`
	Size     int64          `json:"size"`
	MaxSize  int64          `json:"max_size"`
	Members  []MirrorMember `json:"members"`
}

// MirrorMember is one member's part of a MirrorStatus.
type MirrorMember struct {
	Name string `json:"name"`
	// Missing counts the archives that it does not have.
	Missing int `json:"missing"`
	// Problem says why it could not get them, or why it could not be asked.
	Problem string `json:"problem,omitempty"`
}
