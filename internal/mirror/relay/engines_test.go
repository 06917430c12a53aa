package relay_test

import (
	"bytes"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/client"
	"tfstate/internal/mirror/archive"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/mirror/relay"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/install"
)

func newCluster(t *testing.T) (*commandtest.CLI, *client.Client) {
	fake := commandtest.New(t)
	return fake, client.New(client.Config{Servers: []string{fake.URL}})
}

func TestAnEngineComesFromTheMirror(t *testing.T) {
	fake, cluster := newCluster(t)
	t.Setenv("PATH", "")
	held := api.ArchiveID{Name: "tofu", Version: "1.8.0", Platform: api.ThisPlatform}
	content := origintest.Zip(t, held, []byte("#!/bin/sh\necho OpenTofu v1.8.0\n"))
	sum, _, err := archive.Sum(bytes.NewReader(content))
	require.NoError(t, err)
	commandtest.Reply(fake, api.GetMirrorVersions, api.MirrorVersions{Archives: []api.Archive{
		{ArchiveID: api.ArchiveID{Name: "tofu", Version: "1.10.0", Platform: "plan9_mips"}, SHA256: sum},
		{ArchiveID: held, SHA256: sum},
		{ArchiveID: api.ArchiveID{Name: "tofu", Version: "1.9.0", Platform: api.ThisPlatform}},
	}})
	serve := func(body []byte) {
		commandtest.HandleHTTP(fake, api.PullArchive.Spec, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", api.Bytes{}.ContentType())
			w.Header().Set(api.ArchiveSumHeader, sum)
			_, _ = w.Write(body)
		})
	}
	finder := install.Finder{Dir: t.TempDir(), Cluster: relay.Engines{Client: cluster}}

	serve(content[1:])
	_, err = finder.Find(t.Context(), "tofu", ">= 1.6")
	require.ErrorContains(t, err, "does not match its SHA-256")

	serve(content)
	found, err := finder.Find(t.Context(), "tofu", ">= 1.6")
	require.NoError(t, err)
	require.Contains(t, found.Path, "1.8.0", "the newest that needs no upstream, for this platform")
}

func TestOlderMembersAndAnExternalEtcdHaveNoEngines(t *testing.T) {
	fake, cluster := newCluster(t)
	for kind, fails := range map[problem.Kind]bool{problem.Invalid: false, problem.Conflict: false, problem.Unavailable: true} {
		commandtest.Refuse(fake, api.GetMirrorVersions, kind)
		_, _, err := relay.Engines{Client: cluster}.Versions(t.Context(), "tofu")
		require.Equal(t, fails, err != nil, kind)
	}
}
