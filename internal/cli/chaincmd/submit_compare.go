package chaincmd

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// This file shows how a submission differs from the one before it.

// compareAll has the server check and compare each submission. Unless it is a dry run, a server that is too old for that is no failure.
func (s submitter) compareAll(all []submission) ([]api.Comparison, error) {
	var comparisons []api.Comparison
	for _, one := range all {
		params := api.CompareParams{InstanceID: one.id, DryRun: s.dryRun, Body: one.Submission}
		comparison, err := client.Call(s.cmd.Context(), s.client, api.CompareChain, params)
		if client.IsUnknownRoute(err) && !s.dryRun {
			continue
		}
		if err != nil {
			return nil, err
		}
		comparisons = append(comparisons, comparison)
	}
	return comparisons, nil
}

func printDryRun(cmd *cobra.Command, comparisons []api.Comparison) error {
	for _, comparison := range comparisons {
		if err := printComparison(cmd, comparison); err != nil {
			return err
		}
	}
	return nil
}

func printComparison(cmd *cobra.Command, comparison api.Comparison) error {
	switch {
	case command.WantsJSON(cmd):
		return command.PrintJSON(cmd, comparison)
	case comparison.Generation == 0:
		return command.PrintLine(cmd, "%s is not submitted yet.", comparison.InstanceID)
	case len(comparison.Differences) == 0:
		return command.PrintLine(cmd, "%s does not differ from generation %d.", comparison.InstanceID, comparison.Generation)
	}
	for _, line := range describeComparison(comparison) {
		if err := command.PrintLine(cmd, "%s", line); err != nil {
			return err
		}
	}
	return nil
}

// showAndConfirm asks a person at a terminal if a flag has been left out, since that is easily done by mistake.
// A script is never asked.
func showAndConfirm(cmd *cobra.Command, comparisons []api.Comparison) error {
	dropsFlag := false
	for _, comparison := range comparisons {
		for _, line := range describeComparison(comparison) {
			command.Say(cmd, "%s", line)
		}
		dropsFlag = dropsFlag || slices.ContainsFunc(comparison.Differences, func(d api.Difference) bool { return d.Flag && d.Action == api.Removed })
	}
	if !dropsFlag || !command.AsksPerson(cmd) {
		return nil
	}
	return command.Confirm(cmd, "Submit it without a value that the last submission was given?")
}

// describeComparison returns no line if nothing differs.
func describeComparison(comparison api.Comparison) []string {
	if len(comparison.Differences) == 0 {
		return nil
	}
	lines := []string{fmt.Sprintf("%s differs from generation %d:", comparison.InstanceID, comparison.Generation)}
	for _, d := range comparison.Differences {
		before, after := problem.Shorten(d.Before, maxShownValue), problem.Shorten(d.After, maxShownValue)
		line := "  ~ " + d.Setting
		switch {
		case d.Action == api.Added:
			line = "  + " + d.Setting + " = " + after
		case d.Action == api.Removed:
			line = "  - " + d.Setting + " = " + before
		case d.Before != "":
			line += " = " + before + " -> " + after
		}
		lines = append(lines, line)
	}
	return lines
}

// warnOfUnlisted names the instances that the cluster still runs, though the file no longer has them.
func (s submitter) warnOfUnlisted() {
	seen := map[string]bool{}
	for _, parsed := range s.file.chains {
		if parsed.Instances == nil || seen[parsed.Chain] {
			continue
		}
		seen[parsed.Chain] = true
		params := api.ListChainsParams{Prefix: parsed.Chain + "/"}
		submitted, _ := client.List(s.cmd.Context(), s.client, api.ListChains, params, 0) // a failure only costs the warning
		for _, other := range submitted {
			id := api.InstanceID{Chain: other.Name, Instance: other.Instance}
			if !other.Deleting && !slices.Contains(parsed.Instances, id.Instance) {
				command.Say(s.cmd, "warning: the file does not list %s, which goes on as it was submitted; `tfstate chain delete %s` destroys it", id, nameArg(id))
			}
		}
	}
}
