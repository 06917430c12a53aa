package runner_test

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/runner/runnertest"
	"tfstate/internal/terraform/source"
)

func TestMain(m *testing.M) { runnertest.Main(m) }

// demo is the instance that all tests run.
var demo = api.InstanceID{Chain: "demo", Instance: api.DefaultInstance}

// fixture is a chain, and a runner that has a stand-in cluster and a stand-in engine.
type fixture struct {
	t       *testing.T
	cluster *runnertest.Cluster
	journal runnertest.Journal
	runner  *runner.Runner

	// file is the chain file, without its apiVersion and name. A module's path is its key in folders.
	file    string
	folders map[string]*source.Snapshot
	given   chain.Given
	// oldLayout runs each module in a copy of its own files alone.
	oldLayout bool
	// The last module gets these arguments, which only a TfRun manifest could give it.
	planArguments, applyArguments []string

	mu     sync.Mutex
	events []api.Event
}

func newFixture(t *testing.T, file string, modules map[string]runnertest.Module) *fixture {
	t.Parallel()
	f := &fixture{
		t:       t,
		cluster: runnertest.NewCluster(t),
		journal: runnertest.NewJournal(t),
		file:    file,
		folders: map[string]*source.Snapshot{},
	}
	for path, module := range modules {
		f.folders[path] = module.Snapshot()
	}
	f.runner = &runner.Runner{
		Host:    runner.Host{WorkDir: t.TempDir(), Environ: f.journal.Environ()},
		Client:  f.cluster.Client,
		Approve: func(context.Context, runner.Proposal) error { return nil },
		Emit: func(event api.Event) {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.events = append(f.events, event)
		},
	}
	return f
}

// oneModule returns a chain of the module app. Entry has further keys of its entry in the file.
func oneModule(t *testing.T, entry string, app runnertest.Module) *fixture {
	return newFixture(t, "modules: [{name: app, path: app, "+entry+"}]", map[string]runnertest.Module{"app": app})
}

var (
	network = runnertest.Module{Config: `variable "cidr" { default = "" }`, Outputs: map[string]string{"subnet": "subnet of $cidr"}}
	// Its terraform block keeps it from sharing the init of network.
	app = runnertest.Module{Config: "terraform {}\n" + `variable "subnet" {}`}
)

const networkThenApp = "modules: [{name: network, path: network, args: {cidr: one}}, {name: app, path: app}]"

// twoModules returns a chain in which app takes an output of network.
func twoModules(t *testing.T) *fixture {
	return newFixture(t, networkThenApp, map[string]runnertest.Module{"network": network, "app": app})
}

func (f *fixture) chain() *chain.Chain {
	f.t.Helper()
	chains, err := chain.File{Path: "chain.yaml", Text: []byte("apiVersion: tfstate/v1\nname: demo\n" + f.file)}.Parse(chain.Naming{})
	require.NoError(f.t, err)
	last := chains[0].Modules[len(chains[0].Modules)-1]
	last.PlanArguments = f.planArguments
	last.ApplyArguments = f.applyArguments
	return chains[0]
}

func (f *fixture) prepare() (*runner.Prepared, error) {
	f.t.Helper()
	c := f.chain()
	sources := map[string]runner.Source{}
	folders := f.folders
	if !f.oldLayout {
		folders = runnertest.InOneSource(f.folders)
	}
	for _, m := range c.Modules {
		sources[m.Name] = runner.Source{Snapshot: folders[m.Path]}
	}
	return f.runner.Host.Prepare(c, sources, "", f.given)
}

// apply runs the chain. It first forgets the events and the commands of earlier runs.
func (f *fixture) apply(opts runner.Options) ([]api.ModuleResult, error) {
	f.t.Helper()
	return f.applyWith(f.t.Context(), opts)
}

func (f *fixture) applyWith(ctx context.Context, opts runner.Options) ([]api.ModuleResult, error) {
	f.t.Helper()
	prepared, err := f.prepare()
	require.NoError(f.t, err)
	f.forget()
	return f.runner.Apply(ctx, prepared, opts)
}

func (f *fixture) mustApply(opts runner.Options) []api.ModuleResult {
	f.t.Helper()
	results, err := f.apply(opts)
	require.NoError(f.t, err)
	return results
}

// destroy needs neither the chain file nor the folders.
func (f *fixture) destroy(opts runner.Options) ([]api.ModuleResult, error) {
	f.forget()
	return f.runner.Destroy(f.t.Context(), &chain.Chain{InstanceID: demo}, opts)
}

func (f *fixture) forget() {
	f.events = nil
	f.journal.Take(f.t)
}

// commands returns the engine's commands in the last run.
func (f *fixture) commands() []string { return f.journal.Take(f.t) }

// messages returns the text of the last run's events of one type.
func (f *fixture) messages(eventType string) string {
	var messages []string
	for _, event := range f.events {
		if event.Type == eventType {
			messages = append(messages, event.Message)
		}
	}
	return strings.Join(messages, "\n")
}

// steps lists the steps that a module began in the last run.
func (f *fixture) steps(module string) []string {
	var steps []string
	for _, event := range f.events {
		if event.Type == api.EventStep && event.Module == module {
			steps = append(steps, event.Step)
		}
	}
	return steps
}

// appliedValues returns the values of the variables with which a module was last applied.
func (f *fixture) appliedValues(module string) map[string]any {
	f.t.Helper()
	var state struct {
		Resources []struct{ Instances []map[string]any }
	}
	require.NoError(f.t, json.Unmarshal([]byte(f.cluster.State(demo.State(module))), &state))
	require.Len(f.t, state.Resources, 1)
	return state.Resources[0].Instances[0]
}

// addFile adds a file to a module's folder.
func (f *fixture) addFile(folder, name, text string) {
	snapshot := f.folders[folder]
	snapshot.Files = append(snapshot.Files, source.File{Path: name, Data: []byte(text)})
	slices.SortFunc(snapshot.Files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
}

// statuses sums up results as in "network applied, app failed".
func statuses(results []api.ModuleResult) string {
	var parts []string
	for _, result := range results {
		parts = append(parts, result.Name+" "+result.Status)
	}
	return strings.Join(parts, ", ")
}

// stateWithAResource is a state that no run of the tests has written.
const stateWithAResource = `{"version": 4, "lineage": "pushed", "serial": 3, "resources": [{"mode": "managed", "instances": [{}]}]}`
