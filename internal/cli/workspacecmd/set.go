package workspacecmd

import (
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// fromSecret comes before the name of a secret in --env.
const fromSecret = "from:"

// setFlags are the flags of `workspace set`, as they were typed.
type setFlags struct {
	// change has those that need no parsing.
	change             api.WorkspaceChange
	vars, env, tags    []string
	directory, version string
}

func newSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "set ORG/NAME",
		SuggestFor: []string{"new", "create"},
		Short:      "Change a workspace's settings, or create it",
		Long: `Change the settings that are given, and keep the others. This creates a workspace that does not exist.

All but the tags are for remote runs. To change any of those, you need what it takes to submit a chain:
submit on the workspace's pool, and read on every secret that it names.

Whoever may read the workspace can read its variables. For a secret one, use --env TF_VAR_NAME=from:SECRET.`,
		Example: "  tfstate workspace set acme/network --execution remote --var size=3 --env VSPHERE_PASSWORD=from:vsphere/prod",
	}
	var given setFlags
	flags := cmd.Flags()
	flags.StringVar(&given.change.Execution, "execution", "", "the `mode` of plan and apply: local on your machine, or remote on a worker")
	flags.StringVar(&given.change.Pool, "pool", "", "the `name` of the pool of workers")
	flags.StringArrayVar(&given.vars, "var", nil, "set a Terraform variable, as `NAME=VALUE`; may be repeated")
	flags.StringArrayVar(&given.env, "env", nil, "put a stored secret in the environment, as `NAME=from:SECRET`; may be repeated")
	flags.StringArrayVar(&given.tags, "tag", nil, "add a tag, as `NAME` or NAME=VALUE; may be repeated")
	flags.StringArrayVar(&given.change.RemoveVars, "unset-var", nil, "remove the variable of this `name`; may be repeated")
	flags.StringArrayVar(&given.change.RemoveEnv, "unset-env", nil, "remove the environment variable of this `name`; may be repeated")
	flags.StringArrayVar(&given.change.RemoveTags, "unset-tag", nil, "remove the tag of this `name`; may be repeated")
	flags.StringVar(&given.directory, "working-directory", "", "the root module's `path` in its repository, so that the folders above it are uploaded too")
	flags.StringVar(&given.version, "terraform-version", "", "the `version` that a client must have to write the state of a remote workspace, or latest for any")
	return withWorkspace(cmd, func(c *client.Client, name api.StateName) error {
		change, err := given.parse(cmd)
		if err != nil {
			return err
		}
		w, err := client.Call(cmd.Context(), c, api.SetWorkspace, api.SetWorkspaceParams{StateParams: api.OfState(name), Body: change})
		if err != nil {
			return err
		}
		if !w.Changed {
			command.Say(cmd, "Nothing has changed.")
		}
		if w.Execution == api.ExecutionLocal && len(given.vars)+len(given.env) > 0 {
			command.Say(cmd, "warning: only remote runs get these variables; add --execution remote")
		}
		return printWorkspace(cmd, w)
	})
}

// parse never quotes a value in an error, since that may be a secret which was given in the wrong way.
func (f setFlags) parse(cmd *cobra.Command) (api.WorkspaceChange, error) {
	change := f.change
	change.Vars = map[string]string{}
	change.Env = map[string]string{}
	change.Tags = map[string]string{}
	for _, text := range f.vars {
		name, value, found := strings.Cut(text, "=")
		if !found {
			return change, problem.New(problem.Invalid, "a --var has no =").Hint("write --var NAME=VALUE; --unset-var NAME removes one")
		}
		change.Vars[name] = value
	}
	for _, text := range f.env {
		name, value, _ := strings.Cut(text, "=")
		secret, found := strings.CutPrefix(value, fromSecret)
		if !found {
			return change, problem.New(problem.Invalid, "--env takes the name of a stored secret, and not a value").
				Hint("store the value with `tfstate secret set SECRET`, and write --env NAME=from:SECRET")
		}
		change.Env[name] = secret
	}
	for _, text := range f.tags {
		name, value, _ := strings.Cut(text, "=")
		change.Tags[name] = value
	}
	if cmd.Flags().Changed("working-directory") {
		change.WorkingDirectory = &f.directory
	}
	if cmd.Flags().Changed("terraform-version") {
		change.TerraformVersion = &f.version
	}
	return change, nil
}
