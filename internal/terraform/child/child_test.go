package child

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func shell(script string, args ...string) *exec.Cmd {
	return exec.CommandContext(context.Background(), "/bin/sh", append([]string{"-c", script, "test"}, args...)...)
}

// blockedInput returns a standard input on which the shell's read waits until the test ends.
func blockedInput(t *testing.T) *os.File {
	read, write, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() {
		read.Close()
		write.Close()
	})
	return read
}

// onReady collects output, and calls ready when the line "ready" has arrived.
type onReady struct {
	text  strings.Builder
	ready func()
}

func (w *onReady) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte("ready\n")) {
		w.ready()
	}
	return w.text.Write(p)
}

func TestOutputAndExitCode(t *testing.T) {
	t.Parallel()
	var stdout, stderr bytes.Buffer
	cmd := shell("echo out; echo err >&2; exit 3")
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	require.EqualError(t, Run(t.Context(), cmd, Program), "exit status 3")
	require.Equal(t, "out\n", stdout.String())
	require.Equal(t, "err\n", stderr.String())
	require.Equal(t, 3, ExitCode(cmd.ProcessState))

	cmd = shell("kill -s KILL $$")
	require.Error(t, Run(t.Context(), cmd, Program))
	require.Equal(t, 137, ExitCode(cmd.ProcessState))
}

func TestNothingStartsOnceTheContextHasEnded(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("lost the lock")
	cancel(cause)
	cmd := shell("exit 0")
	require.Equal(t, cause, Run(ctx, cmd, Program))
	require.Nil(t, cmd.Process)
}

type failingWriter struct{}

func (failingWriter) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestALogThatCannotBeWrittenDoesNotStopTheChild(t *testing.T) {
	t.Parallel()
	cmd := shell(`printf '%300000s' ''`) // This is more than a pipe holds.
	cmd.Stdout = failingWriter{}
	require.NoError(t, Run(t.Context(), cmd, Program))
}

// reportSignals prints the name of the first signal that it gets, and then ends well. It keeps busy meanwhile,
// because a shell can miss a signal that arrives just before it begins to wait for input.
const reportSignals = `
trap 'echo INT; exit 0' INT
trap 'echo TERM; exit 0' TERM
echo ready
while :; do :; done`

func TestAnInterruptedChildIsWaitedFor(t *testing.T) {
	t.Parallel()
	sigterm := Signalled{Signal: syscall.SIGTERM}
	for name, test := range map[string]struct {
		reach Reach
		cause error
		want  string
	}{
		"an engine":                  {Program, context.Canceled, "INT"},
		"an engine, after SIGTERM":   {Program, sigterm, "INT"},
		"a command, after SIGINT":    {Group, Signalled{Signal: os.Interrupt}, "INT"},
		"a command, after SIGTERM":   {Group, sigterm, "TERM"},
		"at a terminal, for a cause": {Terminal, errors.New("lost the lock"), "INT"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, cancel := context.WithCancelCause(t.Context())
			output := &onReady{ready: func() { cancel(test.cause) }}
			cmd := shell(reportSignals)
			cmd.Stdout = output
			require.NoError(t, Run(ctx, cmd, test.reach))
			require.Equal(t, "ready\n"+test.want+"\n", output.text.String())
		})
	}
}

func TestGroupReachesTheChildsChildren(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	output := &onReady{ready: cancel}
	cmd := shell(`trap 'echo outer' INT; /bin/sh -c "$1"; exit 0`, reportSignals)
	cmd.Stdout = output
	require.NoError(t, Run(ctx, cmd, Group))
	require.Equal(t, "ready\nINT\nouter\n", output.text.String())
}

func TestRunEndsAlthoughAGrandchildKeepsTheOutputOpen(t *testing.T) {
	t.Parallel()
	var stdout bytes.Buffer
	cmd := shell(`read -r _ <&3 & echo done`)
	cmd.ExtraFiles = []*os.File{blockedInput(t)}
	cmd.Stdout = &stdout
	require.NoError(t, Run(t.Context(), cmd, Program))
	require.Equal(t, "done\n", stdout.String())
}

func TestRunEndsAlthoughAGrandchildKeepsPrinting(t *testing.T) {
	t.Parallel()
	// Each ends at its first write to the closed pipe.
	for _, printer := range []string{"while echo more; do sleep 0.1; done", "while echo more; do :; done"} {
		var stdout bytes.Buffer
		cmd := shell("echo done; " + printer + " &")
		cmd.Stdout = &stdout
		require.NoError(t, Run(t.Context(), cmd, Program))
		require.True(t, strings.HasPrefix(stdout.String(), "done\n"))
	}
}

// closeInput does to a guard what the death of this process would, and waits for the guard to finish.
func closeInput(t *testing.T, g *guard) {
	require.NoError(t, g.input.Close())
	_ = g.cmd.Wait() // The exit status is that of the script's last command, and means nothing.
}

func TestTheGuardInterruptsAnOrphan(t *testing.T) {
	t.Parallel()
	orphan := shell(reportSignals)
	stdout, err := orphan.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, orphan.Start())
	t.Cleanup(func() { _ = orphan.Process.Kill() })
	_, err = io.ReadFull(stdout, make([]byte, len("ready\n")))
	require.NoError(t, err)

	guard, err := startGuard(stopScript, nil)
	require.NoError(t, err)
	guard.tell(fmt.Sprintf("%d %d", orphan.Process.Pid, orphan.Process.Pid))
	require.NoError(t, guard.input.Close())
	rest, err := io.ReadAll(stdout)
	require.NoError(t, err)
	require.Equal(t, "INT\n", string(rest))
	require.NoError(t, orphan.Wait())
	_ = guard.cmd.Wait()
}

func TestADismissedGuardLeavesTheChildAlone(t *testing.T) {
	t.Parallel()
	running := shell(`read -r _; exit 7`)
	stdin, err := running.StdinPipe()
	require.NoError(t, err)
	require.NoError(t, running.Start())

	guard, err := startGuard(stopScript, nil)
	require.NoError(t, err)
	guard.tell(fmt.Sprintf("%d %d", running.Process.Pid, running.Process.Pid))
	guard.tell("dismissed")
	closeInput(t, guard)
	require.NoError(t, stdin.Close())
	require.EqualError(t, running.Wait(), "exit status 7")
}

func TestScratch(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "scratch")
	require.NoError(t, os.MkdirAll(filepath.Join(dir, "left over"), 0o700))
	remove, err := Scratch(dir)
	require.NoError(t, err)
	require.NoDirExists(t, filepath.Join(dir, "left over"))
	info, err := os.Stat(dir)
	require.NoError(t, err)
	require.Equal(t, os.ModeDir|0o700, info.Mode())
	remove()
	require.NoDirExists(t, dir)
}

func TestTheGuardRemovesAFolder(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "a folder")
	require.NoError(t, os.Mkdir(dir, 0o700))
	guard, err := startGuard(removeScript, nil, dir)
	require.NoError(t, err)
	closeInput(t, guard)
	require.NoDirExists(t, dir)
}
