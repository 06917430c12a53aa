package origin

import (
	"cmp"
	"context"
	_ "embed" // for hashicorpKey
	"net/url"
	"strings"

	"github.com/opentofu/tofudl/branding"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/install"
)

// Package install has libraries download the engine for this machine. Those keep no archive, and take no other platform.

// hashicorpKey signs Terraform's releases. It is the one in hc-install, which does not export it.
//
//go:embed hashicorp.asc
var hashicorpKey string

const (
	hashicorpReleases = "https://releases.hashicorp.com"
	tofuReleases      = "https://github.com/opentofu/opentofu/releases/download"
)

// The lists of releases.
type (
	hashicorpIndex struct {
		Versions map[string]struct {
			Builds []build `json:"builds"`
		} `json:"versions"`
	}
	tofuIndex struct {
		Versions []struct {
			ID    string   `json:"id"`
			Files []string `json:"files"`
		} `json:"versions"`
	}
)

func (c *Client) usesTofuSite(engine string) bool { return engine == "tofu" && c.EngineMirror == "" }

// hashicorpLayout returns the folder of an engine, at HashiCorp or at a mirror with that layout.
func (c *Client) hashicorpLayout(engine string) (*url.URL, error) {
	if err := install.CheckMirror(c.EngineMirror); err != nil {
		return nil, err
	}
	return url.Parse(strings.TrimRight(cmp.Or(c.EngineMirror, hashicorpReleases), "/") + "/" + engine)
}

func (c *Client) engineVersions(ctx context.Context, engine string) ([]api.ArchiveID, error) {
	if c.usesTofuSite(engine) {
		return c.tofuVersions(ctx)
	}
	folder, err := c.hashicorpLayout(engine)
	if err != nil {
		return nil, err
	}
	index, _, err := readJSON[hashicorpIndex](ctx, c, folder.JoinPath("index.json"), "")
	var ids []api.ArchiveID
	for version, release := range index.Versions {
		for _, b := range release.Builds {
			ids = append(ids, api.ArchiveID{Name: engine, Version: version, Platform: b.platform()})
		}
	}
	return ids, err
}

func (c *Client) tofuVersions(ctx context.Context) ([]api.ArchiveID, error) {
	address, err := url.Parse(branding.DefaultDownloadAPIURL)
	if err != nil {
		return nil, err
	}
	index, _, err := readJSON[tofuIndex](ctx, c, address, "")
	var ids []api.ArchiveID
	for _, release := range index.Versions {
		for _, file := range release.Files {
			if name, isZip := strings.CutSuffix(file, ".zip"); isZip {
				ids = append(ids, api.ArchiveID{Name: "tofu", Version: release.ID, Platform: strings.TrimPrefix(name, "tofu_"+release.ID+"_")})
			}
		}
	}
	return ids, err
}

// releaseFolder returns where the files of a release are, and how the name of its signature ends.
func (c *Client) releaseFolder(id api.ArchiveID) (folder *url.URL, signatureSuffix string, err error) {
	if c.usesTofuSite(id.Name) {
		folder, err = url.Parse(tofuReleases + "/v" + id.Version)
		return folder, ".gpgsig", err
	}
	folder, err = c.hashicorpLayout(id.Name)
	if err != nil {
		return nil, "", err
	}
	return folder.JoinPath(id.Version), ".sig", nil
}

func (c *Client) locateEngine(ctx context.Context, id api.ArchiveID) (Download, error) {
	key, err := install.TrustedKey(id.Name, c.EngineKey)
	if err != nil {
		return Download{}, err
	}
	folder, signatureSuffix, err := c.releaseFolder(id)
	if err != nil {
		return Download{}, err
	}
	sumsName := id.Name + "_" + id.Version + "_SHA256SUMS"
	sums, signature, err := c.readSums(ctx, folder.JoinPath(sumsName), folder.JoinPath(sumsName+signatureSuffix))
	if problem.KindOf(err) == problem.NotFound {
		return Download{}, problem.New(problem.NotFound, "there is no release %s of %s: %w", id.Version, id.Name, err)
	}
	if err != nil {
		return Download{}, err
	}
	keyID, err := signer(cmp.Or(key, hashicorpKey), sums, signature)
	if err != nil {
		return Download{}, problem.New(problem.Conflict, "the checksums of %s %s are not signed with the trusted key: %w", id.Name, id.Version, err).
			Hint("if a mirror signs with a key of its own, name the public key's file with --engine-mirror-key, or engine_mirror_key on a member")
	}
	download := Download{ArchiveID: id, SHA256: sumOf(sums, id.FileName()), Checked: "signed by " + keyID, url: folder.JoinPath(id.FileName())}
	if download.SHA256 == "" {
		return Download{}, problem.New(problem.NotFound, "%s %s was not released for %s", id.Name, id.Version, id.Platform)
	}
	return download, nil
}
