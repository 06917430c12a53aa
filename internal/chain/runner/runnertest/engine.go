package runnertest

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/host/disk"
)

// Main is the TestMain of a package whose tests run chains. It puts the test binary first on PATH under the name
// terraform. When the binary is started under that name, it acts as the stand-in engine.
func Main(m *testing.M) {
	if filepath.Base(os.Args[0]) == "terraform" {
		os.Exit(runEngine(os.Args[1], os.Args[2:]))
	}
	dir, err := os.MkdirTemp("", "runnertest")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	self, err := os.Executable()
	if err != nil {
		panic(err)
	}
	if err := errors.Join(os.Symlink(self, filepath.Join(dir, "terraform")), os.Setenv("PATH", dir+":"+os.Getenv("PATH"))); err != nil {
		panic(err)
	}
	m.Run()
}

const journalVariable = "RUNNERTEST_JOURNAL"

// Journal is a file in which the stand-in engine notes each of its commands.
type Journal struct{ file string }

// NewJournal returns an empty journal.
func NewJournal(tb testing.TB) Journal {
	return Journal{file: filepath.Join(tb.TempDir(), "journal")}
}

// Environ returns the environment for a host whose engines write to the journal.
func (j Journal) Environ() []string {
	// Under the race detector, a process would otherwise pause for a second as it ends.
	return []string{journalVariable + "=" + j.file, "GORACE=atexit_sleep_ms=0"}
}

// Take returns the commands since it was last called, such as "plan network".
func (j Journal) Take(tb testing.TB) []string {
	commands := j.Peek(tb)
	require.NoError(tb, os.RemoveAll(j.file))
	return commands
}

// Peek is Take, but leaves the commands in the journal.
func (j Journal) Peek(tb testing.TB) []string {
	text, err := os.ReadFile(j.file)
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	require.NoError(tb, err)
	return strings.Split(strings.TrimSpace(string(text)), "\n")
}

func noteInJournal(command string) error {
	file, err := os.OpenFile(os.Getenv(journalVariable), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600) //nolint:gosec // the test names it
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, command, moduleName())
	return errors.Join(err, file.Close())
}

func moduleName() string { return path.Base(os.Getenv("TF_HTTP_ADDRESS")) }

const driftVariable = "RUNNERTEST_DRIFT"

// Drift returns an entry for a host's environment. With it a module has changes, though its files, inputs and state are the same.
func Drift(module string) string { return driftVariable + "=" + module }

// stateFile is a state in Terraform's form. A plan file is the state that its apply will save.
type stateFile struct {
	Lineage   string            `json:"lineage"`
	Serial    uint64            `json:"serial"`
	Outputs   map[string]output `json:"outputs"`
	Resources []resource        `json:"resources"`
}

type output struct {
	Value string `json:"value"`
}

type resource struct {
	Mode string `json:"mode"`
	// Instances has one element: the values of the module's variables.
	Instances []map[string]any `json:"instances"`
}

// errChanges ends a plan that has changes.
var errChanges = errors.New("the plan has changes")

// runEngine runs one command of the stand-in engine, and returns its exit status.
func runEngine(command string, args []string) int {
	err := runCommand(command, args)
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errChanges):
		return 2
	}
	fmt.Fprintln(os.Stderr, "Error:", err)
	return 1
}

func runCommand(command string, args []string) error {
	if err := noteInJournal(command); err != nil {
		return err
	}
	module, err := disk.ReadJSON[Module](moduleFile)
	if err != nil {
		return err
	}
	switch command {
	case "init":
		return module.init()
	case "plan":
		return module.plan(args)
	case "show":
		return module.show(args[len(args)-1])
	case "apply":
		return module.apply(args[len(args)-1])
	}
	return fmt.Errorf("the stand-in engine has no command %s", command)
}

const backendFile = ".terraform/terraform.tfstate"

func (m Module) init() error {
	if m.Fault == FailInit {
		return errors.New("init has failed")
	}
	fmt.Println("- Installing providers")
	return errors.Join(os.Mkdir(".terraform", 0o700), os.WriteFile(backendFile, []byte(`{"backend": {"type": "http"}}`), 0o600))
}

func (m Module) plan(args []string) error {
	if m.Fault == FailPlan {
		return errors.New("the plan has failed")
	}
	if _, err := os.Stat(backendFile); err != nil {
		return errors.New(`run "terraform init"`)
	}
	fmt.Printf("terraform_data.%s: Refreshing state...\n", moduleName())
	var planFile string
	destroy := false
	values := map[string]any{}
	for _, entry := range os.Environ() {
		if assignment, ok := strings.CutPrefix(entry, "TF_VAR_"); ok {
			name, value, _ := strings.Cut(assignment, "=")
			values[name] = value
		}
	}
	for _, arg := range args {
		flag, file, _ := strings.Cut(arg, "=")
		switch flag {
		case "-out":
			planFile = file
		case "-destroy":
			destroy = true
		case "-var-file":
			more, err := disk.ReadJSON[map[string]any](file)
			if err != nil {
				return err
			}
			maps.Copy(values, more)
		}
	}
	if os.Getenv(driftVariable) == moduleName() {
		values["drift"] = true
	}
	current, err := callBackend(http.MethodGet, nil)
	if err != nil {
		return err
	}
	planned := stateFile{Lineage: "stand-in"}
	counts := "0 to add, 0 to change, 1 to destroy"
	if !destroy {
		planned = m.stateWith(values)
		counts = "1 to add, 0 to change, 0 to destroy"
	}
	next, _ := json.Marshal(planned)
	if err := os.WriteFile(planFile, next, 0o600); err != nil { //nolint:gosec // the runner names it
		return err
	}
	if m.PlanWrites != "" {
		time.Sleep(200 * time.Millisecond) // What runs beside the plan then misses the file.
		if err := os.WriteFile(m.PlanWrites, next, 0o600); err != nil {
			return err
		}
	}
	if bytes.Equal(current, next) {
		return nil
	}
	fmt.Printf("State: %s\nValues: %v\nPlan: %s.\n", current, values, counts)
	return errChanges
}

func (m Module) stateWith(values map[string]any) stateFile {
	file := stateFile{
		Lineage:   "stand-in",
		Outputs:   map[string]output{},
		Resources: []resource{{Mode: "managed", Instances: []map[string]any{values}}},
	}
	for name, template := range m.Outputs {
		file.Outputs[name] = output{Value: os.Expand(template, func(variable string) string { return fmt.Sprint(values[variable]) })}
	}
	return file
}

// show prints a plan as JSON. An output that begins with "unknown" is known only after the apply.
func (m Module) show(planFile string) error {
	if m.Fault == FailShow {
		return errors.New("show has failed")
	}
	if m.Sensitive != "" {
		time.Sleep(200 * time.Millisecond) // An apply that runs beside it then prints the value first.
	}
	planned, err := disk.ReadJSON[stateFile](planFile)
	if err != nil {
		return err
	}
	type change struct {
		Actions []string `json:"actions"`
		After   string   `json:"after"`
		Unknown bool     `json:"after_unknown"`
	}
	changes := map[string]change{}
	for name, out := range planned.Outputs {
		changes[name] = change{Actions: []string{"create"}, After: out.Value, Unknown: strings.HasPrefix(out.Value, "unknown")}
	}
	outputs, _ := json.Marshal(changes)
	action := "create"
	if len(planned.Resources) == 0 {
		action = "delete"
	}
	_, err = fmt.Printf(`{"format_version": "1.2", "output_changes": %s,
		"resource_changes": [{"address": "terraform_data.this", "mode": "managed", "change": {"actions": [%q]}}],
		"variables": {"v": {"value": %q}}, "configuration": {"root_module": {"variables": {"v": {"sensitive": %t}}}}}`,
		outputs, action, m.Sensitive, m.Sensitive != "")
	return err
}

func (m Module) apply(planFile string) error {
	next, err := os.ReadFile(planFile) //nolint:gosec // the runner names it
	if err != nil {
		return err
	}
	fmt.Println(strings.TrimSpace("terraform_data.this: Creation complete after 0s " + m.Sensitive))
	if m.Fault == FailToSave {
		return errors.Join(errors.New("the state was not saved"), os.WriteFile("errored.tfstate", next, 0o600)) //nolint:gosec // a fixed name
	}
	if _, err := callBackend(http.MethodPost, next); err != nil {
		return err
	}
	if m.Fault == FailApply {
		return errors.New("the apply has failed")
	}
	return nil
}

// callBackend reads or writes the state at the runner's gateway. A state that does not exist reads as nothing.
func callBackend(method string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(context.Background(), method, os.Getenv("TF_HTTP_ADDRESS"), bytes.NewReader(body)) //nolint:gosec // the gateway
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(os.Getenv("TF_HTTP_USERNAME"), os.Getenv("TF_HTTP_PASSWORD"))
	response, err := http.DefaultClient.Do(request) //nolint:gosec // as above
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK && response.StatusCode != http.StatusNotFound {
		return nil, fmt.Errorf("the backend answered %d", response.StatusCode)
	}
	return io.ReadAll(response.Body)
}
