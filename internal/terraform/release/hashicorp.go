package release

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"tfstate/internal/api"
)

const hashicorpReleases = "https://releases.hashicorp.com"

// hashicorpLayout is that of HashiCorp's release site, and of a mirror of either engine.
type hashicorpLayout struct{ base *url.URL }

// The documents named index.json.
type (
	hashicorpIndex struct {
		Versions map[string]hashicorpRelease `json:"versions"`
	}
	hashicorpRelease struct {
		Sums       string           `json:"shasums"`
		Signature  string           `json:"shasums_signature"`
		Signatures []string         `json:"shasums_signatures"`
		Builds     []hashicorpBuild `json:"builds"`
	}
	hashicorpBuild struct {
		OS   string `json:"os"`
		Arch string `json:"arch"`
		URL  string `json:"url"`
	}
)

func (h hashicorpLayout) list(ctx context.Context, web Web, engine string) (ids []api.ArchiveID, err error) {
	index, _, err := ReadJSON[hashicorpIndex](ctx, web, h.base.JoinPath(engine, "index.json"), "")
	for version, release := range index.Versions {
		if len(release.Builds) == 0 { // A mirror may name them only in the release's own index.
			ids = append(ids, api.ArchiveID{Name: engine, Version: version, Platform: api.ThisPlatform})
		}
		for _, build := range release.Builds {
			ids = append(ids, api.ArchiveID{Name: engine, Version: version, Platform: build.OS + "_" + build.Arch})
		}
	}
	return ids, err
}

func (h hashicorpLayout) files(ctx context.Context, web Web, id api.ArchiveID, keys openpgp.EntityList) (files, error) {
	folder := h.base.JoinPath(id.Name, id.Version)
	release, _, err := ReadJSON[hashicorpRelease](ctx, web, folder.JoinPath("index.json"), "")
	at := files{
		archive:   folder.JoinPath(id.FileName()),
		sums:      folder.JoinPath(cmp.Or(release.Sums, sumsName(id))),
		signature: folder.JoinPath(cmp.Or(release.signatureBy(keys), release.Signature, sumsName(id)+".sig")),
	}
	for _, build := range release.Builds {
		// A copied index still names the maker's host, so only the path counts.
		named, parseErr := url.Parse(build.URL)
		if parseErr == nil && strings.HasSuffix(named.Path, "/"+id.FileName()) {
			at.archive = h.base.JoinPath(named.EscapedPath())
		}
	}
	return at, err
}

// signatureBy returns the signature that is named after one of the keys, or "". A release has several once its key has been replaced.
func (r hashicorpRelease) signatureBy(keys openpgp.EntityList) string {
	for _, name := range r.Signatures {
		isNamed := func(key *openpgp.Entity) bool {
			return strings.HasSuffix(name, "."+key.PrimaryKey.KeyIdShortString()+".sig")
		}
		if slices.ContainsFunc(keys, isNamed) {
			return name
		}
	}
	return ""
}
