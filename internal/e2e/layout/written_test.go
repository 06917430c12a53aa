package layout

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

// bundler zips its own files and one that the module before it has written. Its apply fails unless it finds the zip of its plan.
const bundler = `data "archive_file" "bundle" {
  type        = "zip"
  output_path = "bundle.zip"
  source {
    filename = "certificate"
    content  = file("../out/certificate")
  }
}
resource "terraform_data" "ship" {
  input = file("../out/certificate")
  provisioner "local-exec" { command = "echo '${data.archive_file.bundle.output_sha256}  bundle.zip' | sha256sum -c" }
}
output "shipped" { value = terraform_data.ship.output }
`

const issuer = `resource "local_file" "certificate" {
  filename = "../out/certificate"
  content  = "issued"
}
`

// Each run is on a new worker, which has none of the files that the runs before it have written.
func TestWhatModulesWriteTravelsWithThePlan(t *testing.T) {
	t.Parallel()
	for _, engine := range engines {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
			project := member.Project().Write(
				"chain.yaml", harness.ChainFile(engine, "name: issuer, path: issuer", "name: bundler, path: bundler")+"approval: manual\n",
				"issuer/main.tf", issuer, "bundler/main.tf", bundler, "bundler/bundle.zip", "an older zip")
			env := harness.RemoteEnv(member.CreateToken("worker", "work:default"), member)
			chain := project.Instance(member.API(member.AdminToken()), "c")
			onNewWorker := func(name string, await func(), args ...string) {
				project.OK(args...)
				worker := project.StartWorker(name, env)
				await()
				worker.Stop()
			}

			digest := ""
			awaitPlan := func() { digest = chain.WaitForNewPlan(digest) }
			onNewWorker("first", awaitPlan, "chain", "submit", ".")
			onNewWorker("second", awaitPlan, "chain", "approve", "c", "--plan", digest)
			onNewWorker("third", func() { chain.WaitForPhase(api.PhaseSucceeded, "") }, "chain", "approve", "c", "--plan", digest)
			require.Equal(t, "issued", project.Output("bundler.shipped"))
			require.Equal(t, "an older zip", string(harness.ReadFile(t, filepath.Join(project.Dir, "bundler/bundle.zip"))))

			// The destroy evaluates the same expressions, on a machine that has neither the source nor the written files.
			require.NoError(t, os.RemoveAll(project.Dir))
			require.Contains(t, member.Project().OK("chain", "destroy", "c", "--auto-approve"), "destroyed")
		})
	}
}

// fromGit builds in its own folder, which is under .terraform.
const fromGit = `data "archive_file" "fn" {
  type        = "zip"
  output_path = "${path.module}/fn.zip"
  source {
    filename = "fn"
    content  = "code"
  }
}
resource "terraform_data" "ship" {
  provisioner "local-exec" { command = "echo '${data.archive_file.fn.output_sha256}  ${path.module}/fn.zip' | sha256sum -c" }
}
`

func TestWhatAModuleFromGitBuildsTravelsWithThePlan(t *testing.T) {
	t.Parallel()
	repo := gittest.New(t)
	repo.Commit(map[string]string{"main.tf": fromGit})
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	project := member.Project().Write(
		"chain.yaml", harness.ChainFile("tofu", "name: app, path: app")+"approval: manual\n",
		"app/main.tf", `module "fn" { source = "git::`+repo.FileURL()+`" }`)
	project.StartWorker("worker", harness.RemoteEnv(member.CreateToken("worker", "work:default"), member))
	chain := project.Instance(member.API(member.AdminToken()), "c")
	project.OK("chain", "submit", ".")
	project.OK("chain", "approve", "c", "--plan", chain.WaitForNewPlan(""), "--wait")
	chain.WaitForPhase(api.PhaseSucceeded, "")
}

// A worker has a file from an earlier run that the worker which made the plan had not.
func TestAnApprovedPlanIsAppliedWithoutLeftOverFiles(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	project := member.Project().Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m")+"approval: manual\n",
		"m/main.tf", `resource "terraform_data" "r" {
  provisioner "local-exec" { command = "test ! -e left-over" }
}`)
	worker := project.StartWorker("w", harness.RemoteEnv(member.CreateToken("worker", "work:default"), member))
	project.OK("chain", "submit", ".")
	digest := project.Instance(member.API(member.AdminToken()), "c").WaitForNewPlan("")
	folder := harness.At(t, harness.Glob(t, filepath.Join(worker.Home, ".local/state/tfstate/runs/*/c/default/trees/local/*/m")), 0)
	harness.WriteFile(t, filepath.Join(folder, "left-over"), nil)
	project.OK("chain", "approve", "c", "--plan", digest, "--wait")
}

func TestAPathThatIsGivenAsAValueLeadsOutOfTheSource(t *testing.T) {
	t.Parallel()
	project := harness.StartMember(t).Project().Write("site/index.html", "",
		"infra/chain.yaml", harness.ChainFile("tofu", "name: m, path: m, args: {dir: ../../site}"),
		"infra/m/main.tf", "variable \"dir\" {}\noutput \"found\" { value = one(fileset(var.dir, \"*\")) }")
	project.Dir = filepath.Join(project.Dir, "infra")
	project.Apply()
	require.Equal(t, "index.html", project.Output("m.found"))
}

func TestModulesOfOneFolderKeepTheirFilesApartAndShareTheRest(t *testing.T) {
	t.Parallel()
	project := harness.StartMember(t).Project().Write(
		"chain.yaml", harness.ChainFile("tofu",
			"name: a, path: tenant, args: {name: a}", "name: b, path: tenant, args: {name: b}", "name: list, path: list"),
		"out/README", "Modules write here.",
		"library/main.tf", `output "path" { value = path.module }`,
		"tenant/main.tf", `variable "name" {}
module "library" { source = "../library" }
resource "terraform_data" "r" {
  provisioner "local-exec" { command = "echo ${var.name} >> own && cp own ../out/${var.name}.txt" }
}
output "where" { value = "${basename(path.cwd)} ${module.library.path}" }
`,
		"list/main.tf", `output "all" { value = join("", [for name in fileset("../out", "*.txt") : file("../out/${name}")]) }`)
	project.Apply()
	require.Equal(t, "a\nb", project.Output("list.all"))
	require.Equal(t, "tenant ../library", project.Output("a.where"))
	require.Equal(t, "tenant ../library", project.Output("b.where"))
	require.NoFileExists(t, filepath.Join(project.Dir, "out/a.txt"))
}

func TestSubmitWarnsOfIgnoredFilesThatAModuleMayRead(t *testing.T) {
	t.Parallel()
	project := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false").Project()
	project.Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m"), "m/main.tf", harness.Resource("r"),
		".gitignore", "local.txt\nbuild/\n", "cfg/local.txt", "x", "cfg/shared.txt", "x", "build/a", "x", "build/b", "x")
	submit := func() string { return project.Run("chain", "submit", ".").Output() }
	require.Equal(t, "Submitted c, as generation 1.\n", submit())

	project.Write("m/main.tf", `output "all" { value = fileset(dirname(abspath(path.module)), "cfg/*") }`)
	require.Contains(t, submit(), "module m may read outside its folder, and these files are not uploaded: build, cfg/local.txt;")

	project.Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m, include: [../cfg/local.txt]"), ".terraformignore", "build/\n")
	printed := submit()
	require.Contains(t, printed, "Submitted c, as generation 3.\n")
	require.NotContains(t, printed, "warning")
}
