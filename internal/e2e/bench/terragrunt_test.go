package bench

import (
	"os/exec"
	"path/filepath"
	"testing"

	"tfstate/internal/e2e/harness"
)

// terragruntApplier keeps its states in local files, and ignores the flags.
func terragruntApplier(b *testing.B) applier {
	return applier{
		env: gridEnv(b, "TG_TF_PATH="+harness.Tool(b, "tofu"), "TG_NON_INTERACTIVE=true",
			// With a folder as the mirror, tofu only makes links. It crashes if Terragrunt has several inits share a cache of those.
			"TG_NO_AUTO_PROVIDER_CACHE_DIR=true"),
		unchanged: " 0 added",
		apply: func(project *harness.Project, _ ...string) *exec.Cmd {
			return commandIn(project, harness.Tool(b, "terragrunt"), "run", "--all", "apply")
		},
		output: func(project *harness.Project, module string) string {
			return string(harness.ReadFile(b, filepath.Join(project.Dir, module+".tfstate")))
		},
	}
}

func againstTerragrunt(b *testing.B, grid moduleGrid, rounds int) applyTimes {
	_, follower, token := startDefaultCluster(b)
	return compareApplies(b, [2]applier{chainApplier(b, follower, token), terragruntApplier(b)}, grid, rounds)
}

func BenchmarkTerragruntLine(b *testing.B) {
	times := againstTerragrunt(b, lineOfFive, 11)
	times.first.requireSpeedup(b, "first-apply", 1.2)
	times.again.requireSpeedup(b, "again", 3)
	times.unedited.requireSpeedup(b, "none-changed", 10)
	times.edited.requireSpeedup(b, "changed", 3)
}

func BenchmarkTerragruntTwenty(b *testing.B) {
	times := againstTerragrunt(b, twentyModules, 5)
	times.first.requireSpeedup(b, "first-apply", 1.1)
	times.again.requireSpeedup(b, "again", 1.2)
	times.unedited.requireSpeedup(b, "none-changed", 10)
	times.edited.requireSpeedup(b, "changed", 10)
}
