package registry_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/mirror/protocol"
	"tfstate/internal/problem"
)

// resolve follows a relative address, as an engine does.
func resolve(t *testing.T, from, relative string) string {
	base, err := url.Parse(from)
	require.NoError(t, err)
	resolved, err := base.Parse(relative)
	require.NoError(t, err)
	return resolved.String()
}

func TestAProvidersLinkOpensOnlyItsOwnVersion(t *testing.T) {
	t.Setenv("TFSTATE_CLUSTER_QUOTA", "64MiB") // The mirror leaves that much of the disk free.
	s := daemontest.Start(t)
	id := origintest.Provider("some", "1.0.0")
	archive := origintest.Zip(t, id, nil)
	for _, version := range []string{"1.0.0", "2.0.0"} {
		params := api.PutArchiveParams{ArchiveID: origintest.Provider("some", version), SHA256: fmt.Sprintf("%x", sha256.Sum256(archive)), Body: archive}
		_, err := client.Call(t.Context(), s.Admin, api.PutArchive, params)
		require.NoError(t, err)
	}
	token := s.NewToken("anyone", "metrics")
	folder := "/mirror/providers/" + id.Name
	require.Equal(t, 401, s.Do("", "GET", folder+"/index.json", "").Status)
	require.JSONEq(t, `{"versions":{"1.0.0":{},"2.0.0":{}}}`, s.Do(token, "GET", folder+"/index.json", "").Body)
	for _, missing := range []string{folder + "/3.0.0.json", folder + "x/index.json", "/mirror/providers/tofu/index.json"} {
		require.Equal(t, 404, s.Do(token, "GET", missing, "").Status, missing)
	}

	var release protocol.ProviderRelease
	require.NoError(t, json.Unmarshal([]byte(s.Do(token, "GET", folder+"/1.0.0.json", "").Body), &release))
	link := resolve(t, folder+"/1.0.0.json", release.Archives[id.Platform].URL)
	require.Equal(t, string(archive), s.Do("", "GET", link, "").Body)
	path, ticket, _ := strings.Cut(link, "?ticket=")
	for _, wrong := range []string{path, strings.Replace(link, "_1.0.0_", "_2.0.0_", 1), "/registry/archives/module.tar.gz?ticket=" + ticket} {
		require.Equal(t, 403, s.Do("", "GET", wrong, "").Status, wrong)
	}
	require.NotContains(t, s.Log(), ticket)
}

func publish(t *testing.T, c *client.Client, name, version, text string) (api.PublishedModule, error) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte(text), 0o600))
	packed, err := modules.Pack(dir)
	require.NoError(t, err)
	id := api.PublishedParams{Name: name, Version: version}
	return client.Call(t.Context(), c, api.PublishModule, api.PublishParams{PublishedParams: id, DocsSize: packed.DocsSize, Body: packed.Body})
}

func TestAVersionNeverChanges(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	id := api.PublishedParams{Name: "acme/net/any", Version: "1.0.0"}
	first, err := publish(t, s.Admin, id.Name, id.Version, "# one")
	require.NoError(t, err)
	require.True(t, first.Changed)
	again, err := publish(t, s.Admin, "ACME/net/any", "v1.0.0", "# one")
	require.NoError(t, err)
	require.False(t, again.Changed)
	for _, sameToAnEngine := range []string{"1.0", "1.0.0+build", "01.0.0"} {
		_, err = publish(t, s.Admin, id.Name, sameToAnEngine, "# two")
		require.ErrorContains(t, err, "is not a version")
	}

	_, err = client.Call(t.Context(), s.Admin, api.DeletePublished, id)
	require.NoError(t, err)
	require.Equal(t, 404, s.Do(s.AdminToken, "GET", "/registry/modules/acme/net/any/versions", "").Status)
	_, err = publish(t, s.Admin, id.Name, id.Version, "# two")
	require.ErrorContains(t, err, "cannot change")
	restored, err := publish(t, s.Admin, id.Name, id.Version, "# one")
	require.NoError(t, err)
	require.Equal(t, first.Digest, restored.Digest)
	require.Contains(t, s.Do(s.AdminToken, "GET", api.Prefix+api.GetSpace.Path, "").Body, `"modules"`, "it counts against its publisher")
}

func TestGrantsOverModules(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	for _, name := range []string{"acme/net/any", "other/net/any"} {
		_, err := publish(t, s.Admin, name, "1.0.0", "")
		require.NoError(t, err)
	}
	for i, tc := range []struct {
		grant              string
		mayUse, mayPublish bool
		sees               int
	}{
		{grant: "write:*"},
		{grant: "admin:acme/*"},
		{grant: "modules:other/*", sees: 1},
		{grant: "modules:*", mayUse: true, sees: 2},
		{grant: "publish:acme/net/any", mayUse: true, mayPublish: true, sees: 1},
	} {
		token := s.NewToken(fmt.Sprint("t", i), tc.grant)
		visible, err := client.List(t.Context(), s.Admin.WithToken(token), api.ListPublished, api.ListPublishedParams{}, 0)
		require.NoError(t, err)
		require.Len(t, visible, tc.sees, tc.grant)
		for _, path := range []string{"/registry/modules/acme/net/any/versions", "/registry/modules/acme/net/any/1.0.0/download"} {
			require.Equal(t, tc.mayUse, s.Do(token, "GET", path, "").Status != 403, tc.grant)
		}
		_, err = publish(t, s.Admin.WithToken(token), "acme/net/any", "2.0.0", "")
		require.Equal(t, tc.mayPublish, problem.KindOf(err) != problem.Forbidden, tc.grant)
	}
	_, err := client.Call(t.Context(), s.Admin, api.CreateToken, api.CreateTokenParams{Body: api.TokenRequest{Name: "x", Grants: []string{"modules:acme"}}})
	require.ErrorContains(t, err, "covers no module")
}
