package release

import (
	"context"
	"net/url"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"

	"tfstate/internal/api"
)

var (
	tofuIndexURL = &url.URL{Scheme: "https", Host: "get.opentofu.org", Path: "/tofu/api.json"}
	tofuFilesURL = &url.URL{Scheme: "https", Host: "github.com", Path: "/opentofu/opentofu/releases/download"}
)

// tofuLayout is that of OpenTofu's own release site.
type tofuLayout struct{}

type tofuIndex struct {
	Versions []struct {
		ID    string   `json:"id"`
		Files []string `json:"files"`
	} `json:"versions"`
}

func (tofuLayout) list(ctx context.Context, web Web, engine string) (ids []api.ArchiveID, err error) {
	index, _, err := ReadJSON[tofuIndex](ctx, web, tofuIndexURL, "")
	for _, release := range index.Versions {
		for _, file := range release.Files {
			if name, isZip := strings.CutSuffix(file, ".zip"); isZip {
				ids = append(ids, api.ArchiveID{Name: engine, Version: release.ID, Platform: strings.TrimPrefix(name, "tofu_"+release.ID+"_")})
			}
		}
	}
	return ids, err
}

func (tofuLayout) files(_ context.Context, _ Web, id api.ArchiveID, _ openpgp.EntityList) (files, error) {
	folder := tofuFilesURL.JoinPath("v" + id.Version)
	return files{
		archive: folder.JoinPath(id.FileName()), sums: folder.JoinPath(sumsName(id)), signature: folder.JoinPath(sumsName(id) + ".gpgsig"),
	}, nil
}
