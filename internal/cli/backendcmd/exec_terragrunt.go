package backendcmd

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// Every Terraform that a command starts gets the same state. Terragrunt may start one in each of many folders.

const terragrunt = "terragrunt"

var (
	// manyUnitsWord matches the flags and commands, of old and new releases, that make terragrunt run several units.
	manyUnitsWord = lazyregexp.New(`^(--?(a|all|graph|filter-affected)(=(1|t|T|true|TRUE|True))?|--?filters?(-file)?(=.*)?|(run|plan|apply|destroy|output|validate)-all)$`)
	// dependencyBlock makes terragrunt read the outputs of another unit.
	dependencyBlock = lazyregexp.New(`(?m)^\s*dependency\s+"`)
)

// checkTerragrunt fails if the command would give one state to several units of Terragrunt.
func checkTerragrunt(argv []string, name api.StateName) error {
	const hint = "give each unit its own address in its remote_state block, as `tfstate backend NAME` prints it, " +
		"and run terragrunt without exec; or make the units the modules of a chain"
	for _, words := range commandsIn(argv...) {
		start := slices.IndexFunc(words, func(word string) bool { return filepath.Base(word) == terragrunt })
		if start < 0 {
			continue
		}
		args := words[start+1:]
		if runsManyUnits(args) {
			return problem.New(problem.Invalid, "terragrunt would run all its units against the one state %s, and each would destroy "+
				"the resources of the one before", name).Hint(hint)
		}
		config := filepath.Join(terragruntDir(args), "terragrunt.hcl")
		text, _ := textfile.Read("file", config) // Terragrunt reports a file that it cannot read.
		if dependencyBlock().Match(text) {
			return problem.New(problem.Invalid, "%s has a dependency, whose outputs terragrunt would read from %s too", config, name).Hint(hint)
		}
	}
	return nil
}

func runsManyUnits(args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end] // The rest is for Terraform.
	}
	if strings.Contains(" "+strings.Join(args, " ")+" ", " stack run ") {
		return true
	}
	return slices.ContainsFunc(args, manyUnitsWord().MatchString) || os.Getenv("TG_FILTER") != "" ||
		slices.ContainsFunc([]string{"TG_ALL", "TG_GRAPH", "TG_FILTER_AFFECTED"}, func(variable string) bool {
			on, _ := strconv.ParseBool(os.Getenv(variable))
			return on
		})
}

// terragruntDir returns the folder of the unit that the arguments choose.
func terragruntDir(args []string) string {
	for i, arg := range args {
		flag, value, hasValue := strings.Cut(arg, "=")
		if !strings.HasPrefix(flag, "-") || !strings.HasSuffix(flag, "-working-dir") {
			continue
		}
		if !hasValue && i+1 < len(args) {
			return args[i+1]
		}
		return value
	}
	return cmp.Or(os.Getenv("TG_WORKING_DIR"), ".")
}
