package mirror

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
)

// initChain runs the init of the chain's one module, as a plan or an apply would, and returns all that is printed.
func initChain(user *harness.Project, engine string) harness.Result {
	return user.Run("chain", "exec", ".", "app", "--", engine, "version")
}

var suggestedCommand = regexp.MustCompile("`tfstate (mirror add [^`]+)`")

func TestAChainUsesTheMirrorWithNoSetting(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		internet := origintest.Start(t)
		member := harness.StartMember(t, harness.SmallQuota)
		admin := newUser(t, internet, member.AdminToken(), member)
		mirrored, newer := origintest.Provider("mirrored", "1.0.0"), origintest.Provider("mirrored", "1.1.0")
		outside := origintest.Provider("outside", "2.0.0")
		for _, id := range []api.ArchiveID{mirrored, newer, outside} {
			internet.ReleaseStub(id)
		}
		cutOff := origintest.Start(t)
		cutOff.Cut()
		needing := func(way *origintest.Internet, providers ...api.ArchiveID) *harness.Project {
			return newUser(t, way, member.AdminToken(), member).
				Write("chain.yaml", harness.ChainFile(engine, "name: app, path: app"), "app/main.tf", requiring(providers...))
		}

		t.Log("with an empty mirror and no way out, the error gives the command, and that command is enough")
		user := needing(cutOff, mirrored)
		failed := initChain(user, engine)
		harness.RequireFailure(t, failed, "--provider "+mirrored.Name+"@1.0.0 --platform "+api.ThisPlatform)
		admin.OK(strings.Fields(suggestedCommand.FindStringSubmatch(failed.Output())[1])...)
		require.Contains(t, harness.RequireSuccess(t, initChain(user, engine)), mirrored.Name+" v1.0.0")

		t.Log("the error names all that is missing, a version included")
		harness.RequireFailure(t, initChain(needing(cutOff, newer, outside), engine), "the cluster's mirror does not have", "cannot be reached",
			"tfstate mirror add --provider "+newer.Name+"@1.1.0 --provider "+outside.Name+"@2.0.0")

		t.Log("so does the error for an engine")
		user = needing(cutOff, mirrored).Write("app/version.tf", `terraform { required_version = ">= 1.0" }`,
			"chain.yaml", harness.ChainFile(engine, "name: app, path: app")+"engineVersion: '~> 7.1'\n")
		harness.RequireFailure(t, initChain(user, engine), "tfstate mirror add --engine '"+engine+"@~> 7.1, >= 1.0' --platform "+api.ThisPlatform)

		t.Log("with a way out, only what the mirror lacks comes from its registry")
		mixed := initChain(needing(internet, mirrored, outside), engine)
		require.Contains(t, harness.RequireSuccess(t, mixed), outside.Name+" v2.0.0")
		require.NotContains(t, mixed.Output(), "Error")
		require.Equal(t, 1, internet.Requests(origintest.AddressOf(mirrored)), "only `mirror add` has fetched it")
		require.Equal(t, 1, internet.Requests(origintest.AddressOf(outside)))

		t.Log("the user's own provider_installation decides alone")
		user = needing(cutOff, outside)
		user.Write("own/"+outside.Name+"/"+outside.FileName(), string(origintest.Zip(t, outside, []byte("own"))))
		configure(t, user, "provider_installation {\n filesystem_mirror { path = \""+filepath.Join(user.Dir, "own")+"\" }\n}")
		require.Contains(t, harness.RequireSuccess(t, initChain(user, engine)), outside.Name+" v2.0.0")
		harness.RequireFailure(t, initChain(user.Write("app/main.tf", requiring(mirrored)), engine), "Failed to query")
		configure(t, user, "provider_installation {\n direct {}\n}")
		failed = initChain(user, engine)
		harness.RequireFailure(t, failed, "Gateway") // The proxy has refused.
		require.NotContains(t, failed.Output(), "mirror add")

		t.Log("a folder that the engine searches by itself works beside the mirror")
		user = needing(cutOff, mirrored, outside)
		home := &harness.Project{TB: t, Dir: user.Home}
		home.Write(".terraform.d/plugins/"+outside.Name+"/"+outside.FileName(), string(origintest.Zip(t, outside, []byte("own"))))
		harness.RequireSuccess(t, initChain(user, engine))
	})
}
