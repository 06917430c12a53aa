package forge_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/chain/forge"
	"tfstate/internal/terraform/source/git"
)

func TestAnAnswerPastTheLimitsIsRefused(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]string{
		"limit of 16 MiB":              "[" + strings.Repeat(" ", 16<<20) + "]",
		"limit of 200,000 JSON values": "[" + strings.Repeat("{},", 200_000) + "{}]",
	} {
		host := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, answer) }))
		t.Cleanup(host.Close)
		for _, kind := range []string{forge.Gitea, forge.GitHub, forge.GitLab} {
			client, err := forge.New(forge.Repo{Kind: kind, URL: host.URL, Path: "acme/infra"}, "token")
			require.NoError(t, err)
			_, err = client.OpenPulls(t.Context())
			require.ErrorContains(t, err, want, kind)
		}
	}
}

func TestTheForgeOfAnIPv6Address(t *testing.T) {
	t.Parallel()
	repo, err := forge.Locate(forge.Gitea, "", "ssh://git@[2001:db8::1]:22/acme/infra.git")
	require.NoError(t, err)
	require.Equal(t, "https://[2001:db8::1]", repo.URL)
}

// FuzzLocate checks that a guess never sends the forge's token to another host than the repository's, or in the clear.
func FuzzLocate(f *testing.F) {
	for _, address := range []string{"https://h.invalid/git/acme/infra.git", "git@h.invalid:a/b/c", "ssh://git@[::1]:22/a/b", "http://h.invalid/a/b", "ssh://[::]/a/b", "a#b:c/d"} {
		f.Add(address, false)
	}
	f.Fuzz(func(t *testing.T, address string, isGitLab bool) {
		kind := forge.Gitea
		if isGitLab {
			kind = forge.GitLab
		}
		repo, err := forge.Locate(kind, "", address)
		if err != nil {
			return
		}
		clone, err := git.ParseURL(address)
		require.NoError(t, err)
		base, err := url.Parse(repo.URL)
		require.NoError(t, err)
		require.Equal(t, clone.Hostname(), base.Hostname())
		require.True(t, git.SafeForLogins(base))
		require.Contains(t, clone.Path, repo.Path)
	})
}
