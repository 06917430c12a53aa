package cli

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/chain"
	"tfstate/internal/install"
	"tfstate/internal/instance"
	"tfstate/internal/problem"
	"tfstate/internal/providers"
	"tfstate/internal/runner"
	"tfstate/internal/source"
)

func newChain() *cobra.Command {
	cmd := group("chain", "Apply modules in order, from here or by the cluster", newChainSchema())
	for title, commands := range map[string][]*cobra.Command{
		"From here:": {newChainValidate(), newChainGraph(), newChainPlan(), newChainApply(), newChainDestroy(), newChainOutput()},
		"Run by the cluster:": append(newChainVerbs(), newChainSubmit(), newChainList(), newChainStatus(), newChainRuns(), newChainLogs(),
			newChainApprove(), newChainDelete(), newChainWorker(), newChainWorkers()),
	} {
		for _, sub := range commands {
			sub.GroupID = title
		}
		cmd.AddCommand(commands...)
	}
	cmd.AddGroup(&cobra.Group{ID: "From here:", Title: "From here:"}, &cobra.Group{ID: "Run by the cluster:", Title: "Run by the cluster:"})
	cmd.Long = `A chain applies Terraform modules in order, and gives each the outputs of those before it.

  apiVersion: tfstate/v1
  name: platform
  modules:
    - name: network
      path: ./network
      args: {cidr: 10.20.0.0/16}
    - name: cluster        # gets network's outputs, for the variables that it declares
      path: ./cluster

Terrachain files and TfRun manifests run too. FILE may be a folder that holds chain.yaml.`
	return cmd
}

func newChainSchema() *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of a chain file, for an editor",
		Args:  argsAsInUse,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := cmd.OutOrStdout().Write(chain.Schema)
			return err
		},
	}
}

// aboutFile gives a command what all that read a chain file have.
func aboutFile(cmd *cobra.Command) *cobra.Command {
	cmd.Args = argsAsInUse
	flags := cmd.Flags()
	flags.String("instance", "", "use the instance of this `name`, which has its own states and secrets (default \"default\")")
	flags.String("name", "", "the chain's `name`, in place of the file's")
	flags.StringArray("var", nil, "give a variable, as `NAME=VALUE`, to every module that declares it; may be repeated")
	flags.Bool("local", false, "create a store on this machine, if there is none")
	addWorkDirFlag(cmd)
	return addJSONFlag(cmd)
}

func addWorkDirFlag(cmd *cobra.Command) {
	cmd.Flags().String("work-dir", "", "`directory` for copies of modules, and for caches ($TFSTATE_WORK_DIR, default ~/.local/state/tfstate)")
}

func addMirrorFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("engine-mirror", "", "install terraform and tofu from this `URL` ($TFSTATE_ENGINE_MIRROR)")
	flags.String("engine-mirror-key", "", "`file` with the OpenPGP key that signs that mirror ($TFSTATE_ENGINE_MIRROR_KEY)")
	flags.String("provider-mirror", "", "install providers from this `folder or URL` ($TFSTATE_PROVIDER_MIRROR)")
}

func hostOf(cmd *cobra.Command) (h runner.Host, err error) {
	h = runner.Host{WorkDir: cmp.Or(setting(cmd, "work-dir"), runner.DefaultWorkDir()), Environ: os.Environ(), Ambient: true}
	if h.WorkDir == "" {
		return h, problem.New(problem.Invalid, "there is no home directory to work in").Hint("give --work-dir")
	}
	if cmd.Flag("engine-mirror") != nil {
		h.EngineMirror, h.EngineMirrorKey, h.ProviderMirror = setting(cmd, "engine-mirror"), setting(cmd, "engine-mirror-key"), setting(cmd, "provider-mirror")
	}
	h.WorkDir, err = filepath.Abs(h.WorkDir)
	return h, cmp.Or(err, install.CheckMirror(h.EngineMirror), providers.CheckMirror(h.ProviderMirror))
}

// chainFile is a file's chains, with what the command line adds to them.
type chainFile struct {
	chain.File
	naming chain.Naming
	chains []*chain.Chain
	given  chain.Given
	host   runner.Host
}

// readChainFile reads FILE. With orName, the name of a stored chain will do for a file that is gone.
func readChainFile(cmd *cobra.Command, path string, orName bool) (f chainFile, err error) {
	if err := requireFilled(cmd, "instance", "name", "work-dir"); err != nil {
		return f, err
	}
	f.naming = chain.Naming{Name: cmd.Flag("name").Value.String(), Instance: cmd.Flag("instance").Value.String()}
	id := instance.ID{Chain: cmp.Or(f.naming.Name, "any"), Instance: cmp.Or(f.naming.Instance, instance.Default)}
	if f.host, err = hostOf(cmd); cmp.Or(err, id.Check()) != nil {
		return f, cmp.Or(err, id.Check())
	}
	f.given.Vars = map[string]string{}
	vars, _ := cmd.Flags().GetStringArray("var")
	for _, text := range vars {
		name, value, ok := strings.Cut(text, "=")
		if f.given.Vars[name] = value; !ok || name == "" {
			return f, usageError(cmd, "--var takes NAME=VALUE")
		}
	}
	if cmd.Flags().Changed("only") {
		if f.given.Only, _ = cmd.Flags().GetStringSlice("only"); len(f.given.Only) == 0 {
			return f, usageError(cmd, "--only is empty")
		}
	}
	f.File, err = chain.Load(path)
	if id.Chain = cmp.Or(f.naming.Name, path); orName && errors.Is(err, fs.ErrNotExist) && !strings.ContainsAny(path, "./") && id.Check() == nil {
		f.chains = []*chain.Chain{{ID: id}}
		return f, nil
	}
	name, which, _ := strings.Cut(path, "/")
	if orName && errors.Is(err, fs.ErrNotExist) && !strings.Contains(path, ".") && (instance.ID{Chain: name, Instance: which}).Check() == nil {
		return f, problem.New(problem.NotFound, "%w", err).
			Hint("for an instance of a chain, write `%s %s --instance %s`", cmd.CommandPath(), problem.Arg(name), problem.Arg(which))
	}
	if err != nil {
		return f, err
	}
	f.naming.Guess = f.GuessName()
	f.chains, err = f.Parse(f.naming)
	return f, err
}

// checkUnapplied is for an instance in which nothing is applied. It fails if that looks like a slip.
func (f chainFile) checkUnapplied(ctx context.Context, s session, c *chain.Chain) error {
	states, err := s.client.States(ctx, "chains/"+c.Chain+"/", false)
	var instances []string
	for _, st := range states {
		instances = append(instances, strings.Split(st.Name, "/")[2])
	}
	switch {
	case err == nil && len(instances) > 0 && !slices.Contains(instances, c.Instance):
		return problem.New(problem.NotFound, "chain %s has no instance %s", c.Chain, c.Instance).
			Hint("%s", chain.Suggest(c.Instance, slices.Compact(instances), "give --instance one of these"))
	case err == nil && c.Modules == nil:
		return problem.New(problem.NotFound, "there is no file %s, and nothing is applied in a chain named %s", f.Path, c.ID)
	}
	return err
}

// fetcher completes one with this machine's repositories and folders.
func (f chainFile) fetcher(fetcher runner.Fetcher) runner.Fetcher {
	fetcher.Git = f.host.Git()
	fetcher.Local = func(_ context.Context, m *chain.Module) (*source.Snapshot, error) {
		return source.Local(filepath.Dir(f.Path), m.Path, m.Include)
	}
	return fetcher
}

// prepare fetches and checks all the file's chains. Remembered names the engine of a chain that has been applied.
func (f chainFile) prepare(ctx context.Context, fetcher runner.Fetcher, remembered map[string]string) (all []*runner.Prepared, err error) {
	var declared []string
	for _, c := range f.chains {
		sources, err := f.fetcher(fetcher).Fetch(ctx, c)
		if err != nil {
			return nil, err
		}
		p, err := f.host.Prepare(c, sources, remembered[c.Chain], f.given)
		if err != nil {
			return nil, err
		}
		all, declared = append(all, p), append(declared, p.Variables()...)
	}
	return all, runner.CheckVars(f.given.Vars, declared)
}
