package importer

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/client"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state/legacy"
)

func candidate(source, name string, content []byte) legacy.Candidate {
	return legacy.Candidate{Source: source, Name: name, Read: func(context.Context) ([]byte, error) { return content, nil }}
}

// newImporter returns an importer whose server has no states, and stores whatever it is sent.
func newImporter(t *testing.T) (Importer, *commandtest.CLI) {
	cli := commandtest.New(t)
	commandtest.Refuse(cli, api.ListVersions, problem.NotFound)
	commandtest.Reply(cli, api.PushState, api.Outcome{Version: &api.Version{Version: 1}})
	commandtest.Handle(cli, api.PullState, func(api.VersionParams) (api.StateFile, error) {
		pushes := commandtest.Calls(cli, api.PushState)
		return pushes[len(pushes)-1].Body, nil
	})
	return Importer{Client: client.New(client.Config{Servers: []string{cli.URL}}), Progress: func(int, int, Result) {}}, cli
}

func TestAnImportGoesOnPastStatesThatFail(t *testing.T) {
	importer, cli := newImporter(t)
	importer.Into = "old/"
	content := fixture.Small("L", 1, "")
	superseded := candidate("5", "good", content)
	superseded.Superseded = "a newer key exists"
	results, err := importer.Run(t.Context(), []legacy.Candidate{
		superseded,
		candidate("4", "good", content),
		candidate("3", "/twin", content),
		candidate("2", "twin", content),
		candidate("1", "text", []byte("text")),
	})
	require.NoError(t, err)
	var got []string
	for _, r := range results {
		got = append(got, r.Name+" "+r.Status)
	}
	require.Equal(t, []string{"old/text failed", "old/twin failed", "old/twin failed", "old/good imported", "old/good superseded"}, got)
	require.Equal(t, "2 and 3 would share this name", results[1].Note)
	require.Equal(t, []api.PushParams{{StateParams: api.OfState("old/good"), Create: true, Body: content}}, commandtest.Calls(cli, api.PushState))
}

func TestAnImportNeverOverwritesAState(t *testing.T) {
	content := fixture.Small("L", 1, "a")
	for _, c := range []struct {
		storedStatus string
		stored       []byte
		status, note string
	}{
		{api.StatusCurrent, content, Present, ""},
		{api.StatusPast, content, Present, "it has been changed or deleted here since"},
		{api.StatusCurrent, fixture.Small("L", 1, "b"), Failed, "the store has a different state of this name, at serial 1; this one has 1"},
		{api.StatusRefused, content, WouldImport, ""},
	} {
		importer, cli := newImporter(t)
		importer.DryRun = c.status == WouldImport
		commandtest.ReplyList(cli, api.ListVersions, api.Version{Version: 1, Status: c.storedStatus, Serial: 1, Lineage: "L", Size: int64(len(c.stored))})
		commandtest.Reply(cli, api.PullState, api.StateFile(c.stored))
		results, err := importer.Run(t.Context(), []legacy.Candidate{candidate("1", "s", content)})
		require.NoError(t, err)
		require.Equal(t, c.status, results[0].Status)
		require.Equal(t, c.note, results[0].Note)
		require.Empty(t, commandtest.Calls(cli, api.PushState))
	}
}

func TestWhatIsReadBackMustBeWhatWasSent(t *testing.T) {
	importer, cli := newImporter(t)
	commandtest.Reply(cli, api.PullState, api.StateFile("{}"))
	results, err := importer.Run(t.Context(), []legacy.Candidate{candidate("1", "s", fixture.Small("L", 1, ""))})
	require.NoError(t, err)
	require.Equal(t, Failed, results[0].Status)
	require.Contains(t, results[0].Note, "differs from what was sent")
}

func TestAnImportStopsIfTheTokenIsNotAccepted(t *testing.T) {
	importer, cli := newImporter(t)
	commandtest.Refuse(cli, api.ListVersions, problem.Unauthenticated)
	content := fixture.Small("L", 1, "")
	results, err := importer.Run(t.Context(), []legacy.Candidate{candidate("1", "a", content), candidate("2", "b", content)})
	require.Equal(t, problem.Unauthenticated, problem.KindOf(err))
	require.Len(t, results, 1)
}

func TestFindFiles(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{
		"prod/app.TFSTATE", "prod/app.tfstate.backup", "prod/.terraform/terraform.tfstate", "busy.tfstate", ".busy.tfstate.lock.info",
	} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(name), 0o600))
	}
	found, err := FindFiles(dir)
	require.NoError(t, err)
	require.Len(t, found, 2)

	_, err = found[0].Read(t.Context())
	require.EqualError(t, err, "it is locked")
	require.Equal(t, "prod/app", found[1].Name)
	content, err := found[1].Read(t.Context())
	require.NoError(t, err)
	require.Equal(t, "prod/app.TFSTATE", string(content))

	require.NoError(t, os.WriteFile(found[1].Source, []byte("{\n\"caf\xe9\": 1}"), 0o600))
	_, err = found[1].Read(t.Context())
	require.ErrorContains(t, err, "app.TFSTATE:2: column 5 is not UTF-8")

	_, err = FindFiles(found[1].Source)
	require.ErrorContains(t, err, "is not a folder")
}

func TestALinkToAFolderWithStatesIsReported(t *testing.T) {
	dir, states := t.TempDir(), t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(states, "app.tfstate"), nil, 0o600))
	require.NoError(t, os.Symlink(states, filepath.Join(dir, "prod")))
	require.NoError(t, os.Symlink(t.TempDir(), filepath.Join(dir, "modules")))
	found, err := FindFiles(dir)
	require.NoError(t, err)
	require.Len(t, found, 1)
	require.Equal(t, "prod", found[0].Name)
	_, err = found[0].Read(t.Context())
	require.ErrorContains(t, err, "links are not followed")
}
