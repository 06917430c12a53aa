package daytwo

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/source/gittest"
)

const providerFile = `terraform {
  backend "http" {}
  required_providers {
    postgresql = { source = "cyrilgdn/postgresql" }
  }
}
variable "port" { type = number }
variable "env" { type = string }
provider "postgresql" {
  host     = "127.0.0.1"
  port     = var.port
  username = "admin"
  sslmode  = "disable"
}
`

const dbFile = `variable "connections" { type = number }
variable "extra_roles" { default = [] }
resource "postgresql_database" "shop" {
  name             = "shop_${var.env}"
  connection_limit = var.connections
}
resource "postgresql_role" "extra" {
  for_each = toset(var.extra_roles)
  name     = each.key
}
output "name" { value = postgresql_database.shop.name }
output "limits" { value = { connections = [var.connections] } }
`

const appFile = `variable "database" { type = object({ name = string }) }
variable "connections" { type = number }
variable "password" { sensitive = true }
variable "session_key" { sensitive = true }
resource "postgresql_role" "app" {
  name             = "${var.database.name}_app"
  login            = true
  password         = var.password
  connection_limit = var.connections
}
resource "random_id" "build" { byte_length = 8 }
output "build" { value = random_id.build.hex }
output "session_hash" { value = nonsensitive(sha1(var.session_key)) }
`

const reportRole = `resource "postgresql_role" "report" { name = "report_${var.env}" }
`

// monthFile takes the server's port and the repository's URL.
const monthFile = `apiVersion: tfstate/v1
name: shop
engine: tofu
pollInterval: 1h
vars: {port: %s}
env: {PGPASSWORD: {from: postgres/admin}}
modules:
  - name: db
    repo: %[2]s
    path: db
    varFiles: ["../${instance}.tfvars"]
    state: "${instance}/db"
  - name: app
    repo: %[2]s
    path: app
    varFiles: ["../env/${instance}.tfvars"]
    inputs: {database: db, connections: "db.limits.connections[0]"}
    secrets: {password: {from: "app/${instance}"}, session_key: {}}
instances:
  prod:
    ref: v1
    approval: manual
    protected: true
    modules: {app: {state: prod/app}}
`

// team is a member, a worker, a laptop and a repository, and the PostgreSQL server that they manage.
type team struct {
	*harness.Project
	t        *testing.T
	member   *harness.Member
	postgres *harness.Postgres
	repo     *gittest.Repo
	mirror   string
	file     string
	prod     harness.Instance
	// prodObjects are the IDs of what must outlive the month.
	prodObjects string
}

func TestATeamsMonth(t *testing.T) {
	t.Parallel()
	team := newTeam(t)
	for _, step := range []struct {
		name string
		do   func()
	}{
		{"take over what was applied by hand", team.takeOver},
		{"add stage", team.addStage},
		{"promote a tag", team.promote},
		{"import", team.importRole},
		{"replace", team.replace},
		{"move a resource between modules", team.moveResource},
		{"rename a module", team.renameModule},
		{"rotate a secret", team.rotateSecret},
		{"upgrade a provider", team.upgradeProvider},
		{"repair drift", team.repairDrift},
		{"remove stage", team.removeStage},
	} {
		t.Log(step.name)
		step.do()
		require.Equal(t, team.prodObjects, team.objectsOfProd(), "after the step %q", step.name)
	}
	require.NotContains(t, team.OK("chain", "logs", "shop/prod")+team.OK("chain", "get", "shop/prod"), "planted")
}

func newTeam(t *testing.T) *team {
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	tm := &team{t: t, member: member, postgres: harness.StartPostgres(t), repo: gittest.New(t), mirror: t.TempDir()}
	tm.addToMirror("more-providers", "cyrilgdn/postgresql/1.26.0")
	tm.addToMirror("more-providers", "hashicorp/random/3.8.1")
	mirror := "TFSTATE_PROVIDER_MIRROR=" + tm.mirror
	tm.Project = harness.NewProject(t, "TFSTATE_DATA_DIR="+member.DataDir(), mirror)
	tm.StartWorker("worker-1", append(harness.RemoteEnv(member.CreateToken("worker", "work:default"), member), mirror))
	tm.prod = tm.Instance(member.API(member.AdminToken()), "shop/prod")
	tm.file = fmt.Sprintf(monthFile, tm.postgres.Port, tm.repo.FileURL())
	tm.repo.Commit(map[string]string{
		"db/provider.tf": providerFile, "db/main.tf": dbFile,
		"app/provider.tf": providerFile, "app/main.tf": appFile, "app/report.tf": reportRole,
		"prod.tfvars": "env = \"prod\"\nconnections = 50\n", "env/prod.tfvars": `env = "prod"`,
		"stage.tfvars": "env = \"stage\"\nconnections = 5\n", "env/stage.tfvars": `env = "stage"`,
	})
	tm.repo.Git("tag", "v1")
	return tm
}

func (tm *team) addToMirror(tools, provider string) {
	const host = "registry.opentofu.org"
	from := os.DirFS(harness.RepoPath(".tools", tools, host, provider))
	require.NoError(tm.t, os.CopyFS(filepath.Join(tm.mirror, host, provider), from), "`make test` installs the providers")
}

func (tm *team) objectsOfProd() string {
	return tm.postgres.Query(`select oid from pg_database where datname = 'shop_prod'
		union all select oid from pg_roles where rolname in ('shop_prod_app', 'report_prod') order by 1`)
}

// edit replaces text in the chain file, and saves that.
func (tm *team) edit(old, next string) {
	require.Contains(tm.t, tm.file, old)
	tm.file = strings.Replace(tm.file, old, next, 1)
	tm.Write("chain.yaml", tm.file)
}

func (tm *team) setSecret(verb, name, value string) {
	cmd := tm.Command(strings.Fields("secret " + verb + " " + name)...)
	cmd.Stdin = strings.NewReader(value)
	harness.RequireSuccess(tm.t, harness.Run(tm.t, cmd))
}

// submit returns all that it printed.
func (tm *team) submit(args ...string) string {
	tm.t.Helper()
	result := tm.Run(append([]string{"chain", "submit", ".", "--wait"}, args...)...)
	harness.RequireSuccess(tm.t, result)
	return result.Output()
}

// approve requires that prod's plan is the one that is described, and has it applied.
func (tm *team) approve(plans string) {
	tm.t.Helper()
	digest := tm.prod.WaitForNewPlan("")
	require.Equal(tm.t, "a plan awaits approval: "+plans, tm.prod.Status().Message)
	tm.OK("chain", "approve", "shop/prod", "--plan", digest, "--wait")
	require.Equal(tm.t, api.PhaseSucceeded, tm.prod.Status().Phase)
}

func (tm *team) output(instance, name string) string {
	return strings.TrimSpace(tm.OK("chain", "output", "shop/"+instance, name))
}

func (tm *team) takeOver() {
	tm.repo.Git("clone", "-q", ".", filepath.Join(tm.Home, "clone"))
	tm.setSecret("set", "postgres/admin", tm.postgres.Password)
	tm.setSecret("set", "app/prod", "planted-first")
	tm.setSecret("set", "chains/shop/prod/app/session_key", "planted-session")
	byHand := func(module, values string) {
		script := fmt.Sprintf("cd %s/clone/%s && tofu init -plugin-dir %s && PGPASSWORD=%s tofu apply -auto-approve -var-file ../prod.tfvars -var port=%s %s",
			tm.Home, module, tm.mirror, tm.postgres.Password, tm.postgres.Port, values)
		tm.OK("exec", "prod/"+module, "--", "sh", "-c", script)
	}
	byHand("db", "")
	byHand("app", `-var 'database={name="shop_prod"}' -var password=planted-first -var session_key=planted-session`)
	tm.prodObjects = tm.objectsOfProd()
	require.Len(tm.t, strings.Fields(tm.prodObjects), 3)

	tm.Write("chain.yaml", tm.file)
	harness.RequireFailure(tm.t, tm.Run("chain", "plan", "."), "--instance is needed")
	require.Contains(tm.t, tm.submit(), "shop/prod has succeeded: applied (+0 ~0 -0)")
	require.Len(tm.t, tm.member.History("prod/db"), 1)
	writer := tm.member.Client(tm.member.CreateToken("old-pipeline", "write:prod/*"))
	writer.WantError(403, "chain shop/prod is protected", "POST", "/states/prod/db", harness.SomeState)
}

func (tm *team) addStage() {
	tm.setSecret("set", "app/stage", "planted-stage")
	tm.edit("instances:\n", "instances:\n  stage: {ref: main}\n")
	require.Equal(tm.t, "chain.yaml is valid, with 2 modules in stage and prod.\n", tm.OK("chain", "validate", "."))
	printed := tm.submit()
	require.Contains(tm.t, printed, "shop/prod is unchanged")
	require.Contains(tm.t, printed, "shop/stage has succeeded: applied (+4 ~0 -0)")
	require.Equal(tm.t, "5", tm.postgres.Query("select rolconnlimit from pg_roles where rolname = 'shop_stage_app'"))
}

func (tm *team) promote() {
	tm.repo.Commit(map[string]string{"prod.tfvars": "env = \"prod\"\nconnections = 80\n"})
	tm.repo.Git("tag", "v2")
	tm.edit("ref: v1", "ref: v2")
	require.Contains(tm.t, tm.OK("chain", "submit", ".", "--dry-run"), "~ module db ref = v1 -> v2")
	tm.submit("--instance", "prod")
	tm.approve("app (+0 ~1 -0), db (+0 ~1 -0)")
	require.Equal(tm.t, "80", tm.postgres.Query("select rolconnlimit from pg_roles where rolname = 'shop_prod_app'"))
}

func (tm *team) importRole() {
	tm.postgres.Query("create role legacy")
	tm.edit("modules: {app:", "modules: {db: {args: {extra_roles: [legacy]}}, app:")
	require.Contains(tm.t, tm.submit("--instance", "prod"), "db (+1 ~0 -0)")
	tm.OK("chain", "exec", ".", "db", "--instance", "prod", "--", "tofu", "import", `postgresql_role.extra["legacy"]`, "legacy")
	require.Contains(tm.t, harness.At(tm.t, tm.member.Audit("--action", "chain.exec"), 0).Detail, "(module db, tofu import)")
	tm.prod.WaitForPhase(api.PhaseSucceeded, "applied (+0 ~0 -0)") // The import has made the plan void.
}

func (tm *team) replace() {
	before := tm.output("prod", "app.build")
	tm.OK("chain", "retry", "shop/prod", "--replace", "app:random_id.build", "--wait")
	require.Equal(tm.t, before, tm.output("prod", "app.build"))
	tm.approve("app (+1 ~0 -1)")
	require.NotEqual(tm.t, before, tm.output("prod", "app.build"))
}

func (tm *team) moveResource() {
	tm.repo.Commit(map[string]string{
		"app/report.tf": "removed {\n  from = postgresql_role.report\n  lifecycle { destroy = false }\n}\n",
		"db/report.tf":  reportRole + "import {\n  to = postgresql_role.report\n  id = \"report_${var.env}\"\n}\n",
	})
	tm.repo.Git("tag", "v3")
	tm.edit("ref: v2", "ref: v3")
	require.Contains(tm.t, tm.submit(), "shop/stage has succeeded: applied (+0 ~0 -0, 1 import, 1 forgotten)")
	tm.approve("app (+0 ~0 -0, 1 forgotten), db (+0 ~0 -0, 1 import)")
}

func (tm *team) renameModule() {
	sessions := tm.output("stage", "app.session_hash") + tm.output("prod", "app.session_hash")
	versions := tm.member.History("chains/shop/stage/app")
	tm.edit("- name: app\n", "- name: web\n    renamedFrom: app\n")
	tm.edit(", app: {state", ", web: {state")
	require.Equal(tm.t, 2, strings.Count(tm.submit(), "has succeeded: applied (+0 ~0 -0)"))
	require.Equal(tm.t, sessions, tm.output("stage", "web.session_hash")+tm.output("prod", "web.session_hash"))
	require.Equal(tm.t, versions, tm.member.History("chains/shop/stage/web"))
	tm.member.Admin().WantError(410, "has been moved to chains/shop/stage/web", "GET", "/states/chains/shop/stage/app", nil)
}

func (tm *team) rotateSecret() {
	tm.setSecret("rotate --stdin --yes", "app/prod", "planted-second")
	tm.approve("web (+0 ~1 -0)")
	harness.RequireSuccess(tm.t, tm.postgres.QueryAs("shop_prod_app", "planted-second", "select 1"))
	require.NotZero(tm.t, tm.postgres.QueryAs("shop_prod_app", "planted-first", "select 1").ExitCode)
}

func (tm *team) upgradeProvider() {
	// Each call is on a new machine, which has only the store to go by.
	requireVersion := func(instance, version string) {
		tm.t.Helper()
		printed := tm.OK("chain", "exec", ".", "web", "--instance", instance, "--work-dir", tm.t.TempDir(), "--", "tofu", "version")
		require.Contains(tm.t, printed, "hashicorp/random v"+version)
	}
	tm.addToMirror("providers", "hashicorp/random/3.9.0")
	requireVersion("prod", "3.8.1")
	tm.OK("chain", "retry", "shop/prod", "--reinit", "--wait")
	requireVersion("prod", "3.9.0")

	versions := strings.Replace(providerFile, "required_providers {", "required_providers {\n    random = { version = \">= 3.9\" }", 1)
	tm.repo.Commit(map[string]string{"app/provider.tf": versions})
	result := tm.Run("chain", "retry", "shop/stage", "--wait")
	harness.RequireSuccess(tm.t, result)
	printed := result.Output()
	require.Contains(tm.t, printed, "no longer allows the last apply's version of registry.opentofu.org/hashicorp/random.")
	require.NotContains(tm.t, printed, "Error")
}

func (tm *team) repairDrift() {
	tm.postgres.Query("alter database shop_prod connection limit 1")
	tm.OK("chain", "retry", "shop/prod", "--refresh-only", "--only", "db", "--wait")
	require.Contains(tm.t, tm.OK("chain", "review", "shop/prod"), "~ connection_limit = 80 -> 1")
	tm.OK("chain", "approve", "shop/prod", "--plan", tm.prod.WaitForNewPlan(""), "--wait")
	require.Equal(tm.t, "1", tm.postgres.Query("select datconnlimit from pg_database where datname = 'shop_prod'"))

	// A run that did only a part is followed by a drift check.
	digest := tm.prod.WaitForNewPlan("")
	require.Contains(tm.t, tm.prod.Status().Message, "it has drifted")
	tm.OK("chain", "approve", "shop/prod", "--plan", digest, "--wait")
	require.Equal(tm.t, "80", tm.postgres.Query("select datconnlimit from pg_database where datname = 'shop_prod'"))
}

func (tm *team) removeStage() {
	tm.edit("  stage: {ref: main}\n", "")
	require.Contains(tm.t, tm.submit(), "the file does not list shop/stage")
	const ofStage = "select count(*) from (select datname from pg_database union select rolname from pg_roles) names where datname like '%stage%'"
	require.Equal(tm.t, "3", tm.postgres.Query(ofStage))
	tm.OK("chain", "delete", "shop/stage", "--yes", "--wait")
	require.Equal(tm.t, "0", tm.postgres.Query(ofStage))
}
