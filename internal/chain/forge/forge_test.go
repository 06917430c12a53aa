package forge_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/chain/forge"
	"tfstate/internal/chain/forge/forgetest"
	"tfstate/internal/problem"
)

func connect(t *testing.T, kind string) (*forgetest.Forge, *forge.Client) {
	server := forgetest.Start(t, kind, nil)
	server.With(func(data *forgetest.Data) { data.Pulls = []*forgetest.Pull{{Head: "h1", Base: "main", Merge: "m1"}} })
	repo, err := forge.Locate(kind, "", server.CloneURL())
	require.NoError(t, err)
	client, err := forge.New(repo, forgetest.Token+"\r\n")
	require.NoError(t, err)
	return server, client
}

// eachStandIn runs a test against GitHub's and GitLab's. The end-to-end tests have a real Gitea.
func eachStandIn(t *testing.T, test func(*testing.T, *forgetest.Forge, *forge.Client)) {
	t.Parallel()
	for _, kind := range []string{forge.GitHub, forge.GitLab} {
		t.Run(kind, func(t *testing.T) {
			server, client := connect(t, kind)
			test(t, server, client)
		})
	}
}

func TestPullRequestsAreListedOverAllPages(t *testing.T) {
	eachStandIn(t, func(t *testing.T, server *forgetest.Forge, client *forge.Client) {
		server.With(func(data *forgetest.Data) {
			data.Pulls = append(data.Pulls, &forgetest.Pull{Head: "h2", Merged: true, Merge: "m2"}, &forgetest.Pull{Closed: true})
			data.Pulls = append(data.Pulls, slices.Repeat([]*forgetest.Pull{{Fork: true}}, 44)...)
		})
		open, err := client.OpenPulls(t.Context())
		require.NoError(t, err)
		require.Len(t, open, 45)
		require.True(t, open[0].Fork)
		require.Equal(t, forge.Pull{Number: 1, URL: open[44].URL, Head: "h1", Base: "main", Open: true}, open[44])

		merged, err := client.Pull(t.Context(), 2)
		require.NoError(t, err)
		require.Equal(t, forge.Pull{Number: 2, URL: merged.URL, Head: "h2", Merged: true, MergedAs: "m2"}, merged)
		_, err = client.Pull(t.Context(), 99)
		require.Equal(t, problem.NotFound, problem.KindOf(err))

		for number, hasResult := range map[int64]bool{1: true, 4: false} {
			result, err := client.MergeResult(t.Context(), number)
			require.NoError(t, err)
			require.Equal(t, hasResult, result != "")
		}
	})
}

func TestFilesAreUnknownIfThereAreTooMany(t *testing.T) {
	eachStandIn(t, func(t *testing.T, server *forgetest.Forge, client *forge.Client) {
		filesOf := func(count int) []string {
			var names []string
			for i := range count {
				names = append(names, fmt.Sprint("file", i))
			}
			server.With(func(data *forgetest.Data) { data.Pulls[0].Files = names })
			files, err := client.Files(t.Context(), 1)
			require.NoError(t, err)
			return files
		}
		require.Contains(t, filesOf(45), "file44")
		require.Nil(t, filesOf(3001))
		if server.Kind == forge.GitLab {
			require.Contains(t, filesOf(1000), "file999")
			require.Nil(t, filesOf(1001))
			server.With(func(data *forgetest.Data) { data.Pulls[0].DiffPending = true })
			require.Nil(t, filesOf(2))
		}
		server.With(func(data *forgetest.Data) { data.Pulls[0] = &forgetest.Pull{DiffTooLong: true} })
		require.Nil(t, filesOf(2))
	})
}

func TestOneCommentIsKept(t *testing.T) {
	eachStandIn(t, func(t *testing.T, server *forgetest.Forge, client *forge.Client) {
		const marker = "<!-- ours -->"
		others := slices.Repeat([]forgetest.Comment{{ID: 1000, Author: 99, Body: marker + " forged"}}, 30)
		server.With(func(data *forgetest.Data) { data.Pulls[0].Comments = slices.Clone(others) })
		requireOnly := func(body string) {
			require.NoError(t, client.KeepComment(t.Context(), 1, marker, body))
			server.With(func(data *forgetest.Data) {
				require.Equal(t, append(others, forgetest.Comment{ID: 1, Author: forgetest.BotID, Body: marker + "\n" + body}), data.Pulls[0].Comments)
			})
		}
		requireOnly("first")
		requireOnly("first")
		server.With(func(data *forgetest.Data) {
			data.Pulls[0].Comments = append(data.Pulls[0].Comments, forgetest.Comment{ID: 2, Author: forgetest.BotID, Body: marker + " late"})
		})
		requireOnly(strings.Repeat("x", forge.MaxComment))
	})
}

// setStatus returns what the forge then has.
func setStatus(t *testing.T, server *forgetest.Forge, client *forge.Client, commit forge.Commit, status forge.Status) (stored forgetest.Status) {
	t.Helper()
	status.Context = "check"
	require.NoError(t, client.SetStatus(t.Context(), commit, status))
	server.With(func(data *forgetest.Data) { stored = data.Statuses[commit.ID+" check"] })
	return stored
}

func TestEveryStateCanFollowEveryOther(t *testing.T) {
	eachStandIn(t, func(t *testing.T, server *forgetest.Forge, client *forge.Client) {
		states := []forge.State{forge.Pending, forge.Failure, forge.Success}
		for _, url := range []string{"", "https://example.com/ui", "https://example.com/" + strings.Repeat("x", 255)} {
			for _, first := range states {
				for _, second := range states {
					commit := forge.Commit{ID: "h1", Pull: 1}
					setStatus(t, server, client, commit, forge.Status{State: first, Description: "first", URL: url})
					stored := setStatus(t, server, client, commit, forge.Status{State: second, Description: "second", URL: url})
					require.Equal(t, string(second)[:4], stored.State[:4])
					require.Equal(t, "second", stored.Description)
				}
			}
		}
		linked := setStatus(t, server, client, forge.Commit{ID: "m1", Branch: "main"}, forge.Status{State: forge.Success, URL: "https://example.com/ui"})
		require.Equal(t, new("https://example.com/ui"), linked.URL)
	})
}

func TestARefusedStatusIsAFailure(t *testing.T) {
	eachStandIn(t, func(t *testing.T, server *forgetest.Forge, client *forge.Client) {
		server.With(func(data *forgetest.Data) { data.RefusedCommits = map[string]int{"h1": http.StatusBadRequest} })
		err := client.SetStatus(t.Context(), forge.Commit{ID: "h1", Pull: 1}, forge.Status{State: forge.Pending, Context: "check"})
		require.ErrorContains(t, err, "answered 400")
	})
}

func TestAStatusOnGitLabGoesIntoTheRightPipeline(t *testing.T) {
	t.Parallel()
	server, client := connect(t, forge.GitLab)
	passed := forge.Status{State: forge.Success}
	require.Equal(t, "main", setStatus(t, server, client, forge.Commit{ID: "h1", Branch: "main"}, passed).Ref)

	const ofRequest = "refs/merge-requests/1/head"
	for name, test := range map[string]struct {
		fork     bool
		pipeline *forgetest.Pipeline
		want     string
	}{
		"no pipeline":                   {false, nil, "topic"},
		"a merge request pipeline":      {false, &forgetest.Pipeline{Project: 1, Commit: "h1", Ref: ofRequest}, ofRequest},
		"an earlier commit's pipeline":  {false, &forgetest.Pipeline{Project: 1, Commit: "h0", Ref: ofRequest}, "topic"},
		"a fork":                        {true, nil, ofRequest},
		"a fork with its own pipelines": {true, &forgetest.Pipeline{Project: 2, Commit: "h1", Ref: "main"}, ofRequest},
	} {
		server.With(func(data *forgetest.Data) {
			data.Pulls[0] = &forgetest.Pull{Head: "h1", Fork: test.fork, Pipeline: test.pipeline}
		})
		require.Equal(t, test.want, setStatus(t, server, client, forge.Commit{ID: "h1", Pull: 1}, passed).Ref, name)
	}
}

func TestGitHubsSecondaryLimitIsWaitedFor(t *testing.T) {
	t.Parallel()
	server, client := connect(t, forge.GitHub)
	server.With(func(data *forgetest.Data) { data.SecondaryLimit = true })
	_, err := client.OpenPulls(t.Context())
	limited, ok := errors.AsType[forge.RateLimited](err)
	require.True(t, ok, err)
	require.Equal(t, time.Minute, limited.Wait)
}

func TestFailuresAreWordedAndNotRepeated(t *testing.T) {
	eachStandIn(t, func(t *testing.T, server *forgetest.Forge, client *forge.Client) {
		fail := func(change func(*forgetest.Data)) error {
			server.With(func(data *forgetest.Data) {
				clear(data.Requests)
				change(data)
			})
			_, err := client.OpenPulls(t.Context())
			require.Error(t, err)
			require.NotContains(t, err.Error(), forgetest.Token)
			server.With(func(data *forgetest.Data) {
				require.Len(t, data.Requests, 1)
				for _, count := range data.Requests {
					require.Equal(t, 1, count)
				}
			})
			return err
		}
		limited, ok := errors.AsType[forge.RateLimited](fail(func(data *forgetest.Data) { data.LimitedUntil = time.Now().Add(20 * time.Minute) }))
		require.True(t, ok)
		require.InDelta(t, 20, limited.Wait.Minutes(), 1)

		for status, want := range map[int]problem.Kind{
			http.StatusMovedPermanently: problem.Invalid, http.StatusUnauthorized: problem.Invalid, http.StatusForbidden: problem.Invalid,
			http.StatusNotFound: problem.NotFound, http.StatusBadGateway: problem.Unavailable,
		} {
			err := fail(func(data *forgetest.Data) { data.Failure = status })
			require.Equal(t, want, problem.KindOf(err), err)
			require.ErrorContains(t, err, fmt.Sprint("answered ", status))
		}
	})
}

func TestLocate(t *testing.T) {
	t.Parallel()
	for _, test := range []struct{ kind, url, clone, want string }{
		{forge.GitHub, "", "https://github.com/acme/infra.git", "https://github.com acme/infra"},
		{forge.GitHub, "", "git@github.com:acme/infra.git", "https://github.com acme/infra"},
		{forge.GitHub, "", "acme@acme.ghe.com:acme/infra.git", "https://api.acme.ghe.com acme/infra"},
		{forge.GitHub, "https://api.acme.ghe.com", "https://acme.ghe.com/acme/infra", "https://api.acme.ghe.com acme/infra"},
		{forge.Gitea, "", "https://ann@example.com:3000/git/acme/infra/", "https://example.com:3000/git acme/infra"},
		{forge.Forgejo, "https://example.com:3000/", "ssh://git@example.com:2222/acme/infra.git", "https://example.com:3000 acme/infra"},
		{forge.GitLab, "", "https://example.com/acme/ops/infra.git", "https://example.com acme/ops/infra"},
		{forge.GitLab, "https://example.com/gitlab", "https://example.com/gitlab/acme/infra.git", "https://example.com/gitlab acme/infra"},
		{forge.GitLab, "https://example.com/gitlab", "git@example.com:gitlab/infra.git", "https://example.com/gitlab gitlab/infra"},
		{forge.Gitea, "", "http://example.com/acme/infra", "not sent over plain http://"},
		{forge.Gitea, "", "file:///srv/acme/infra", "address is not known"},
		{forge.Gitea, "", "https://example.com/infra", "OWNER/NAME"},
	} {
		repo, err := forge.Locate(test.kind, test.url, test.clone)
		if strings.HasPrefix(test.want, "https://") {
			require.Equal(t, test.want, repo.URL+" "+repo.Path)
			continue
		}
		require.ErrorContains(t, err, test.want)
	}
}
