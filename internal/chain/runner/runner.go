// Package runner plans, applies and destroys the modules of a chain, in the order of its graph.
// It reaches the store only through the API, so the command line and the workers run the same code.
//
// A caller takes three steps: [Fetcher.Fetch] gets the modules' files, [Host.Prepare] checks the chain against them,
// and [Runner.Apply] runs it. [Runner.Destroy] needs only what the applies have stored.
//
// Inside, a run (run.go) holds the lock of one instance, and starts a job (job.go) for each module (schedule.go).
// To follow one module from its inputs to its record, begin with job.apply in apply.go. check.go decides whether its plan is applied.
package runner

import (
	"context"
	"errors"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

// DefaultParallelism is how many modules run at once unless Options say otherwise.
const DefaultParallelism = 10

// Runner runs chains.
type Runner struct {
	Host   Host
	Client *client.Client
	// Emit is told all that happens, by several goroutines at once. Nothing in an event is a secret.
	Emit func(api.Event)
	// ModuleToken, if set, is what modules get in place of the client's token.
	ModuleToken string
	// Check, if set, asks the server about each plan that changes something. Without it, every new plan goes to Approve.
	Check func(context.Context, Proposal) (api.Verdict, error)
	// CheckUnread, if set, asks whether a plan passes whatever it does. If so, it takes the place of Check. The proposal has no Planned.
	CheckUnread func(context.Context, Proposal) (passes bool, err error)
	// Approve decides on a plan that Check has left awaiting. Any error but ErrAwaiting declines it.
	Approve func(context.Context, Proposal) error
	// SavePlan, if set, is given each plan with changes that is left for later.
	// That happens if the module is only planned, if its plan is denied, or if Approve has answered ErrAwaiting.
	SavePlan func(module string, plan SavedPlan)
	// SaveRest, if set, is given all of Plans but its Modules, at the end of a run in which SavePlan has been called.
	SaveRest func(Plans)
}

// Options are the choices of one run.
type Options struct {
	// PlanOnly applies nothing.
	PlanOnly bool
	// PlanJSONDir, if set, is the folder that gets the JSON of each module's plan, as MODULE.json.
	PlanJSONDir string
	// Only limits the run to these modules, if it is not nil.
	Only []string
	// Targets, Replace and RefreshOnly are as in api.RunOptions. See With.
	Targets, Replace []string
	RefreshOnly      bool
	// Changed passes over the modules that are as their last success left them.
	Changed bool
	// Prune destroys the modules that are no longer in the file.
	Prune bool
	// Reinit runs init even if nothing that it depends on has changed.
	Reinit bool
	// AllowEmptyState goes ahead with a module that seems to have left its state behind.
	AllowEmptyState bool
	// Vars replace stored values in a destroy.
	Vars        map[string]string
	Parallelism int
	// LockTimeout is how long to wait for another run of the instance, and for each state's lock.
	LockTimeout time.Duration
	// FailIfLocked fails at once if the instance or one of its states is locked. IsBusy recognises that error.
	FailIfLocked bool
	// NoStateLocks plans without the states' locks, so that it holds nobody up.
	NoStateLocks bool
	// Speculative is for a plan of code that is not in force. It takes no lock at all, and has a folder of its own that is removed afterwards.
	Speculative bool
	// Approved has the plans of an earlier run, which have been approved since.
	Approved Plans
	// RemoveDestroyed removes the working copy of a module once that has been destroyed.
	RemoveDestroyed bool
	Remote          Remote
}

// ErrAwaiting is the answer of an Approve that leaves the decision for later.
var ErrAwaiting = errors.New("awaiting approval")

var errBusy = errors.New("it is in use")

// IsBusy reports whether a run did not begin because someone else is at work.
func IsBusy(err error) bool {
	_, locked := errors.AsType[*client.LockRefusal](err)
	return locked || errors.Is(err, errBusy)
}
