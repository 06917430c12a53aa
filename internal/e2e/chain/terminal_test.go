package chain

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// On a terminal, a chain asks before each module and shows its progress, and Ctrl-C under exec interrupts the engine once.
func TestPromptsAndCtrlCWorkOnATerminal(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	project := member.Project().WriteGatedChain("terraform")
	cmd := project.Command("chain", "apply", ".")
	term := harness.InTerminal(t, cmd)
	term.WaitFor(`(?s)terraform_data.held will be created.*Apply this plan to module held \(\+2 ~0 -0\)\?`)
	term.Press("y\n")
	term.WaitFor(`. held  apply +\d+s  terraform_data.held.*\n· next  queued`)
	require.NotContains(t, term.Text(), "held | terraform_data.first: Creating")
	project.OpenGate()
	term.WaitFor(`Apply this plan to module next`)
	term.Press("y\n")
	term.WaitFor(`next +applied +1 +0 +0`)
	require.NoError(t, cmd.Wait())

	// Under exec the engine asks for itself, and gets the terminal's Ctrl-C only from the terminal.
	project = member.Project().Write("main.tf", harness.EmptyBackend+harness.HeldResource)
	project.OK("exec", "app", "--", "terraform", "init")
	cmd = project.Command("exec", "app", "--", "terraform", "apply")
	term = harness.InTerminal(t, cmd)
	term.WaitFor(`Enter a value`)
	term.Press("yes\n")
	project.WaitAtGate()
	term.Press("\x03")
	term.WaitFor(`Interrupt received`)
	require.Error(t, cmd.Wait())
	require.NotContains(t, term.Text(), "Two interrupts")
	require.Contains(t, member.OK("state", "pull", "app"), `"first"`)
}
