package bench

import (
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

// terragruntTimes has the times of a first apply, and of one with nothing to do.
// The other two are with --changed, before and after the last module is edited.
type terragruntTimes struct{ first, again, unedited, edited comparison }

// againstTerragrunt applies new copies of the grid with tofu. Terragrunt keeps its states in local files.
// Both take the providers from the same folder.
func againstTerragrunt(b *testing.B, grid moduleGrid, rounds int) (times terragruntTimes) {
	_, follower, token := startDefaultCluster(b)
	home := b.TempDir()
	cliConfig := filepath.Join(home, "cli.tfrc")
	harness.WriteFile(b, cliConfig,
		fmt.Appendf(nil, "provider_installation {\n filesystem_mirror { path = %q }\n}\n", harness.RepoPath(".tools", "more-providers")))
	env := harness.CleanEnv(b, home, append(harness.RemoteEnv(token, follower),
		"TF_CLI_CONFIG_FILE="+cliConfig, "TG_TF_PATH="+harness.Tool(b, "tofu"), "TG_NON_INTERACTIVE=true",
		// With a folder as the mirror, tofu only makes links. It crashes if Terragrunt has several inits share a cache of those.
		"TG_NO_AUTO_PROVIDER_CACHE_DIR=true")...)
	for round := range rounds {
		both := [2]*harness.Project{grid.write(b, env, fmt.Sprint("c", round)), grid.write(b, env, "")}
		// Each must say of so many modules that they had nothing to do.
		apply := func(turns *comparison, unchanged int, flags ...string) {
			turns.takeTurns(untilIdle, func(who int) time.Duration {
				cmd := both[who].Command(append([]string{"chain", "apply", ".", "--auto-approve"}, flags...)...)
				if who == other {
					cmd = exec.CommandContext(b.Context(), harness.Tool(b, "terragrunt"), "run", "--all", "apply")
					cmd.Dir = both[who].Dir
					cmd.Env = env
				}
				var out harness.Result
				took := timed(func() { out = harness.Run(b, cmd) })
				summary := harness.RequireSuccess(b, out)
				require.Equal(b, unchanged, strings.Count(summary, [2]string{" unchanged", " 0 added"}[who]), out.Output())
				return took
			})
		}
		apply(&times.first, 0)
		passedOn := strings.Repeat("+", grid.depth)
		require.Equal(b, passedOn, both[ours].Output(grid.last()+".out"))
		require.Contains(b, string(harness.ReadFile(b, filepath.Join(both[other].Dir, grid.last()+".tfstate"))), `"`+passedOn+`"`)
		apply(&times.again, grid.count())
		apply(&times.unedited, grid.count(), "--changed")
		for _, project := range both {
			project.Write(grid.last()+"/more.tf", `resource "terraform_data" "more" {}`)
		}
		apply(&times.edited, grid.count()-1, "--changed")
	}
	return times
}

func BenchmarkTerragruntLine(b *testing.B) {
	times := againstTerragrunt(b, moduleGrid{width: 1, depth: 5, module: builtInModule}, 11)
	times.first.requireSpeedup(b, "first-apply", 1.2)
	times.again.requireSpeedup(b, "again", 3)
	times.unedited.requireSpeedup(b, "none-changed", 10)
	times.edited.requireSpeedup(b, "changed", 3)
}

func BenchmarkTerragruntTwenty(b *testing.B) {
	times := againstTerragrunt(b, moduleGrid{width: 5, depth: 4, module: providersModule}, 5)
	times.first.requireSpeedup(b, "first-apply", 1.1)
	times.again.requireSpeedup(b, "again", 1.2)
	times.unedited.requireSpeedup(b, "none-changed", 10)
	times.edited.requireSpeedup(b, "changed", 10)
}
