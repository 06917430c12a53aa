package cli

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// These commands ask only on a terminal, since scripts have always run them without --yes.

func TestDismissAsksAndLeavesAWriteThatWasRefusedMeanwhile(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	admin := member.Admin()
	admin.Want(200, "POST", "/states/app", fixture.Small("L", 1, ""))
	refuse := func(lineage string) { admin.Want(409, "POST", "/states/app", fixture.Small(lineage, 1, "")) }
	answer := func(question, keys string, meanwhile func()) (unresolved int, err error) {
		cmd := member.Command("state", "dismiss", "app")
		term := harness.InTerminal(t, cmd)
		term.WaitFor(question)
		meanwhile()
		term.Press(keys)
		err = cmd.Wait()
		return harness.Decode[api.State](t, admin.Want(200, "GET", "/api/v1/state?name=app", nil)).Refused, err
	}
	refuse("first")

	unresolved, err := answer(`Dismiss 1 refused write of app\?`, "n\n", func() {})
	require.Error(t, err)
	require.Equal(t, 1, unresolved)

	unresolved, err = answer(`Dismiss 1 refused write of app\?`, "y\n", func() { refuse("second") })
	require.Error(t, err)
	require.Equal(t, 2, unresolved)

	unresolved, err = answer(`Dismiss 2 refused writes of app\?`, "y\n", func() {})
	require.NoError(t, err)
	require.Zero(t, unresolved)
}

func TestPruneAsksBeforeItRemoves(t *testing.T) {
	t.Parallel()
	member := harness.NewSingleMember(t)
	cmd := member.Command("backup", "prune", "file://"+t.TempDir(), "--key-file", harness.NewKeyFile(t))
	term := harness.InTerminal(t, cmd)
	term.WaitFor(`Remove for good what is needed only to restore a moment before`)
	term.Press("n\n")
	term.WaitFor(`not confirmed`)
	require.Error(t, cmd.Wait())
}
