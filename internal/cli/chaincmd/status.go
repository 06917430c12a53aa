package chaincmd

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/progress"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status NAME", Short: "Show a submitted chain's phase, its outputs and each module's result"}
	return withSubmitted(cmd, func(c *client.Client, id api.InstanceID) error {
		status, err := client.Call(cmd.Context(), c, api.GetChain, id)
		if err != nil {
			return err
		}
		if command.WantsJSON(cmd) {
			return command.PrintJSON(cmd, status)
		}
		var plan api.Plan
		if status.PlanRun != "" {
			// A caller who may not see all modules gets the status without it.
			plan, _ = client.Call(cmd.Context(), c, api.GetPlan, api.GetPlanParams{InstanceID: id, Run: status.PlanRun, Paging: api.Paging{Limit: maxListed}})
		}
		_, err = io.WriteString(cmd.OutOrStdout(), describeStatus(id, status, plan))
		return err
	})
}

// labelled is text of which some lines have a label.
type labelled struct{ builder strings.Builder }

func (l *labelled) add(text string) { l.builder.WriteString(text) }

func (l *labelled) String() string { return l.builder.String() }

// line leaves out a label whose value is empty.
func (l *labelled) line(label, format string, args ...any) {
	if value := fmt.Sprintf(format, args...); value != "" {
		l.add(fmt.Sprintf("%-13s%s\n", label+":", problem.Printable(value)))
	}
}

// describeStatus takes the plan that is pending or denied, or the zero Plan.
func describeStatus(id api.InstanceID, status api.ChainStatus, plan api.Plan) string {
	var text labelled
	line := text.line
	line("Chain", "%s, instance %s, in pool %s", status.Name, status.Instance, status.Pool)
	line("Phase", "%s", phaseOf(status.Chain))
	line("Message", "%s", status.Message)
	line("Generation", "%d, submitted by %s at %s", status.Generation, status.SubmittedBy, command.LocalTime(status.Submitted))
	following := status.Following
	if following != nil && !following.Left {
		line("Follows", "%s on %s of %s, at commit %.12s", following.File, following.Ref, following.Repo, following.Commit)
	}
	line("Active run", "%s", status.ActiveRun)
	line("Applied", "%s", command.LocalTime(status.LastRunTime))
	for _, module := range slices.Sorted(maps.Keys(status.Commits)) {
		line("Commit", "%.12s for %s", status.Commits[module], module)
	}
	line("Conditions", "%s", describeConditions(status.Conditions))
	for _, module := range slices.Sorted(maps.Keys(status.Outputs)) {
		outputs := status.Outputs[module]
		for _, name := range slices.Sorted(maps.Keys(outputs)) {
			line("Output", "%s.%s = %s", module, name, ansi.Truncate(api.ValueText(outputs[name]), 200, "…"))
		}
	}
	if plan.Digest == "" {
		text.policies(status.Policies)
	} else {
		line("Started by", "%s", plan.Run.StartedBy)
		text.add("\n")
		text.beforeChanges(plan)
	}
	text.add(progress.ResourceTable(status.Modules))
	text.add(progress.Table(status.Modules, status.PlanOnly))
	if status.PlanRun != "" {
		text.add("\n")
		line("To read it", "tfstate chain review %s", nameArg(id))
		text.howToApply(id, cmp.Or(status.PendingPlan, status.DeniedPlan), status.DeniedPlan != "")
	}
	if status.Deleting && status.Condition(api.Ready).Reason == api.PolicyDenied {
		line("To override", "tfstate chain delete %s --override REASON", nameArg(id))
	}
	return text.String()
}

func describeConditions(conditions []api.Condition) string {
	var parts []string
	for _, condition := range conditions {
		parts = append(parts, fmt.Sprintf("%s=%s (%s)", condition.Type, condition.Status, condition.Reason))
	}
	return strings.Join(parts, ", ")
}
