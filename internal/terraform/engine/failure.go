package engine

import (
	"cmp"
	"fmt"
	"os/exec"
	"strings"

	"tfstate/internal/host/lazyregexp"
)

// Failure is the error of a command that did not exit with 0.
type Failure struct {
	// Summary is the engine's first error message. If it printed none, Summary says how the process ended.
	Summary string
	// WantsInit is set if the engine asked for an init.
	WantsInit bool
	// OutdatedPins has the addresses of the providers whose version in the lock file the module does not allow.
	OutdatedPins []string
	// Unresolved has the providers of which init has found no version that fits.
	Unresolved []Unresolved
	exitCode   int
}

// Unresolved is a provider that init could not find.
type Unresolved struct {
	// Address has no host if that is the engine's own.
	Address string
	// Constraint is what the modules ask of its version. It is empty if they take any, or if a lock file has chosen one.
	Constraint string
	// Unreachable is set if its registry did not answer.
	Unreachable bool
}

func (f *Failure) Error() string { return f.Summary }

// diagnostics is what has been learnt from a command's standard error. Its text is not yet masked.
type diagnostics struct {
	firstError string
	lastLine   string // the last that is not blank
	wantsInit  bool
	// start has the first lines as one, since the engine breaks its sentences.
	start []byte
}

const maxDiagnosticsStart = 64 << 10

var outdatedPin = lazyregexp.New(`locked provider (\S+) \S+ does not match configured version constraint`)

func (d *diagnostics) outdatedPins() (addresses []string) {
	for _, match := range outdatedPin().FindAllSubmatch(d.start, -1) {
		addresses = append(addresses, string(match[1]))
	}
	return addresses
}

var unresolvedProvider = lazyregexp.New(
	`(?:list of available versions for|Could not resolve) provider (\S+): (could not connect|could not query)?`)

func (d *diagnostics) unresolved() (providers []Unresolved) {
	for _, match := range unresolvedProvider().FindAllSubmatch(d.start, -1) {
		providers = append(providers, Unresolved{Address: string(match[1]), Unreachable: len(match[2]) > 0})
	}
	return providers
}

func (d *diagnostics) read(line string) {
	summary, isError := strings.CutPrefix(line, "Error: ")
	// "Terraform encountered problems during initialisation" only announces the errors that follow it.
	if isError && d.firstError == "" && !strings.Contains(summary, " encountered problems during") {
		d.firstError = strings.TrimSpace(summary)
	}
	d.lastLine = cmp.Or(strings.TrimSpace(line), d.lastLine)
	if len(d.start) < maxDiagnosticsStart {
		d.start = append(d.start, strings.TrimSpace(line)+" "...)
	}
	if asksForInit(line) {
		d.wantsInit = true
	}
}

func asksForInit(line string) bool {
	return strings.Contains(line, "terraform init") ||
		strings.Contains(line, "tofu init") ||
		strings.HasPrefix(line, "Error: Required plugins are not installed")
}

func (e Engine) failure(subcommand string, exit *exec.ExitError, diagnosed diagnostics) *Failure {
	summary := e.Mask(diagnosed.firstError)
	if summary == "" {
		summary = fmt.Sprintf("%s %s ended with %s: %.200s", e.Binary.Name, subcommand, exit, e.Mask(diagnosed.lastLine))
		summary = strings.TrimSuffix(summary, ": ")
	}
	return &Failure{
		Summary: summary, WantsInit: diagnosed.wantsInit, OutdatedPins: diagnosed.outdatedPins(), Unresolved: diagnosed.unresolved(),
		exitCode: exit.ExitCode(),
	}
}
