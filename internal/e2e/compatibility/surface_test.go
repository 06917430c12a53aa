package compatibility

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli"
	"tfstate/internal/config"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/harness"
)

// The public surface is all that a user's program can depend on. Each test here lists one part of it,
// as lines of text, and compares those with a file in testdata/surface. A line may be added, and never removed.

var recordSurface = flag.Bool("surface.record", false, "add the lines that are new to the files in testdata/surface")

// surface is a set of lines.
type surface map[string]bool

func (s surface) add(format string, args ...any) { s[fmt.Sprintf(format, args...)] = true }

// lacks returns those of the recorded lines that are not in s.
func (s surface) lacks(recorded []string) []string {
	return slices.DeleteFunc(slices.Clone(recorded), func(line string) bool { return s[line] })
}

func recordPath(name string) string { return filepath.Join("testdata", "surface", name+".txt") }

func recordedLines(t *testing.T, name string) []string {
	t.Helper()
	text, err := os.ReadFile(recordPath(name))
	if !*recordSurface {
		require.NoError(t, err)
	}
	return strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
}

func (s surface) requireRecorded(t *testing.T, name string) {
	t.Helper()
	recorded := recordedLines(t, name)
	missing := s.lacks(recorded)
	require.Empty(t, strings.Join(missing, "\n"), "a release had these, so every later release must have them too")

	if *recordSurface {
		lines := slices.Sorted(maps.Keys(s))
		harness.WriteFile(t, recordPath(name), []byte(strings.Join(lines, "\n")+"\n"))
		return
	}
	require.NotEmpty(t, recorded)
}

// The comparison that the other tests rely on notices a removed line, and accepts an added one.
func TestSurfaceMayGrowAndNotShrink(t *testing.T) {
	t.Parallel()
	now := surface{"kept": true, "added": true}
	assert.Empty(t, now.lacks([]string{"kept"}))
	assert.Equal(t, []string{"removed"}, now.lacks([]string{"kept", "removed"}))
}

// No command, alias or flag goes missing, and no flag changes its type or default.
func TestSurfaceOfCommands(t *testing.T) {
	t.Parallel()
	found := surface{}
	addCommand(found, cli.Root())
	found.requireRecorded(t, "commands")
}

var variableInUsage = regexp.MustCompile(`\$TFSTATE_\w+`)

func addCommand(found surface, cmd *cobra.Command) {
	path := cmd.CommandPath()
	found.add("%s", path)
	for _, alias := range cmd.Aliases {
		found.add("%s is also %s", path, alias)
	}
	cmd.LocalFlags().VisitAll(func(option *pflag.Flag) {
		found.add("%s --%s: %s, default %q", path, option.Name, option.Value.Type(), option.DefValue)
		if option.Shorthand != "" {
			found.add("%s --%s is also -%s", path, option.Name, option.Shorthand)
		}
		for _, variable := range variableInUsage.FindAllString(option.Usage, -1) {
			found.add("%s --%s is also %s", path, option.Name, variable)
		}
		if cmd.PersistentFlags().Lookup(option.Name) != nil {
			found.add("%s --%s holds for every command under it", path, option.Name)
		}
	})
	for _, child := range cmd.Commands() {
		addCommand(found, child)
	}
}

// No setting goes missing, or changes its variable, flag or default.
func TestSurfaceOfSettings(t *testing.T) {
	t.Parallel()
	found := surface{}
	for _, setting := range config.Settings() {
		found.add("%s is also $%s", setting.Key, setting.Variable)
		if setting.Default != "" {
			found.add("%s has the default %s", setting.Key, setting.Default)
		}
		if setting.Flag != "" {
			found.add("%s is also --%s", setting.Key, setting.Flag)
		}
	}
	for _, key := range config.LegacyKeys() {
		found.add("%s is accepted, as in terraform-backend-etcd", key)
	}
	found.requireRecorded(t, "settings")
}

var pathVariable = regexp.MustCompile(`\{[^}]*\}`)

// No route loses a method. To list them, the test sends a method that none takes, and reads the Allow header.
func TestSurfaceOfRoutes(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_REMOTE_TERMINATION=true")
	paths := []string{
		"/", "/ui/states", "/states/NAME", "/outputs/NAME", "/state", "/lock", "/termination", "/hooks/NAME",
		"/health", "/livez", "/readyz", "/metrics",
	}
	paths = append(paths, servedOpenAPI(t, member).Paths.InMatchingOrder()...)

	found := surface{}
	for _, path := range paths {
		allowed := member.Admin().Want(405, "PROBE", path, nil).Header.Get("Allow")
		for method := range strings.SplitSeq(allowed, ", ") {
			found.add("%s %s", path, method)
		}
	}
	// The other protocols' paths have parts that vary, so they are taken from a server's own table.
	for _, route := range daemontest.Start(t).Routes {
		if !strings.HasPrefix(route.Path, api.Prefix) && !strings.HasPrefix(route.Path, "/ui") {
			found.add("%s %s", pathVariable.ReplaceAllString(route.Path, "NAME"), route.Method)
		}
	}
	found.requireRecorded(t, "routes")
}

var (
	metricType   = regexp.MustCompile(`(?m)^# TYPE (tfstate_\w+) (\w+)$`)
	metricLabel  = regexp.MustCompile(`(\w+)="`)
	metricSeries = regexp.MustCompile(`(?m)^(tfstate_\w+)\{(.*)\} `)
)

// No metric goes missing, changes its type or loses a label.
func TestSurfaceOfMetrics(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	recorded := recordedLines(t, "metrics")
	var found surface
	// Some appear only once the member has measured their subject.
	harness.Eventually(t, func() error {
		found = metricsIn(string(member.Admin().Want(200, "GET", "/metrics", nil).Body))
		missing := found.lacks(recorded)
		return harness.Check(len(missing) == 0, "these are missing: %q", missing)
	})
	found.requireRecorded(t, "metrics")
}

func metricsIn(text string) surface {
	found := surface{}
	for _, match := range metricType.FindAllStringSubmatch(text, -1) {
		found.add("%s is a %s", match[1], match[2])
	}
	for _, match := range metricSeries.FindAllStringSubmatch(text, -1) {
		for _, label := range metricLabel.FindAllStringSubmatch(match[2], -1) {
			found.add("%s has the label %s", match[1], label[1])
		}
	}
	return found
}

// Each kind of outcome keeps its exit status.
func TestSurfaceOfExitStatuses(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	chainFile := surfaceChain(t)

	found := surface{}
	found.add("%d: success", member.CLI("state", "list").ExitCode)
	found.add("%d: a failure", member.CLI("state", "pull", "absent").ExitCode)
	found.add("%d: an unknown command", member.CLI("state", "absent").ExitCode)
	found.add("%d: an unknown flag", member.CLI("state", "list", "--absent").ExitCode)
	found.add("%d: exec of a command that exits with 7", member.CLI("exec", "a", "--", "sh", "-c", "exit 7").ExitCode)
	found.add("%d: exec of a command that SIGTERM ends", member.CLI("exec", "a", "--", "sh", "-c", "kill -TERM $$").ExitCode)
	found.add("%d: a plan with changes", member.CLI("chain", "plan", chainFile).ExitCode)
	found.add("%d: a plan with changes, under --detailed-exitcode",
		member.CLI("chain", "plan", chainFile, "--detailed-exitcode").ExitCode)

	serveWithWrongSetting := func(env ...string) int {
		cmd := exec.CommandContext(t.Context(), harness.Binary(t), "serve")
		cmd.Env = harness.CleanEnv(t, t.TempDir(), append(env, "TFSTATE_GZIP=wrong")...)
		return harness.Run(t, cmd).ExitCode
	}
	found.add("%d: serve with a wrong setting", serveWithWrongSetting())
	found.add("%d: serve with a wrong setting, under systemd",
		serveWithWrongSetting("NOTIFY_SOCKET="+filepath.Join(t.TempDir(), "notify")))
	found.requireRecorded(t, "exit-statuses")
}

// surfaceChain writes a chain of one module, which needs no provider, and returns its file.
func surfaceChain(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "app"), 0o700))
	harness.WriteFile(t, filepath.Join(dir, "app", "main.tf"), []byte(`
variable "text" { default = "a" }
resource "terraform_data" "a" { input = var.text }
output "value" { value = terraform_data.a.output }
`))
	return harness.WriteFile(t, filepath.Join(dir, "chain.yaml"), []byte(`
apiVersion: tfstate/v1
name: surface
engine: tofu
modules: [{name: app, path: app}]
`))
}
