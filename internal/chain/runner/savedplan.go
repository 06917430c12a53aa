package runner

import (
	"context"
	"os"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
)

// SavedPlan is a plan with all that applying it on another machine takes. It is stored, and holds secrets.
type SavedPlan struct {
	File []byte `json:"file"`
	Text string `json:"text"`
	// The counts are for a worker of the first release. Later ones read them from File.
	Add      int    `json:"add"`
	Change   int    `json:"change"`
	Destroy  int    `json:"destroy"`
	Destroys bool   `json:"destroys,omitempty"`
	LockFile []byte `json:"lock_file,omitempty"`
	// DataDir is a packed tree of what the module has written under .terraform, if anything.
	DataDir []byte `json:"data_dir,omitempty"`

	// The plan holds only while the module has this fingerprint and this version of its state.
	Fingerprint  string `json:"fingerprint"`
	StateVersion uint64 `json:"state_version"`
	// EngineVersion is that of the engine that made it. The first release did not store it.
	EngineVersion string `json:"engine_version,omitempty"`
	// Dir is the folder in which it was made. It is set only if the plan may hold that path, and so holds only there.
	Dir string `json:"dir,omitempty"`
	// Provisional is as in Proposal. Such a plan has only its Text, and is not stored.
	Provisional bool `json:"-"`
}

// Plans is what a run that awaits approval leaves for the run that follows it.
type Plans struct {
	Modules map[string]SavedPlan `json:"modules"`
	// Settled are the modules that need no new plan.
	// Without it, a module that always has changes would hold up the rest for good.
	Settled []string `json:"settled,omitempty"`
	// Written has, for each copy of a source, a packed tree of what the modules have written there.
	Written map[string][]byte `json:"written,omitempty"`
}

// savePlan gives the plan that was just made to Runner.SavePlan, if that is set.
func (j *job) savePlan(ctx context.Context, plan modulePlan) error {
	if j.SavePlan == nil {
		return nil
	}
	if j.provisional {
		j.SavePlan(j.name, SavedPlan{Text: plan.Text, Provisional: true})
		return nil
	}
	file, err := os.ReadFile(j.planFile())
	if err != nil {
		return err
	}
	dataDir, err := j.packDataDir(ctx)
	if err != nil {
		return err
	}
	saved := SavedPlan{
		DataDir:       dataDir,
		File:          file,
		Text:          plan.Text,
		Add:           plan.Add,
		Change:        plan.Change,
		Destroy:       plan.Destroy,
		Destroys:      j.destroying,
		LockFile:      j.inputs.LockFile,
		Fingerprint:   j.record.Fingerprint,
		StateVersion:  j.state.Version,
		EngineVersion: plan.EngineVersion,
	}
	// Only the plan shows it if a module from elsewhere has used its absolute path.
	if j.config.KnowsItsPath || plan.Holds(j.dir) {
		saved.Dir = j.engine.Dir
	}
	j.savedPlan.Store(true)
	j.SavePlan(j.name, saved)
	return nil
}

// approvedPlan returns the module's approved plan, if it has one that still holds. It warns of one that does not.
func (j *job) approvedPlan() (saved SavedPlan, holds bool, err error) {
	saved, ok := j.Approved.Modules[j.name]
	if !ok || j.provisional {
		return SavedPlan{}, false, nil
	}
	reason := j.reasonVoid(saved)
	switch {
	case reason == "":
		return saved, true, nil
	case j.id.IsWorkspace():
		return SavedPlan{}, false, problem.New(problem.Conflict, "the plan is void, since %s", reason).Hint("plan again")
	}
	j.approvalVoid = true
	j.warn(j.name, "the approved plan is void, since %s; planning again", reason)
	return SavedPlan{}, false, nil
}

// reasonVoid says why a saved plan no longer holds, or returns "".
func (j *job) reasonVoid(saved SavedPlan) string {
	switch {
	case saved.Fingerprint != j.record.Fingerprint || saved.Destroys != j.destroying:
		return "its source or its inputs have changed"
	case saved.StateVersion != j.state.Version:
		return "its state has changed"
	case saved.Dir != "" && saved.Dir != j.engine.Dir:
		return "it was made in another work directory, and the module uses absolute paths"
	}
	return ""
}

// restorePlan sets the job up to apply an approved plan.
func (j *job) restorePlan(ctx context.Context, saved SavedPlan) (modulePlan, error) {
	j.planApproved = true
	j.inputs.LockFile = saved.LockFile
	j.hasLastPins = false
	// The init is forced, because no plan will run that could notice that one is due.
	if _, err := j.updateWorkingCopy(ctx, true); err != nil {
		return modulePlan{}, err
	}
	if err := j.restoreDataDir(ctx, saved.DataDir); err != nil {
		return modulePlan{}, err
	}
	plan := engine.Plan{Changed: true, Text: saved.Text}
	j.beginStep(api.StepPlan)
	// The apply needs whatever login this hook gives.
	if err := j.runHook(ctx, chain.BeforePlan); err != nil {
		return modulePlan{}, err
	}
	j.log("Using the approved plan.")
	if err := os.WriteFile(j.planFile(), saved.File, 0o600); err != nil {
		return modulePlan{}, err
	}
	restored, err := j.readPlanJSON(ctx, plan)
	if err != nil {
		return modulePlan{}, err
	}
	j.showPlan(restored.Plan)
	return restored, nil
}
