package chaincmd

import (
	"github.com/dustin/go-humanize/english"

	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// maxListed is how many destroyed resources a status names.
const maxListed = 20

func newReview() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "review NAME",
		Short: "Show the plan that awaits approval",
		Long: `Show the plan that awaits approval, or that a policy has denied: first what it destroys, what the
policies say and which modules are not planned yet, and then each change. Secrets are masked.`,
	}
	run := cmd.Flags().String("run", "", "show the plan of the run with this `name` or number, whatever has become of it")
	return withSubmitted(cmd, func(c *client.Client, id api.InstanceID) error {
		plan, err := readWholePlan(cmd.Context(), c, api.GetPlanParams{InstanceID: id, Run: *run})
		switch {
		case err != nil:
			return err
		case len(plan.Modules) == 0 || *run == "" && plan.Digest == "" && plan.Run.Kind != api.RunPlan && !plan.Denied():
			return problem.New(problem.NotFound, "run %s of %s has left no plan to approve", plan.Run.Name, id).
				Hint("`tfstate chain status %s` shows how the chain stands", nameArg(id))
		case command.WantsJSON(cmd):
			return command.PrintJSON(cmd, plan)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), describePlan(id, plan))
		return err
	})
}

func readWholePlan(ctx context.Context, c *client.Client, params api.GetPlanParams) (api.Plan, error) {
	var changes []api.PlannedChange
	params.Limit = api.MaxPageSize
	for {
		plan, err := client.Call(ctx, c, api.GetPlan, params)
		changes = append(changes, plan.Changes...)
		if plan.Next == "" {
			plan.Changes = changes
			return plan, err
		}
		params.Run = plan.Run.Name // the later pages must be of this run, even if another has begun
		params.After = plan.Next
	}
}

func describePlan(id api.InstanceID, plan api.Plan) string {
	var text labelled
	text.line("Run", "%s (%s), %s", plan.Run.Name, plan.Run.Reason, plan.Run.Result)
	text.line("Submitter", "%s", plan.SubmittedBy)
	text.line("Started by", "%s", plan.Run.StartedBy)
	for _, module := range slices.Sorted(maps.Keys(plan.Run.Commits)) {
		text.line("Commit", "%.12s for %s", plan.Run.Commits[module], module)
	}
	for _, module := range plan.Modules {
		text.line("Plan", "%s (%s)", module.Name, module.Counts())
	}
	text.beforeChanges(plan)
	for _, change := range plan.Changes {
		text.change(change)
	}
	text.add("\n")
	for _, module := range plan.Modules {
		if module.Omitted > 0 {
			text.line("Not shown", "%s: tfstate chain logs %s --run %s --module %s --step plan",
				english.Plural(module.Omitted, "change", ""), nameArg(id), plan.Run.Name, problem.Arg(module.Name))
		}
	}
	if plan.Digest != "" {
		text.howToApply(id, plan.Digest, plan.Denied())
	}
	return text.String()
}

// beforeChanges adds what matters most about a plan.
func (l *labelled) beforeChanges(plan api.Plan) {
	listed := plan.Changes[:min(plan.Destructive, len(plan.Changes))]
	for _, change := range listed {
		l.line("Destroys", "%s in %s (%s)", change.Subject(), change.Module, change.Verbs())
	}
	if more := plan.Destructive - len(listed); more > 0 {
		l.line("Destroys", "%d more", more)
	}
	if !plan.Counts().Destructive() {
		l.line("Destroys", "nothing")
	}
	for _, module := range plan.Modules {
		for _, hook := range module.Hooks {
			l.line("Hook", "%s: %s", module.Name, hook)
		}
	}
	for _, reviewed := range plan.Reviewed {
		l.line("Reviewed", "%s", reviewed)
	}
	l.policies(plan.Policies)
	for _, module := range plan.Waiting {
		l.line("Not planned", "%s, which waits for %s", module.Name, strings.Join(module.WaitingFor, ", "))
	}
}

func (l *labelled) policies(results []api.PolicyResult) {
	for _, result := range results {
		l.line("Policy", "%s: %s", result.Module, strings.TrimPrefix(result.String(), "policy "))
	}
}

func (l *labelled) change(change api.PlannedChange) {
	l.add("\n" + problem.Printable(change.Heading()) + "\n")
	for _, attribute := range change.Attributes {
		l.add("  " + problem.Printable(attribute.Line()) + "\n")
	}
	if change.Omitted > 0 {
		l.add(fmt.Sprintf("  and %d more attributes, which the run's log has\n", change.Omitted))
	}
}

func (l *labelled) howToApply(id api.InstanceID, digest string, denied bool) {
	if denied {
		l.line("To override", "tfstate chain approve %s --plan %s --override REASON", nameArg(id), digest)
		return
	}
	l.line("To apply it", "tfstate chain approve %s --plan %s", nameArg(id), digest)
}
