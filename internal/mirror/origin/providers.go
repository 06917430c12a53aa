package origin

import (
	"context"
	"net/url"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"tfstate/internal/api"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/release"
)

// The documents of the provider registry protocol.
type (
	discovery struct {
		Providers string `json:"providers.v1"`
	}
	providerVersions struct {
		Versions []struct {
			Version   string  `json:"version"`
			Platforms []build `json:"platforms"`
		} `json:"versions"`
	}
	build struct {
		OS   string `json:"os"`
		Arch string `json:"arch"`
	}
	providerPackage struct {
		Filename     string `json:"filename"`
		Sum          string `json:"shasum"`
		DownloadURL  string `json:"download_url"`
		SumsURL      string `json:"shasums_url"`
		SignatureURL string `json:"shasums_signature_url"`
		SigningKeys  struct {
			Keys []struct {
				Armor string `json:"ascii_armor"`
			} `json:"gpg_public_keys"`
		} `json:"signing_keys"`
	}
)

func (b build) platform() string { return b.OS + "_" + b.Arch }

func (c *Client) token(host string) string {
	if c.Token == nil {
		return ""
	}
	return c.Token(host)
}

func discoveryURL(host string) *url.URL {
	return &url.URL{Scheme: "https", Host: host, Path: "/.well-known/terraform.json"}
}

// discover returns where a host serves its providers.
func (c *Client) discover(ctx context.Context, host string) (*url.URL, error) {
	services, answered, err := release.ReadJSON[discovery](ctx, c.web(), discoveryURL(host), c.token(host))
	if err != nil {
		return nil, err
	}
	base, err := answered.Parse(services.Providers)
	if err != nil || services.Providers == "" || base.Scheme != "https" {
		return nil, problem.New(problem.NotFound, "%s is not a provider registry", host)
	}
	return base, nil
}

// ask reads one of the documents about a provider from its registry.
func ask[T any](ctx context.Context, c *Client, provider string, path ...string) (T, *url.URL, error) {
	host, rest, _ := strings.Cut(provider, "/")
	base, err := c.discover(ctx, host)
	if err != nil {
		var none T
		return none, nil, err
	}
	return release.ReadJSON[T](ctx, c.web(), base.JoinPath(rest).JoinPath(path...), c.token(host))
}

func (c *Client) providerVersions(ctx context.Context, provider string) ([]api.ArchiveID, error) {
	listed, _, err := ask[providerVersions](ctx, c, provider, "versions")
	var ids []api.ArchiveID
	for _, v := range listed.Versions {
		for _, b := range v.Platforms {
			ids = append(ids, api.ArchiveID{Name: provider, Version: strings.TrimPrefix(v.Version, "v"), Platform: b.platform()})
		}
	}
	return ids, err
}

func (c *Client) locateProvider(ctx context.Context, id api.ArchiveID) (release.Download, error) {
	system, arch, _ := strings.Cut(id.Platform, "_")
	offered, base, err := ask[providerPackage](ctx, c, id.Name, id.Version, "download", system, arch)
	if problem.KindOf(err) == problem.NotFound {
		return release.Download{}, problem.New(problem.NotFound, "the registry does not have %s: %w", id, err)
	}
	if err != nil {
		return release.Download{}, err
	}
	download := release.Download{ArchiveID: id, SHA256: strings.ToLower(offered.Sum), Checked: "the registry's checksum"}
	download.URL, err = base.Parse(offered.DownloadURL)
	if err != nil || !archive.IsSum(download.SHA256) {
		return release.Download{}, problem.New(problem.Conflict, "the registry gives no address or no checksum for %s", id)
	}
	// OpenTofu's registry lacks the keys of some providers, and tofu takes those unsigned from there alone.
	if len(offered.SigningKeys.Keys) == 0 && strings.HasPrefix(id.Name, providers.TofuHost+"/") {
		return download, nil
	}
	keyID, err := c.verifyPackage(ctx, id, base, offered)
	download.Checked = "signed by " + keyID
	return download, err
}

// verifyPackage takes any key that the registry lists.
func (c *Client) verifyPackage(ctx context.Context, id api.ArchiveID, base *url.URL, offered providerPackage) (keyID string, err error) {
	sumsURL, sumsErr := base.Parse(offered.SumsURL)
	signatureURL, signatureErr := base.Parse(offered.SignatureURL)
	if sumsErr != nil || signatureErr != nil || offered.SumsURL == "" || offered.SignatureURL == "" {
		return "", problem.New(problem.Conflict, "the registry gives no signature for %s", id)
	}
	sums, signature, err := c.web().ReadSums(ctx, sumsURL, signatureURL)
	if err != nil {
		return "", err
	}
	if release.SumOf(sums, offered.Filename) != strings.ToLower(offered.Sum) {
		return "", problem.New(problem.Conflict, "the registry's checksum of %s is not among the signed ones", id)
	}
	for _, key := range offered.SigningKeys.Keys {
		keys, _ := openpgp.ReadArmoredKeyRing(strings.NewReader(key.Armor)) // One that cannot be read has signed nothing.
		keyID, err := release.Signer(keys, sums, signature)
		if err == nil {
			return keyID, nil
		}
	}
	return "", problem.New(problem.Conflict, "the checksums of %s are not signed with any key that its registry lists", id)
}
