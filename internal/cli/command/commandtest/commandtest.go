// Package commandtest runs commands in a test, against a fake server whose replies the test chooses.
//
//	cli := commandtest.New(t, statecmd.State)
//	commandtest.Reply(cli, api.GetState, api.State{Name: "prod"})
//	result := cli.Run("state", "unlock", "prod")
package commandtest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/host/datadir"
)

// CLI is a command line with some of the commands, and the server that they talk to.
type CLI struct {
	// URL is that of the fake server. It is also in TFSTATE_SERVER.
	URL string
	// DataDir is an empty directory. It is also in TFSTATE_DATA_DIR.
	DataDir datadir.Dir

	t        *testing.T
	commands []func() *cobra.Command

	mu       sync.Mutex
	handlers map[string]http.HandlerFunc // by method and path
	calls    map[*api.Spec][]any         // the parameters of each call
}

// New starts a fake server, and sets the environment so that a command sees nothing of the user's own settings or store.
// The test therefore cannot be parallel. Commands are the functions that return the top-level commands to offer.
func New(t *testing.T, commands ...func() *cobra.Command) *CLI {
	t.Helper()
	cli := &CLI{
		DataDir:  datadir.Dir(t.TempDir()),
		t:        t,
		commands: commands,
		handlers: map[string]http.HandlerFunc{},
		calls:    map[*api.Spec][]any{},
	}
	server := httptest.NewServer(http.HandlerFunc(cli.serve))
	t.Cleanup(server.Close)
	cli.URL = server.URL

	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if strings.HasPrefix(name, "TFSTATE_") || strings.HasPrefix(name, "TF_") || name == "NOTIFY_SOCKET" {
			t.Setenv(name, "") // This restores the variable after the test.
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("TFSTATE_SERVER", cli.URL)
	t.Setenv("TFSTATE_DATA_DIR", string(cli.DataDir))
	t.Setenv("TFSTATE_WORK_DIR", t.TempDir())
	t.Setenv("XDG_CONFIG_HOME", t.TempDir())
	t.Setenv("TERM", "dumb")
	return cli
}

// Result is what a command has printed, and its exit status.
type Result struct {
	Stdout, Stderr string
	Status         int
}

// Run runs a command line with nothing on its standard input.
func (cli *CLI) Run(args ...string) Result { return cli.RunWithInput("", args...) }

// RunWithInput runs a command line with input on its standard input.
func (cli *CLI) RunWithInput(input string, args ...string) Result {
	return cli.run(strings.NewReader(input), args)
}

// RunAnswering runs a command line that asks a question. It calls meanwhile when the question is open, and then answers yes.
func (cli *CLI) RunAnswering(meanwhile func(), args ...string) Result {
	return cli.run(io.MultiReader(onRead(meanwhile), strings.NewReader("y\n")), args)
}

// onRead is an empty reader that calls a function.
type onRead func()

func (call onRead) Read([]byte) (int, error) {
	call()
	return 0, io.EOF
}

func (cli *CLI) run(input io.Reader, args []string) Result {
	// The commands are made anew, because they keep the values of their flags.
	var commands []*cobra.Command
	for _, newCommand := range cli.commands {
		commands = append(commands, newCommand())
	}
	var stdout, stderr strings.Builder
	root := command.Root("tfstate", "", commands...)
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would use the arguments of the test binary.
	root.SetIn(input)
	root.SetOut(&stdout)
	root.SetErr(&stderr)
	status := command.Execute(cli.t.Context(), root)
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}

// OK runs a command line that must succeed, and returns its standard output.
func (cli *CLI) OK(args ...string) string {
	cli.t.Helper()
	result := cli.Run(args...)
	require.Zero(cli.t, result.Status, "%q: %s", args, result.Stderr)
	return result.Stdout
}

// Fails runs a command line that must exit with 1, and returns its standard error.
func (cli *CLI) Fails(args ...string) string {
	cli.t.Helper()
	result := cli.Run(args...)
	require.Equal(cli.t, 1, result.Status, "%q: %s%s", args, result.Stdout, result.Stderr)
	return result.Stderr
}
