package chaincmd

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/chain/runner"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

// withFileFlags completes a command whose first argument is a chain file.
func withFileFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Args = command.ArgsFromUseLine
	flags := cmd.Flags()
	flags.String("instance", "", "use the instance of this `name`, which has its own states and secrets (default \"default\")")
	flags.String("name", "", "the chain's `name`, in place of the file's")
	flags.StringArray("var", nil, "give a variable, as `NAME=VALUE`, to every module that declares it; may be repeated")
	flags.StringArray("var-file", nil, "give the variables in this tfvars `file` to every module that declares them; may be repeated")
	flags.Bool("local", false, "use the store on this machine, and create it if there is none")
	addWorkDirFlag(cmd)
	return command.AddJSONFlag(cmd)
}

// chainFile is a file's chains, with what the command line adds to them. A file has several if it lists instances or manifests.
type chainFile struct {
	chain.File
	naming chain.Naming
	chains []*chain.Chain
	given  chain.Given
	// options are the flags for one run. Given.Only follows from them.
	options api.RunOptions
	// varFiles are those of --var-file. Given has their values.
	varFiles []api.VarFile
	host     runner.Host
	// newLayout is the flag of that name.
	newLayout bool
}

// readFile reads the argument FILE, and the flags of withFileFlags. If the file lists its instances, one must be chosen.
func readFile(cmd *cobra.Command, path string) (*chainFile, error) {
	file, err := readAllInstances(cmd, path)
	if err != nil {
		return nil, err
	}
	return file, file.requireInstance()
}

// readAllInstances is readFile for a command that takes all the instances that are listed, unless one is chosen.
func readAllInstances(cmd *cobra.Command, path string) (*chainFile, error) {
	file, err := readFileFlags(cmd)
	if err != nil {
		return nil, err
	}
	file.File, err = chain.Load(path)
	if err != nil {
		return nil, err
	}
	if err := file.parse(); err != nil {
		return nil, err
	}
	return file, nil
}

// readFileOrName is readFile for a command that can work from what is stored.
// If there is no such file, the argument may be NAME or NAME/INSTANCE. The result then has one chain, without modules.
func readFileOrName(cmd *cobra.Command, arg string) (*chainFile, error) {
	file, err := readFileFlags(cmd)
	if err != nil {
		return nil, err
	}
	file.File, err = chain.Load(arg)
	if errors.Is(err, fs.ErrNotExist) {
		id, ok := file.storedID(arg)
		if !ok {
			return nil, err
		}
		file.chains = []*chain.Chain{{InstanceID: id}}
		return file, nil
	}
	if err != nil {
		return nil, err
	}
	if err := file.parse(); err != nil {
		return nil, err
	}
	return file, file.requireInstance()
}

func (f *chainFile) requireInstance() error {
	for _, parsed := range f.chains {
		if parsed.Instances != nil && f.naming.Instance == "" {
			return problem.New(problem.Invalid, "%s lists its instances, so --instance is needed", f.Path).
				Hint("%s", chain.Suggest("", parsed.Instances, "give one of these"))
		}
	}
	return nil
}

// keepChainOf leaves only the first chain that has the module, and has only that module run.
func (f *chainFile) keepChainOf(module string) error {
	i := slices.IndexFunc(f.chains, func(parsed *chain.Chain) bool { return parsed.Module(module) != nil })
	if i < 0 {
		return problem.New(problem.Invalid, "%s has no module %.100q", f.Path, module).Hint("%s", chain.Suggest(module, f.moduleNames(), "its modules are"))
	}
	f.chains = f.chains[i : i+1]
	f.given.Only = []string{module}
	return nil
}

func (f *chainFile) moduleNames() (names []string) {
	for _, parsed := range f.chains {
		names = append(names, parsed.Names()...)
	}
	return names
}

// readFileFlags returns a chainFile that has only what the flags say.
func readFileFlags(cmd *cobra.Command) (*chainFile, error) {
	if err := command.RequireFilled(cmd, "instance", "name", "work-dir"); err != nil {
		return nil, err
	}
	host, err := hostOf(cmd)
	if err != nil {
		return nil, err
	}
	naming := chain.Naming{Name: cmd.Flag("name").Value.String(), Instance: cmd.Flag("instance").Value.String()}
	// "any" stands in for the name that the file will give, so that only the flags are checked here.
	if err := instanceID(naming, "any").Check(); err != nil {
		return nil, err
	}
	file := &chainFile{naming: naming, host: host, newLayout: command.BoolFlag(cmd, newLayoutFlag)}
	if file.options, err = readRunOptions(cmd); err != nil {
		return nil, err
	}
	file.given.Only = file.options.Only
	return file, cmp.Or(file.readVars(cmd), file.readVarFiles(cmd))
}

func (f *chainFile) readVars(cmd *cobra.Command) error {
	f.given.Vars = map[string]string{}
	assignments, _ := cmd.Flags().GetStringArray("var")
	for _, assignment := range assignments {
		name, value, ok := strings.Cut(assignment, "=")
		if !ok || name == "" {
			return command.UsageError(cmd, "--var takes NAME=VALUE")
		}
		f.given.Vars[name] = value
	}
	return nil
}

func (f *chainFile) readVarFiles(cmd *cobra.Command) error {
	f.given.VarFiles = tfconfig.Values{}
	paths, _ := cmd.Flags().GetStringArray("var-file")
	for _, path := range paths {
		text, err := textfile.ReadUpTo("var-file", path, chain.MaxFile)
		if err != nil {
			return err
		}
		values, err := tfconfig.ReadValues(source.File{Path: path, Data: text})
		if err != nil {
			return err
		}
		file := api.VarFile{Name: path, Values: map[string]json.RawMessage{}}
		for name, value := range values {
			f.given.VarFiles[name] = value
			file.Values[name] = value.JSON
		}
		f.varFiles = append(f.varFiles, file)
	}
	return chain.CheckVarFiles(f.varFiles)
}

// instanceID returns the instance that --name and --instance choose.
func instanceID(naming chain.Naming, defaultChain string) api.InstanceID {
	return api.InstanceID{Chain: cmp.Or(naming.Name, defaultChain), Instance: cmp.Or(naming.Instance, api.DefaultInstance)}
}

// storedID takes an argument for NAME or NAME/INSTANCE, unless it looks like a file's path.
func (f *chainFile) storedID(arg string) (id api.InstanceID, ok bool) {
	name, instance, hasSlash := strings.Cut(arg, "/")
	id = instanceID(f.naming, name)
	if hasSlash && f.naming.Instance == "" {
		id.Instance = instance
	}
	agrees := !hasSlash || id.Instance == instance
	return id, agrees && !strings.Contains(arg, ".") && id.Check() == nil
}

func (f *chainFile) parse() (err error) {
	f.naming.Guess = f.GuessName()
	f.chains, err = f.Parse(f.naming)
	if err != nil {
		return err
	}
	f.given.Only = chain.ModulesToRun(f.options, f.moduleNames())
	return chain.CheckOptions(f.options, f.moduleNames())
}

// checkNotMistyped is for an instance in which nothing is applied. It fails if a mistyped name is the likely reason.
func (f *chainFile) checkNotMistyped(ctx context.Context, c *client.Client, unapplied *chain.Chain) error {
	params := api.ListStatesParams{Prefix: "chains/" + unapplied.Chain + "/"}
	states, err := client.List(ctx, c, api.ListStates, params, 0)
	if err != nil {
		return err
	}
	var instances []string
	for _, stored := range states {
		instances = append(instances, strings.Split(stored.Name, "/")[2]) // chains/CHAIN/INSTANCE/MODULE
	}
	if len(instances) > 0 && !slices.Contains(instances, unapplied.Instance) {
		return problem.New(problem.NotFound, "chain %s has no instance %s", unapplied.Chain, unapplied.Instance).
			Hint("%s", chain.Suggest(unapplied.Instance, slices.Compact(instances), "give --instance one of these"))
	}
	if unapplied.Modules == nil { // it was given by name
		return problem.New(problem.NotFound, "there is no file %s, and nothing is applied in a chain named %s", f.Path, unapplied.InstanceID)
	}
	return nil
}

const newLayoutFlag = "new-layout"

func addNewLayoutFlag(cmd *cobra.Command) {
	cmd.Flags().Bool(newLayoutFlag, false, "move an instance that the first release applied to the layout in which modules see their whole source")
}
