package backendcmd

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/engine"
	"tfstate/internal/terraform/tfconfig"
)

// overridingSettings are the settings of an http backend that take precedence over the gateway's variables.
var overridingSettings = []string{"address", "lock_address", "unlock_address", "password", "lock_method", "unlock_method"}

// statelessSubcommands are those of terraform and tofu that use no backend.
var statelessSubcommands = []string{"version", "-version", "-help", "fmt", "validate"}

// checkBackend fails if the command would run in a Terraform folder that keeps its state elsewhere.
// A backend block that names the right state on one of the servers is allowed, but bypasses the gateway.
func checkBackend(argv []string, name api.StateName, servers []string) (bypassesGateway bool, err error) {
	if err := checkTerragrunt(argv, name); err != nil {
		return false, err
	}
	if ignoresBackend(argv) {
		return false, nil
	}
	if overridesBackend(argv) {
		return false, problem.New(problem.Invalid, "-backend-config would take this run away from %s", name).
			Hint("leave it out, also of TF_CLI_ARGS and TF_CLI_ARGS_init; exec supplies the address and the token")
	}
	dir := workingDir(argv)
	module, err := tfconfig.ReadDir(dir, engineOf(argv))
	if err != nil {
		return false, err
	}
	if module == nil { // not a Terraform folder
		return false, nil
	}
	if namesState(module, name, servers) {
		return true, nil
	}
	if err := requireEmptyBlock(module, name, engineOf(argv)); err != nil {
		return false, err
	}
	return false, requireNoSavedAddress(argv, dir, name)
}

// ignoresBackend reports whether the folder's backend has no bearing on the command.
func ignoresBackend(argv []string) bool {
	switch filepath.Base(argv[0]) {
	case terragrunt:
		return true // it writes its own backend, in another folder
	case tfconfig.Terraform, tfconfig.Tofu:
		return len(argv) > 1 && slices.Contains(statelessSubcommands, argv[1])
	}
	return false
}

// shellCommand matches one command of a line such as the argument of `sh -c`.
var shellCommand = lazyregexp.New(`[^;&|\n()]+`)

// commandsIn returns the words of each command in some arguments, without quotes.
// It looks inside each argument too, as in `sh -c "tofu init && tofu apply"`.
func commandsIn(args ...string) (commands [][]string) {
	unquote := strings.NewReplacer(`"`, "", "'", "")
	for _, command := range shellCommand().FindAllString(strings.Join(args, " "), -1) {
		commands = append(commands, strings.Fields(unquote.Replace(command)))
	}
	return commands
}

// overridesBackend reports whether a -backend-config could send the state elsewhere.
func overridesBackend(argv []string) bool {
	commands := commandsIn(argv...)
	if mayRunInit(argv) {
		commands = slices.Concat(commands, commandsIn(os.Getenv("TF_CLI_ARGS")), commandsIn(os.Getenv("TF_CLI_ARGS_init")))
	}
	for _, words := range commands {
		for i, word := range words {
			_, value, found := strings.Cut(word, "-backend-config")
			if !found {
				continue
			}
			if value == "" && i+1 < len(words) {
				value = words[i+1]
			}
			key, _, isPair := strings.Cut(strings.TrimPrefix(value, "="), "=")
			// What is not KEY=VALUE is a file, which may hold anything.
			if !isPair || slices.Contains(overridingSettings, key) {
				return true
			}
		}
	}
	return false
}

// mayRunInit is true for any script.
func mayRunInit(argv []string) bool {
	isEngine := slices.Contains([]string{tfconfig.Terraform, tfconfig.Tofu}, filepath.Base(argv[0]))
	return !isEngine || slices.Contains(argv, "init")
}

// workingDir returns the folder that the last -chdir names, or the current one.
func workingDir(argv []string) string {
	dir := "."
	for _, arg := range argv {
		if named, ok := strings.CutPrefix(arg, "-chdir="); ok {
			dir = named
		}
	}
	return dir
}

// engineOf says by whose rules the folder is read. A script is taken to run tofu.
func engineOf(argv []string) string {
	if filepath.Base(argv[0]) == tfconfig.Terraform {
		return tfconfig.Terraform
	}
	return tfconfig.Tofu
}

// namesState reports whether the module's backend stores and locks this very state, on one of the servers.
func namesState(module *tfconfig.Config, name api.StateName, servers []string) bool {
	backend := module.Backend
	if backend == nil || backend.Type != "http" {
		return false
	}
	if backend.Settings["lock_address"] != backend.Settings["address"] {
		return false
	}
	address, err := url.Parse(backend.Settings["address"])
	if err != nil {
		return false
	}
	return address.Path == "/states/"+string(name) && slices.Contains(servers, address.Scheme+"://"+address.Host)
}

// requireEmptyBlock fails unless the module has an http backend that leaves its address and credentials to the gateway.
func requireEmptyBlock(module *tfconfig.Config, name api.StateName, program string) error {
	const emptyBlock = "`backend \"http\" {}`"
	migrate := "`tfstate exec " + name.Arg() + " -- " + program + " init -migrate-state`"
	backend := module.Backend
	if backend == nil {
		const noBackend = "this configuration declares no backend, so its state would go to a local file and not to %s"
		return problem.New(problem.Invalid, noBackend, name).
			Hint("put %s on a line of its own inside a terraform block, and run %s", emptyBlock, migrate)
	}
	if backend.Type != "http" {
		return problem.New(problem.Invalid, "%s declares the backend %q, so this run would not use %s", backend.Where, backend.Type, name).
			Hint("replace that block with %s, and move the state with %s", emptyBlock, migrate)
	}
	for _, setting := range overridingSettings {
		if _, isSet := backend.Settings[setting]; isSet {
			return problem.New(problem.Invalid, "the backend at %s sets %s, so this run would not use %s", backend.Where, setting, name).
				Hint("empty the block, to %s; if the state is now somewhere else, move it with %s", emptyBlock, migrate)
		}
	}
	return nil
}

// requireNoSavedAddress fails if an earlier init has saved an address, unless this command is about to replace it.
func requireNoSavedAddress(argv []string, dir string, name api.StateName) error {
	reinitialises := slices.ContainsFunc(argv, func(arg string) bool {
		return strings.Contains(arg, "-reconfigure") || strings.Contains(arg, "-migrate-state")
	})
	if reinitialises {
		return nil
	}
	dataDir := cmp.Or(os.Getenv("TF_DATA_DIR"), ".terraform")
	if !filepath.IsAbs(dataDir) {
		dataDir = filepath.Join(dir, dataDir)
	}
	if engine.ReadBackend(dataDir).Setting("address") == "" {
		return nil
	}
	const hint = "run `tfstate exec %s -- %s init -reconfigure`; to bring the state along, use -migrate-state instead"
	return problem.New(problem.Invalid, "this folder was initialised with an address of its own, so this run would not use %s", name).
		Hint(hint, name.Arg(), engineOf(argv))
}
