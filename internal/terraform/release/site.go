package release

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// MirrorSetting names the setting for a mirror in a hint.
const MirrorSetting = "TFSTATE_ENGINE_MIRROR or --engine-mirror"

const tofu = "tofu"

// Site is where the releases of one engine are.
type Site struct {
	Web
	engine, name string
	layout       layout
	keys         openpgp.EntityList
}

// layout is what differs between sites.
type layout interface {
	list(ctx context.Context, web Web, engine string) ([]api.ArchiveID, error)
	// files says where the parts of a release are. Keys choose between several signatures.
	files(ctx context.Context, web Web, id api.ArchiveID, keys openpgp.EntityList) (files, error)
}

type files struct{ archive, sums, signature *url.URL }

func sumsName(id api.ArchiveID) string { return id.Name + "_" + id.Version + "_SHA256SUMS" }

// NewSite returns the maker's site, unless mirror is set. It makes no request.
//
// A mirror is a base URL in the layout of HashiCorp's releases. A user and password in it are sent as Basic authentication.
// KeyFile is the optional path of an armored OpenPGP public key that replaces the maker's.
func NewSite(web Web, engine, mirror, keyFile string) (Site, error) {
	keys, err := trustedKeys(engine, keyFile)
	if err != nil {
		return Site{}, err
	}
	site := Site{Web: web, engine: engine, keys: keys}
	if mirror == "" && engine == tofu {
		site.name = "OpenTofu"
		site.layout = tofuLayout{}
		return site, nil
	}
	base, err := ParseMirror(cmp.Or(mirror, hashicorpReleases))
	if err != nil {
		return Site{}, err
	}
	site.layout = hashicorpLayout{base: base}
	site.name = "HashiCorp"
	if mirror != "" {
		site.name = base.Scheme + "://" + base.Host + strings.TrimRight(base.EscapedPath(), "/")
	}
	return site, nil
}

// ParseMirror reads the address of a mirror. Its error does not quote that, since it may hold a password.
func ParseMirror(mirror string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(mirror, "/") + "/")
	if err != nil || !validMirror(mirror, base) {
		return nil, problem.New(problem.Invalid, "the engine mirror is not an http:// or https:// URL without a query").
			Hint("set %s to the URL above terraform/index.json or tofu/index.json, with any password percent-encoded", MirrorSetting)
	}
	return base, nil
}

func validMirror(setting string, parsed *url.URL) bool {
	isHTTP := parsed.Scheme == "http" || parsed.Scheme == "https"
	// An @ after the host comes from a password with an unescaped slash.
	passwordInPath := strings.Contains(parsed.RawPath+parsed.Path, "@")
	return isHTTP && parsed.Host != "" && !passwordInPath && !strings.ContainsAny(setting, "?#")
}

// String names the site in a message.
func (s Site) String() string { return s.name }

// Versions lists the archives of all releases, for all platforms.
func (s Site) Versions(ctx context.Context) ([]api.ArchiveID, error) {
	ids, err := s.layout.list(ctx, s.Web, s.engine)
	return slices.DeleteFunc(ids, func(id api.ArchiveID) bool { return id.Validate() != nil }), err
}

// Locate finds an archive, and verifies the signature of its checksum.
func (s Site) Locate(ctx context.Context, version, platform string) (Download, error) {
	id := api.ArchiveID{Name: s.engine, Version: version, Platform: platform}
	var sums, signature []byte
	at, err := s.layout.files(ctx, s.Web, id, s.keys)
	if err == nil {
		sums, signature, err = s.ReadSums(ctx, at.sums, at.signature)
	}
	if problem.KindOf(err) == problem.NotFound {
		return Download{}, problem.New(problem.NotFound, "there is no release %s of %s: %w", id.Version, id.Name, err)
	}
	if err != nil {
		return Download{}, err
	}
	keyID, err := Signer(s.keys, sums, signature)
	if err != nil {
		return Download{}, problem.New(problem.Conflict, "the checksums of %s %s are %w: %w", id.Name, id.Version, ErrSignature, err).
			Hint("if a mirror signs with a key of its own, name the public key's file with %s, or engine_mirror_key on a member", KeySetting)
	}
	// The name is the only signed word on the version and the platform, so it is never taken from an index.
	download := Download{ArchiveID: id, SHA256: SumOf(sums, id.FileName()), Checked: "signed by " + keyID, URL: at.archive}
	if download.SHA256 == "" {
		return Download{}, problem.New(problem.NotFound, "%s %s was not released for %s", id.Name, id.Version, id.Platform)
	}
	return download, nil
}
