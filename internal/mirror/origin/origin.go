// Package origin fetches providers from their registries, and engines from their release sites.
// It checks the signature of each release's checksums. The commands use it, and so does a mirror with an upstream.
//
// Begin with Client. providers.go speaks to registries. Package release knows the engines' sites, and makes all requests.
package origin

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/hashicorp/go-version"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/release"
)

const connectTimeout = 5 * time.Second

var usualTransport http.RoundTripper = release.NewTransport(connectTimeout)

// Client fetches from the origins. Every field is optional.
type Client struct {
	// Allow says which addresses may be asked. It also sees each redirect.
	Allow func(*url.URL) bool
	// Token returns the token for a registry's host, or "".
	Token func(host string) string
	// EngineMirror and EngineKey are as for release.NewSite.
	EngineMirror, EngineKey string
	// Transport replaces the usual one.
	Transport http.RoundTripper
}

func (c *Client) web() release.Web {
	return release.Web{
		Transport:        cmp.Or(c.Transport, usualTransport),
		Check:            c.checkAllowed,
		UnreachableHint:  "without a way out, run `tfstate mirror export FILE` with the same flags on a machine that has one, and `tfstate mirror import FILE` here",
		UnauthorizedHint: "`tfstate mirror add` takes a registry's token from TF_TOKEN_<host>, or from the engines' CLI configuration",
	}
}

func (c *Client) checkAllowed(address *url.URL) error {
	if c.Allow == nil || c.Allow(address) {
		return nil
	}
	return problem.New(problem.Forbidden, "the mirror may not fetch from %.200q", address.Host).
		Hint("add it to mirror.allowed_hosts in the configuration of every member")
}

func (c *Client) siteOf(engine string) (release.Site, error) {
	return release.NewSite(c.web(), engine, c.EngineMirror, c.EngineKey)
}

// Versions lists what the origin has of an engine or a provider. The error is NotFound if it does not know the name.
func (c *Client) Versions(ctx context.Context, name string) ([]api.ArchiveID, error) {
	if err := api.CheckMirrorName(name); err != nil {
		return nil, err
	}
	if !api.IsEngine(name) {
		ids, err := c.providerVersions(ctx, name)
		return slices.DeleteFunc(ids, func(id api.ArchiveID) bool { return id.Validate() != nil }), err
	}
	site, err := c.siteOf(name)
	if err != nil {
		return nil, err
	}
	return site.Versions(ctx)
}

// Locate finds an archive, and verifies the signature of its checksum.
func (c *Client) Locate(ctx context.Context, id api.ArchiveID) (release.Download, error) {
	if err := id.Validate(); err != nil {
		return release.Download{}, err
	}
	if !api.IsEngine(id.Name) {
		return c.locateProvider(ctx, id)
	}
	site, err := c.siteOf(id.Name)
	if err != nil {
		return release.Download{}, err
	}
	return site.Locate(ctx, id.Version, id.Platform)
}

// Open begins a download. The caller must compare what it reads with the download's SHA256.
func (c *Client) Open(ctx context.Context, download release.Download) (io.ReadCloser, error) {
	return c.web().Open(ctx, download)
}

// Newest returns the newest version among ids that meets a constraint and exists for a platform.
// An empty constraint takes any release. The result is "" if none fits.
func Newest(ids []api.ArchiveID, constraint, platform string) (string, error) {
	terms, err := version.NewConstraint(cmp.Or(constraint, ">= 0.0.0"))
	if err != nil {
		return "", problem.New(problem.Invalid, "%.80q is neither a version nor a constraint", constraint).
			Hint(`write it like 1.9.8, '~> 1.9' or '>= 1.6, < 2.0'`)
	}
	var newest *version.Version
	for _, id := range ids {
		v, err := version.NewVersion(id.Version)
		fits := err == nil && id.Platform == platform && terms.Check(v)
		if fits && (newest == nil || v.GreaterThan(newest)) {
			newest = v
		}
	}
	if newest == nil {
		return "", nil
	}
	return newest.Original(), nil
}
