package runnertest

import (
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tree"
)

// moduleFile tells the stand-in engine what a module does.
const moduleFile = "module.json"

// Module describes a module for the stand-in engine. It has one resource, which holds the values of its variables.
type Module struct {
	// Config is HCL, for the module's variables and its backend. The stand-in engine does not read it.
	Config string
	// Outputs are strings, in which $NAME stands for the value of a variable.
	Outputs map[string]string
	// Sensitive is a value that only the JSON of its plan marks. Its apply prints it.
	Sensitive string `json:",omitempty"`
	// PlanWrites names a file that its plan writes at its very end, as archive_file does.
	PlanWrites string `json:",omitempty"`
	// Fault makes the engine fail.
	Fault Fault
}

// Fault is a way in which the stand-in engine fails.
type Fault string

// The faults.
const (
	FailInit Fault = "init"
	FailPlan Fault = "plan"
	FailShow Fault = "show"
	// FailApply fails after the resource has been created and the state saved.
	FailApply Fault = "apply"
	// FailToSave makes an apply leave its state as errored.tfstate.
	FailToSave Fault = "save"
)

// Snapshot returns the module's files.
func (m Module) Snapshot() *source.Snapshot {
	config := m.Config + "\nresource \"terraform_data\" \"this\" {}\n"
	for _, name := range slices.Sorted(maps.Keys(m.Outputs)) {
		config += fmt.Sprintf("output %q { value = null }\n", name)
	}
	description, _ := json.Marshal(m)
	return &source.Snapshot{Dir: ".", Files: []source.File{
		{Path: "main.tf", Data: []byte(config)},
		{Path: moduleFile, Data: description},
	}}
}

// InOneSource returns the snapshots as the modules of one source. Each key is a module's folder there.
func InOneSource(folders map[string]*source.Snapshot) map[string]*source.Snapshot {
	entries := []tree.Entry{{Path: "source", Mode: fs.ModeDir | 0o755}}
	content := map[string][]byte{}
	whole := &source.Whole{Key: "local"}
	placed := map[string]*source.Snapshot{}
	for name, snapshot := range folders {
		dir := path.Join("source", name)
		place := &source.Place{Whole: whole, Dir: dir, Modules: []string{dir}, Contained: true, Digest: snapshot.Digest()}
		entries = append(entries, tree.Entry{Path: dir, Mode: fs.ModeDir | 0o755})
		for _, file := range snapshot.Files {
			entries = append(entries, tree.Entry{Path: path.Join(dir, file.Path), Mode: 0o644})
			content[path.Join(dir, file.Path)] = file.Data
		}
		copied := *snapshot
		copied.Place = place
		placed[name] = &copied
	}
	listing := source.Listing{Tree: tree.InMemory(entries, content), MayStore: func(tree.Entry) bool { return true }, Base: "source"}
	whole.List = func(context.Context) (source.Listing, error) { return listing, nil }
	return placed
}
