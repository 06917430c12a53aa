package mirror

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
)

func calling(host string) string {
	return strings.ReplaceAll(`
module "net" {
  source  = "HOST/Acme/Net/any"
  version = "~> 1.0"
}
module "part" {
  source  = "HOST/acme/net/any//modules/part"
  version = "1.0.0"
}
output "versions" { value = "${module.net.version_is} ${module.part.version_is}" }
`, "HOST", host)
}

// After the site is lost, a module is back at once, and an archive is back once it is added again.
func TestModulesAreInBackupsAndTheOffsiteCopy(t *testing.T) {
	t.Parallel()
	offsite := "file://" + t.TempDir()
	member := harness.StartMember(t, harness.SmallQuota, harness.OffsiteTo(offsite))
	provider := origintest.Provider("some", "1.0.0")
	project := member.Project().Write("net/main.tf", "# net", "folder/"+provider.Name+"/"+provider.FileName(), string(origintest.Zip(t, provider, nil)))
	project.OK("mirror", "add", "--dir", "folder")
	project.OK("module", "publish", "net", "acme/net/any", "1.0.0")
	const module = "/api/v1/registry/module?name=acme/net/any&version=1.0.0"
	published := member.Admin().Want(200, "GET", module, nil).Body
	key := member.DataFile("cluster.key")

	for _, source := range []string{member.SaveBackup(), offsite} {
		var restored *harness.Member
		harness.Eventually(t, func() error {
			restored = harness.NewSingleMember(t, harness.SmallQuota)
			if result := restored.CLI("backup", "restore", "--key-file", key, source); result.ExitCode != 0 {
				return errors.New(result.Output())
			}
			restored.Args = append(restored.Args, "--key-file", key)
			restored.Start()
			restored.WaitReady()
			return harness.Check(strings.Contains(restored.OK("module", "list"), "acme/net/any"), "the copy is still behind")
		})
		restored.Admin().WantBody(module, published)
		require.Contains(t, restored.OK("mirror", "list"), "missing on this member")
		restored.OK("mirror", "add", "--dir", filepath.Join(project.Dir, "folder"))
		require.NotContains(t, restored.OK("mirror", "list"), "missing")
	}
}

func TestAnExternalEtcdHasARegistryAndNoMirror(t *testing.T) {
	t.Parallel()
	provider := origintest.Provider("some", "1.0.0")
	project := harness.StartExternalEtcd(t).StartServer("", "").Project().Write(
		"folder/"+provider.Name+"/"+provider.FileName(), string(origintest.Zip(t, provider, nil)),
		"net/main.tf", `output "version_is" { value = "whole" }`, "net/modules/part/main.tf", `output "version_is" { value = "part" }`,
		"chain.yaml", harness.ChainFile("tofu", "name: app, path: app"), "app/main.tf", calling(api.AnyClusterHost))
	project.Env = append(project.Env, origintest.Start(t).Env()...)
	harness.RequireFailure(t, project.Run("mirror", "add", "--dir", "folder"), "no mirror on an external etcd")
	project.OK("module", "publish", "net", "acme/net/any", "1.0.0")
	require.Contains(t, project.Run("chain", "plan", ".").Output(), "whole part")
}

func TestPublishedModules(t *testing.T) {
	t.Parallel()
	internet := origintest.Start(t)
	member := harness.StartMember(t, harness.SmallQuota)
	publisher := newUser(t, internet, member.CreateToken("publisher", "publish:acme/*"), member)
	publisher.Write("net/terraform.tfstate", "planted", "net/.terraform/planted", "planted")
	for _, version := range []string{"1.0.0", "1.4.0", "1.5.0-rc.1", "2.0.0"} {
		publisher.Write(
			"net/main.tf", `output "version_is" { value = "`+version+`" }`,
			"net/modules/part/main.tf", `output "version_is" { value = "part-`+version+`" }`,
		).OK("module", "publish", "net", "acme/net/any", version)
	}
	harness.RequireFailure(t, publisher.Run("module", "publish", "net", "acme/net/any", "1.0.0"), "cannot change")
	mayUse := member.CreateToken("user", "modules:acme/net/*", "write:chains/*")
	mayNot := member.CreateToken("other", "modules:other/*", "write:*")

	for _, engine := range []string{"terraform", "tofu"} {
		t.Log(engine, "by hand")
		user := newUser(t, internet, mayUse, member).Write("main.tf", calling(member.Address()))
		configure(t, user, credentials(member, mayNot))
		harness.RequireFailure(t, byHand(t, user, engine, "init"), "403")
		configure(t, user, credentials(member, mayUse))
		harness.RequireSuccess(t, byHand(t, user, engine, "init"))
		require.Contains(t, harness.RequireSuccess(t, byHand(t, user, engine, "plan")), "1.4.0 part-1.0.0")
		harness.RequireNoFileWith(t, filepath.Join(user.Dir, ".terraform", "modules"), "planted")
	}

	for engine, host := range map[string]string{"terraform": member.Address(), "tofu": "localterraform.com"} {
		t.Log(engine, "in a chain, which has no credentials and does not trust the member")
		inChain := func(token string) *harness.Project {
			user := newUser(t, internet, token, member)
			user.Env = append(user.Env, internet.Env()...)
			return user.Write("chain.yaml", harness.ChainFile(engine, "name: app, path: app"), "app/main.tf", calling(host))
		}
		require.Contains(t, inChain(mayUse).Run("chain", "plan", ".").Output(), "1.4.0 part-1.0.0")
		harness.RequireFailure(t, inChain(mayNot).Run("chain", "plan", "."), `does not have the grant "modules:acme/net/any"`)
	}
}
