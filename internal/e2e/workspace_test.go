package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// withEachClient runs test with terraform and with tofu.
func withEachClient(t *testing.T, test func(t *testing.T, engine string)) {
	t.Helper()
	t.Parallel()
	for _, engine := range []string{"terraform", "tofu"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			test(t, engine)
		})
	}
}

// workspace is a folder in which a real client runs.
type workspace struct {
	tb          testing.TB
	engine, dir string
	env         []string
}

func newWorkspace(tb testing.TB, engine, token, backend, main string) *workspace {
	tb.Helper()
	w := &workspace{tb: tb, engine: tool(tb, engine), dir: tb.TempDir()}
	w.env = cleanEnv(w.dir, "TF_HTTP_PASSWORD="+token, "TF_CLI_ARGS=-no-color", "TF_INPUT=0")
	w.write("backend.tf", backend)
	w.write("main.tf", main)
	return w
}

// workspace returns an initialized workspace whose backend block is as the command line prints it.
func (m *member) workspace(engine, token, name, main string) *workspace {
	m.tb.Helper()
	w := newWorkspace(m.tb, engine, token, m.ok("backend", name), main)
	w.ok("init")
	return w
}

func (w *workspace) path(name string) string { return filepath.Join(w.dir, name) }

func (w *workspace) write(name, text string) { writeFile(w.tb, w.path(name), []byte(text)) }

func (w *workspace) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(w.tb.Context(), w.engine, args...)
	cmd.Dir, cmd.Env = w.dir, w.env
	return cmd
}

func (w *workspace) run(args ...string) result {
	w.tb.Helper()
	return start(w.tb, w.command(args...))()
}

func (w *workspace) ok(args ...string) string {
	w.tb.Helper()
	return succeeded(w.tb, w.run(args...))
}

func (w *workspace) apply(args ...string) {
	w.tb.Helper()
	w.ok(append([]string{"apply", "-auto-approve"}, args...)...)
}

func (w *workspace) requireNoChanges() {
	w.tb.Helper()
	w.ok("plan", "-detailed-exitcode")
}

func (w *workspace) resources() []string {
	w.tb.Helper()
	return strings.Fields(w.ok("state", "list"))
}

func resource(name string) string { return fmt.Sprintf("resource \"terraform_data\" %q {}\n", name) }

// gatedResource is one whose creation waits for the test.
func gatedResource(name string) string {
	return fmt.Sprintf(`resource "terraform_data" %q {
  provisioner "local-exec" {
    command = "touch started; for i in $(seq 2400); do [ -e proceed ] || [ ! -e started ] && break; sleep 0.05; done"
  }
}
`, name)
}

// pausedApply is an apply that has begun to create a gatedResource.
type pausedApply struct {
	*workspace
	cmd  *exec.Cmd
	wait func() result
}

func (w *workspace) applyUpToGate(args ...string) pausedApply {
	w.tb.Helper()
	cmd := w.command(append([]string{"apply", "-auto-approve"}, args...)...)
	p := pausedApply{w, cmd, start(w.tb, cmd)}
	eventually(w.tb, func() error {
		_, err := os.Stat(w.path("started"))
		return err
	})
	return p
}

func (p pausedApply) finish() result {
	p.tb.Helper()
	p.write("proceed", "")
	return p.wait()
}

func (p pausedApply) kill() {
	p.tb.Helper()
	require.NoError(p.tb, p.cmd.Process.Kill())
	p.finish()
}
