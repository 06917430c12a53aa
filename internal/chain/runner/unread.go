package runner

import (
	"context"

	"tfstate/internal/api"
	"tfstate/internal/terraform/engine"
)

// Reading a plan as JSON takes a process, and about as long as a small apply. If the server would let any plan pass,
// that process runs beside the apply. Nothing that the apply prints is shown before the plan's secrets are known.

// passesUnread reports whether the server has let the job's plan pass without knowing what it does.
func (j *job) passesUnread(ctx context.Context) (bool, error) {
	if !j.mayPassUnread() {
		return false, nil
	}
	j.step = api.StepCheck
	passes, err := j.CheckUnread(ctx, j.proposalOf(modulePlan{}))
	if err == nil {
		j.step = api.StepPlan
	}
	return passes, err
}

// mayPassUnread is false if the runner itself needs the plan before it can apply it.
func (j *job) mayPassUnread() bool {
	isPlainApply := !j.onlyPlans() && !j.destroying && !j.moves() && !j.approvalVoid && len(j.inputs.Hooks) == 0 && !j.id.IsWorkspace()
	// Whoever runs one module at a time may lack the memory for two engines.
	return j.CheckUnread != nil && isPlainApply && j.Parallelism != 1 && j.PlanJSONDir == ""
}

// planReading is a plan that may still be being read.
type planReading struct {
	// done is closed once the other fields are final.
	done    chan struct{}
	effects engine.Effects
	failed  bool
}

// beginApply shows the plan if that has yet to be done, and then that the apply has begun.
func (j *job) beginApply(ctx context.Context, plan modulePlan) *planReading {
	reading := &planReading{done: make(chan struct{}), effects: plan.Effects}
	j.step = api.StepApply
	if !plan.unread {
		j.showStep()
		close(reading.done)
		return reading
	}
	go func() {
		defer close(reading.done)
		defer j.showStep()
		// What an interrupted apply has finished is counted too.
		read, err := j.readPlanJSON(context.WithoutCancel(ctx), plan.Plan)
		if err != nil {
			reading.failed = true
			j.warn(j.name, "its plan is applied, but its changes and its log are left out, since they cannot be masked: %s", j.hide(err.Error()))
			return
		}
		reading.effects = read.Effects
		j.showPlan(read.Plan)
		j.warnIfNotReplaced(read)
	}()
	return reading
}

// masking returns a mask that waits until the plan has been read, and hides everything if that has failed.
func (r *planReading) masking(hide func(string) string) func(string) string {
	return func(text string) string {
		<-r.done
		if r.failed {
			return ""
		}
		return hide(text)
	}
}

func (r *planReading) planned() engine.Effects {
	<-r.done
	return r.effects
}
