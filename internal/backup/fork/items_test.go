package fork

import (
	"archive/tar"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain/applied"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/problem"
	"tfstate/internal/store/storetest"
)

func TestSecretsAreKeptAndAdopted(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	a.setSecret("db", "shared")
	cluster, since := a.split()
	a.setSecret("db", "private 2")
	a.setSecret("db", "private 3")
	a.setSecret("same", "typed twice")
	largest := strings.Repeat("x", api.MaxSecretValue)
	a.setSecret("large", largest)
	generated, err := a.Secrets.Ensure(ctx, admin, "generated", api.Recipe{Prefix: "private"})
	require.NoError(t, err)
	cluster.setSecret("db", "the cluster's 2")
	cluster.setSecret("same", "typed twice")

	cluster.take(a.save(since))
	require.Equal(t, []string{"secret db differs", "secret db differs", "secret generated added", "secret large added"}, cluster.listed())
	require.Equal(t, "the cluster's 2", cluster.secret("db", 0))
	kept := cluster.kept()
	require.Equal(t, "version 3, the current value there", kept[1].Detail)
	require.Equal(t, "private 2", string(cluster.content(kept[0].ID)))
	require.Equal(t, kept[0].ID, cluster.entries("fork.read")[0].Target)

	cluster.must(cluster.Dismiss(ctx, admin, kept[0].ID))
	for _, each := range kept[1:] {
		cluster.must(cluster.Adopt(ctx, admin, each.ID))
	}
	require.Equal(t, "private 3", cluster.secret("db", 0))
	require.Equal(t, "the cluster's 2", cluster.secret("db", 2))
	require.Equal(t, generated.Value, cluster.secret("generated", 0))
	require.Equal(t, largest, cluster.secret("large", 0))
	rotated, err := cluster.Secrets.Rotate(ctx, admin, "generated", api.SecretRequest{}, "")
	require.NoError(t, err)
	require.True(t, strings.HasPrefix(rotated.Value, "private"), "the recipe is lost")

	require.NotContains(t, fmt.Sprint(kept, cluster.entries("")), "private")
	require.Empty(t, cluster.listed())
	require.Empty(t, storetest.Keys(t, cluster.Store, "chunk/"))
	require.Equal(t, problem.NotFound, kindOf(cluster.Adopt(ctx, admin, kept[1].ID)))
}

func TestTokensAreKeptAndAdopted(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	leaked := a.newToken("ci")
	a.newToken("untouched")
	cluster, since := a.split()
	a.must(a.Tokens.Revoke(ctx, admin, api.TokenParams{Name: "ci"}))
	replacement := a.newToken("ci")
	cluster.newToken("only-here")

	cluster.take(a.save(since))
	require.Equal(t, []string{"token ci deleted", "token ci added"}, cluster.listed())
	revocation, creation := cluster.kept()[0].ID, cluster.kept()[1].ID
	require.Equal(t, problem.Conflict, kindOf(cluster.Adopt(ctx, admin, creation)), "the name is taken")
	require.True(t, cluster.accepts(leaked))
	require.False(t, cluster.accepts(replacement))

	cluster.must(cluster.Adopt(ctx, admin, revocation))
	cluster.must(cluster.Adopt(ctx, admin, creation))
	require.False(t, cluster.accepts(leaked))
	require.True(t, cluster.accepts(replacement))
}

func TestASessionThatWasEndedThereEndsHere(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	sessionsOf := func(s *side) *auth.Sessions { return auth.NewSessions(s.Tokens, time.Hour, nil) }
	begin := func() api.NewSession {
		session, err := sessionsOf(a).Begin(ctx, admin, auth.Login{Time: time.Now()}, api.ConsoleClient)
		require.NoError(t, err)
		return session
	}
	ended, untouched := begin(), begin()
	cluster, since := a.split()
	a.must(sessionsOf(a).Revoke(ctx, admin, ended.ID))
	begin()

	cluster.take(a.save(since))
	require.Empty(t, cluster.listed())
	left, err := sessionsOf(cluster).List(ctx, admin, "", api.Paging{})
	require.NoError(t, err)
	require.Equal(t, []api.Session{untouched.Session}, left.Items)
}

func TestAdoptingARevocationSparesANewerTokenOfThatName(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	a.newToken("ci")
	cluster, since := a.split()
	a.must(a.Tokens.Revoke(ctx, admin, api.TokenParams{Name: "ci"}))
	cluster.take(a.save(since))

	cluster.must(cluster.Tokens.Revoke(ctx, admin, api.TokenParams{Name: "ci"}))
	newer := cluster.newToken("ci")
	cluster.must(cluster.Adopt(ctx, admin, cluster.kept()[0].ID))
	require.True(t, cluster.accepts(newer))
}

func TestDeletionsAreListedAndNotCarriedOut(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	for _, name := range []api.StateName{"deleted", "purged", "deleted-twice", "untouched"} {
		a.write(name, doc(1, ""))
	}
	a.setSecret("removed", "value")
	cluster, since := a.split()
	a.must(a.States.Delete(ctx, admin, "deleted"))
	a.must(a.States.Delete(ctx, admin, "deleted-twice"))
	a.must(a.States.Purge(ctx, admin, "purged"))
	a.must(a.Secrets.Remove(ctx, admin, "removed"))
	cluster.must(cluster.States.Delete(ctx, admin, "deleted-twice"))
	cluster.setSecret("removed", "rotated")
	cluster.setSecret("only-here", "value")

	cluster.take(a.save(since))
	require.Equal(t, []string{"secret removed deleted", "state deleted deleted", "state purged deleted"}, cluster.listed())
	for _, kept := range cluster.kept() {
		_, err := cluster.Adopt(ctx, admin, kept.ID)
		require.Contains(t, problem.HintOf(err), "`tfstate "+kept.Kind+" rm "+kept.Name+"`")
		cluster.must(cluster.Dismiss(ctx, admin, kept.ID))
	}
	require.Equal(t, "rotated", cluster.secret("removed", 0))
	require.Equal(t, "1:current", cluster.history("deleted"))
}

func untar(t *testing.T, content []byte) map[string][]byte {
	t.Helper()
	files := map[string][]byte{}
	in := tar.NewReader(bytes.NewReader(content))
	for {
		header, err := in.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		files[header.Name], err = io.ReadAll(in)
		require.NoError(t, err)
	}
}

func TestAChainsRecordsAreKeptWithTheirUploads(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	cluster, since := a.split()
	shop := api.InstanceID{Chain: "shop", Instance: "prod"}
	instances := applied.New(a.Store, a.Blobs, a.States, a.Audit, limits, time.Now)
	upload := func(content []byte) string {
		uploaded, err := instances.Upload(ctx, admin, shop, "", bytes.NewReader(content))
		require.NoError(t, err)
		return uploaded.ID
	}
	source := fixture.Random(1, 700<<10)
	a.must(a.States.Lock(ctx, admin, shop.Name(), api.LockInfo{ID: "run"}, 0))
	a.must(instances.Record(ctx, admin, shop, "run", api.AppliedModule{
		Name: "app", Progress: api.ProgressDone, Engine: "tofu",
		Parts: map[string]string{api.PartSource: upload(source), api.PartInputs: upload([]byte("inputs"))},
	}))
	document, err := instances.Claim(ctx, a.Store.Change(), admin, shop, upload([]byte("the chain file")))
	require.NoError(t, err)
	ref, err := json.Marshal(document)
	require.NoError(t, err)
	a.put("submitted/shop/prod/", fmt.Appendf(nil, `{"spec":{"by":"ann","document":%s}}`, ref))
	a.put("run/shop/prod/01", []byte("run"))
	a.put("run-log/shop/prod/01/00", []byte("log"))
	a.put("newer/\x00kind", []byte("from a newer release"))
	a.put("newer/same", []byte("same"))
	cluster.put("newer/same", []byte("same"))

	cluster.take(a.save(since))
	cluster.must(cluster.Blobs.CollectAll(ctx))
	require.Equal(t,
		[]string{"chain shop/prod added", "module shop/prod/app added", "record newer/\x00kind added", "runs shop/prod added"}, cluster.listed())
	kept := cluster.kept()
	require.Equal(t, "ann", kept[0].Actor)
	require.Equal(t, "the chain file", string(untar(t, cluster.content(kept[0].ID))["uploads/submission"]))
	module := untar(t, cluster.content(kept[1].ID))
	require.Equal(t, source, module["uploads/source"])
	require.Equal(t, "inputs", string(module["uploads/inputs"]))
	require.Contains(t, string(module["records/applied%2Fshop%2Fprod%2Fapp"]), `"engine":"tofu"`)
	require.Equal(t, map[string][]byte{"records/newer%2F%00kind": []byte("from a newer release")}, untar(t, cluster.content(kept[2].ID)))
	require.Len(t, untar(t, cluster.content(kept[3].ID)), 2)

	found, err := cluster.States.Verify(ctx)
	require.NoError(t, err)
	require.Zero(t, found.Damaged)
}

func TestOnlyAnAdministratorReachesWhatWasKept(t *testing.T) {
	t.Parallel()
	a, ctx := newSide(t), t.Context()
	cluster, since := a.split()
	a.setSecret("db", "value")
	cluster.take(a.save(since))
	id := cluster.kept()[0].ID

	writer := auth.Caller{Grants: []acl.Grant{{Right: acl.Write, Pattern: "secrets/*"}}}
	require.Equal(t, problem.Forbidden, kindOf(cluster.List(ctx, writer, "", 1)))
	require.Equal(t, problem.Forbidden, kindOf(cluster.Adopt(ctx, writer, id)))
	require.Equal(t, problem.Forbidden, kindOf(cluster.Dismiss(ctx, writer, id)))
	_, _, err := cluster.Read(ctx, writer, id)
	require.Equal(t, problem.Forbidden, problem.KindOf(err))
}

// This literal is the stored format.
func TestStoredJSON(t *testing.T) {
	const literal = `{"kind":"secret","name":"n","change":"added","member":"a","time":"2026-01-02T03:04:05Z","actor":"ann","detail":"d",` +
		`"content":{"id":"i","size":1,"digest":"d","added":2},"recipe":{"length":3}}`
	var stored item
	require.NoError(t, json.Unmarshal([]byte(literal), &stored))
	written, err := json.Marshal(stored)
	require.NoError(t, err)
	require.Equal(t, literal, string(written))
}

func TestAModuleThatOnlyOneMemberHadIsKeptWithItsFiles(t *testing.T) {
	t.Parallel()
	a := newSide(t)
	cluster, since := a.split()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "main.tf"), []byte("# only here"), 0o600))
	packed, err := modules.Pack(dir)
	require.NoError(t, err)
	hasRoom := func(context.Context) error { return nil }
	registry := modules.New(modules.Config{Store: a.Store, Blobs: a.Blobs, Audit: a.Audit, CheckRoom: hasRoom, Now: time.Now})
	params := api.PublishParams{PublishedParams: api.PublishedParams{Name: "acme/net/any", Version: "1.0.0"}, DocsSize: packed.DocsSize}
	a.must(registry.Publish(t.Context(), admin, params, bytes.NewReader(packed.Body)))

	cluster.take(a.save(since))
	require.Equal(t, []string{"published acme/net/any 1.0.0 added"}, cluster.listed())
	require.Equal(t, packed.Body[packed.DocsSize:], cluster.content(cluster.kept()[0].ID))
}
