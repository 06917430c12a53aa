// Package origin fetches providers from their registries, and engines from their release sites.
// It checks the signature of each release's checksums. The commands use it, and so does a mirror with an upstream.
//
// Begin with Client. providers.go and engines.go know the two kinds of site, and web.go makes the requests.
package origin

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"
	"github.com/hashicorp/go-version"

	"tfstate/internal/api"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
)

// Client fetches from the origins. Every field is optional.
type Client struct {
	// Allow says which addresses may be asked. It also sees each redirect.
	Allow func(*url.URL) bool
	// Token returns the token for a registry's host, or "".
	Token func(host string) string
	// EngineMirror and EngineKey are as install.Finder's Mirror and MirrorKey.
	EngineMirror, EngineKey string
	// Transport replaces the usual one.
	Transport http.RoundTripper
}

// Download is an archive that an origin offers, with the checksum that it must have.
type Download struct {
	api.ArchiveID
	SHA256 string
	// Checked says what vouches for that checksum.
	Checked string
	url     *url.URL
}

// Versions lists what the origin has of an engine or a provider. The error is NotFound if it does not know the name.
func (c *Client) Versions(ctx context.Context, name string) ([]api.ArchiveID, error) {
	if err := api.CheckMirrorName(name); err != nil {
		return nil, err
	}
	list := c.providerVersions
	if api.IsEngine(name) {
		list = c.engineVersions
	}
	ids, err := list(ctx, name)
	return slices.DeleteFunc(ids, func(id api.ArchiveID) bool { return id.Validate() != nil }), err
}

// Locate finds an archive, and verifies the signature of its checksum.
func (c *Client) Locate(ctx context.Context, id api.ArchiveID) (Download, error) {
	if err := id.Validate(); err != nil {
		return Download{}, err
	}
	if api.IsEngine(id.Name) {
		return c.locateEngine(ctx, id)
	}
	return c.locateProvider(ctx, id)
}

// Open begins a download. The caller must compare what it reads with the download's SHA256.
func (c *Client) Open(ctx context.Context, download Download) (io.ReadCloser, error) {
	resp, err := c.get(ctx, download.url, "")
	if err != nil {
		return nil, err
	}
	if resp.ContentLength > api.MaxArchive {
		return nil, errors.Join(archive.TooLarge(download.ArchiveID), resp.Body.Close())
	}
	return archive.ReadCloser{Reader: io.LimitReader(resp.Body, api.MaxArchive), CloseFunc: resp.Body.Close}, nil
}

// Mismatch is the error for a download that does not have its checksum.
func (d Download) Mismatch() error {
	return problem.New(problem.Conflict, "the archive of %s from %s does not match its checksum", d.ArchiveID, d.url.Host).
		Hint("try again; if it fails again, the archive is damaged there, or was altered")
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

// signer returns the ID of the key that has signed sums. A key that has expired since is returned along with its error.
func signer(armoredKey string, sums, signature []byte) (keyID string, err error) {
	keys, err := openpgp.ReadArmoredKeyRing(strings.NewReader(armoredKey))
	if err != nil {
		return "", err
	}
	entity, err := openpgp.CheckDetachedSignature(keys, bytes.NewReader(sums), bytes.NewReader(signature), nil)
	if entity == nil || (err != nil && !errors.Is(err, pgperrors.ErrKeyExpired)) {
		return "", cmp.Or(err, pgperrors.ErrUnknownIssuer)
	}
	return entity.PrimaryKey.KeyIdString(), err
}

// sumOf finds a file's SHA-256 in the output of sha256sum. It returns "" if that has none.
func sumOf(sums []byte, filename string) string {
	for line := range strings.Lines(string(sums)) {
		fields := strings.Fields(line)
		if len(fields) != 2 || strings.TrimPrefix(fields[1], "*") != filename {
			continue
		}
		if sum := strings.ToLower(fields[0]); archive.IsSum(sum) {
			return sum
		}
	}
	return ""
}
