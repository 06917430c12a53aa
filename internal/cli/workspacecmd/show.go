package workspacecmd

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// maxShownValue limits the value of a variable, in bytes. --json has all of it.
const maxShownValue = 200

func newShow() *cobra.Command {
	cmd := &cobra.Command{Use: "show ORG/NAME", SuggestFor: []string{"get"}, Short: "Show a workspace's settings"}
	return withWorkspace(cmd, func(c *client.Client, name api.StateName) error {
		w, err := client.Call(cmd.Context(), c, api.GetWorkspace, api.OfState(name))
		if err != nil {
			return err
		}
		return printWorkspace(cmd, w)
	})
}

func printWorkspace(cmd *cobra.Command, w api.Workspace) error {
	if command.WantsJSON(cmd) {
		return command.PrintJSON(cmd, w)
	}
	for _, fact := range factsOf(w) {
		if err := command.PrintLine(cmd, "%-19s%s", fact.label+":", fact.text); err != nil {
			return err
		}
	}
	return nil
}

type fact struct{ label, text string }

// factsOf leaves out what is not set.
func factsOf(w api.Workspace) []fact {
	facts := []fact{{"Workspace", string(w.Name)}, {"State", describeState(w.State)}}
	if w.Locked() {
		lock := w.State.Lock
		facts = append(facts, fact{"Locked", "by " + cmp.Or(lock.Who, lock.Actor) + ", since " + command.LocalTime(lock.Since)})
	}
	facts = append(facts,
		fact{"Tags", tagsOf(w)},
		fact{"Execution", w.Execution},
		fact{"Pool", w.Pool},
		fact{"Working directory", w.WorkingDirectory},
		fact{"Terraform version", w.TerraformVersion})
	for _, name := range slices.Sorted(maps.Keys(w.Vars)) {
		facts = append(facts, fact{"Variable", name + "=" + problem.Shorten(w.Vars[name], maxShownValue)})
	}
	for _, name := range slices.Sorted(maps.Keys(w.Env)) {
		facts = append(facts, fact{"Environment", name + "=" + fromSecret + w.Env[name]})
	}
	if w.UpdatedBy != "" {
		facts = append(facts, fact{"Settings changed", command.LocalTime(w.Updated) + " by " + w.UpdatedBy})
	}
	return slices.DeleteFunc(facts, func(f fact) bool { return f.text == "" })
}

func describeState(state *api.State) string {
	switch {
	case state == nil, state.Size == 0:
		return "none yet"
	case state.Version == 0:
		return "still in the keys of an older backend"
	}
	return fmt.Sprintf("version %d, written %s by %s", state.Version, command.LocalTime(state.Updated), state.UpdatedBy)
}
