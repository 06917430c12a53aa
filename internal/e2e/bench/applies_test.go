package bench

import (
	"crypto/rand"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

const terragruntUnit = `terraform {
  source = "."
}
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_terragrunt_dir()}/../${basename(get_terragrunt_dir())}.tfstate" }
}
`

// Each of these modules passes on its input, with a "+" added.
const (
	builtInModule = `variable "in" { default = "" }
resource "terraform_data" "it" { input = "${var.in}+" }
output "out" { value = terraform_data.it.output }
`
	providersModule = `variable "in" { default = "" }
resource "random_pet" "it" { keepers = { text = "${var.in}+" } }
resource "random_password" "it" { length = 20 }
resource "tls_private_key" "it" { algorithm = "ED25519" }
output "out" { value = random_pet.it.keepers.text }
`
)

// moduleGrid is layers of modules. Each module takes the output of the one above it.
type moduleGrid struct {
	width, depth int
	module       string
}

func (g moduleGrid) count() int { return g.width * g.depth }

func (g moduleGrid) last() string { return fmt.Sprint("m", g.count()-1) }

// write writes the modules as a chain of this name, and as Terragrunt's units.
func (g moduleGrid) write(b *testing.B, env []string, name string) *harness.Project {
	project := &harness.Project{TB: b, Dir: b.TempDir(), Env: env}
	var modules []string
	for i := range g.count() {
		module := fmt.Sprint("m", i)
		wiring := ", needs: []"
		unit := terragruntUnit
		if above := i - g.width; above >= 0 {
			wiring = fmt.Sprintf(", needs: [m%d], inputs: {in: m%[1]d.out}", above)
			unit += fmt.Sprintf("dependency \"above\" { config_path = \"../m%d\" }\ninputs = { in = dependency.above.outputs.out }\n", above)
		}
		modules = append(modules, fmt.Sprintf("name: %s, path: %[1]s%s", module, wiring))
		project.Write(module+"/terragrunt.hcl", unit, module+"/main.tf", g.module)
	}
	return project.Write("chain.yaml", strings.Replace(harness.ChainFile("tofu", modules...), "name: c\n", "name: "+name+"\n", 1))
}

var (
	lineOfFive    = moduleGrid{width: 1, depth: 5, module: builtInModule}
	twentyModules = moduleGrid{width: 5, depth: 4, module: providersModule}
)

// applier is a program that applies all the modules of a project with tofu.
type applier struct {
	env   []string
	apply func(project *harness.Project, flags ...string) *exec.Cmd
	// unchanged is what it prints once for each module that had nothing to do.
	unchanged string
	// output returns a text that has a module's output.
	output func(project *harness.Project, module string) string
}

// gridEnv has the providers come from a folder.
func gridEnv(b *testing.B, extra ...string) []string {
	home := b.TempDir()
	cliConfig := filepath.Join(home, "cli.tfrc")
	harness.WriteFile(b, cliConfig,
		fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}\n", harness.RepoPath(".tools", "more-providers")))
	return harness.CleanEnv(b, home, append(extra, "TF_CLI_CONFIG_FILE="+cliConfig)...)
}

// chainApplier runs the member's own binary.
func chainApplier(b *testing.B, member *harness.Member, token string) applier {
	chain := func(project *harness.Project, args ...string) *exec.Cmd {
		return commandIn(project, member.Program[0], append([]string{"chain"}, args...)...)
	}
	return applier{
		env:       gridEnv(b, harness.RemoteEnv(token, member)...),
		unchanged: " unchanged",
		apply: func(project *harness.Project, flags ...string) *exec.Cmd {
			return chain(project, append([]string{"apply", ".", "--auto-approve"}, flags...)...)
		},
		output: func(project *harness.Project, module string) string {
			return harness.RequireSuccess(b, harness.Run(b, chain(project, "output", ".", module+".out", "--json")))
		},
	}
}

func commandIn(project *harness.Project, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(project.TB.Context(), program, args...)
	cmd.Dir = project.Dir
	cmd.Env = project.Env
	return cmd
}

// applyTimes has the times of a first apply, and of one with nothing to do.
// The other two are with --changed, before and after the last module is edited.
type applyTimes struct{ first, again, unedited, edited comparison }

// compareApplies has both apply new copies of the grid.
func compareApplies(b *testing.B, both [2]applier, grid moduleGrid, rounds int) (times applyTimes) {
	for range rounds {
		name := "c" + strings.ToLower(rand.Text()[:8])
		projects := [2]*harness.Project{grid.write(b, both[ours].env, name), grid.write(b, both[other].env, name)}
		// Each must say of so many modules that they had nothing to do.
		apply := func(turns *comparison, unchanged int, flags ...string) {
			turns.takeTurns(untilIdle, func(who int) time.Duration {
				cmd := both[who].apply(projects[who], flags...)
				var out harness.Result
				took := timed(func() { out = harness.Run(b, cmd) })
				summary := harness.RequireSuccess(b, out)
				require.Equal(b, unchanged, strings.Count(summary, both[who].unchanged), out.Output())
				return took
			})
		}
		apply(&times.first, 0)
		for who, project := range projects {
			require.Contains(b, both[who].output(project, grid.last()), `"`+strings.Repeat("+", grid.depth)+`"`)
		}
		apply(&times.again, grid.count())
		apply(&times.unedited, grid.count(), "--changed")
		for _, project := range projects {
			project.Write(grid.last()+"/more.tf", `resource "terraform_data" "more" {}`)
		}
		apply(&times.edited, grid.count()-1, "--changed")
	}
	return times
}
