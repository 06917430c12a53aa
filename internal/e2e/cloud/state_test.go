package cloud

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

// forEachClient runs test with each engine and each block.
func forEachClient(t *testing.T, test func(t *testing.T, engine, block string)) {
	t.Helper()
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		for name, block := range map[string]string{"cloud": harness.CloudBlock, "remote": harness.RemoteBlock} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, engine, block)
			})
		}
	})
}

const outputs = `
output "large" { value = 9007199254740993 }
output "password" {
  value     = "planted-password"
  sensitive = true
}
`

const remoteState = `data "terraform_remote_state" "app" {
  backend = "remote"
  config  = { hostname = %q, organization = "acme", workspaces = { name = %q } }
}
output "seen" { value = data.terraform_remote_state.app.outputs.large }
`

// A state moves in by name, goes through every command, is shared with the http backend, and moves out again.
func TestLifeOfAWorkspace(t *testing.T) {
	forEachClient(t, func(t *testing.T, engine, block string) {
		member := harness.StartMember(t)
		token := member.CreateToken("ci", "write:acme/app")
		w := member.CloudWorkspace(engine, token, block, `name = "app"`, harness.Resource("a")+outputs)
		backend := string(harness.ReadFile(t, w.Path("backend.tf")))
		w.Write("backend.tf", "")
		w.Apply()

		w.Write("backend.tf", backend)
		if block == harness.CloudBlock {
			harness.RequireSuccess(t, w.Answer("yes\n", "init"))
		} else {
			w.OK("init", "-migrate-state", "-force-copy")
		}
		require.NoError(t, os.RemoveAll(w.Path("terraform.tfstate")))
		require.Contains(t, w.OK("output", "-json"), "9007199254740993")
		require.Equal(t, "planted-password", w.OK("output", "-raw", "password"))

		w.Write("main.tf", harness.Resource("moved")+harness.Resource("imported")+harness.Resource("added")+outputs)
		w.OK("import", "terraform_data.imported", "some-id")
		w.OK("state", "mv", "terraform_data.a", "terraform_data.moved")
		before := w.OK("state", "pull")
		w.OK("plan", "-out=plan")
		require.Contains(t, w.OK("apply", "plan"), "1 added, 0 changed, 0 destroyed")
		applied := member.NewestVersion("acme/app")
		require.Equal(t, []any{"ci", "plan or apply", 3}, []any{applied.Actor, applied.Operation, *applied.Resources})
		require.Empty(t, applied.Flags)

		w.Write("older.tfstate", before)
		w.OK("state", "push", "-force", "older.tfstate")
		w.OK("state", "rm", "terraform_data.imported")
		throughHTTP := member.Workspace(engine, token, "acme/app", harness.Resource("moved")+harness.GatedResource("slow")+outputs)
		holder := throughHTTP.ApplyUpToGate()
		harness.RequireFailure(t, w.Run("plan"), `workspace already locked (lock ID: "acme/app")`)
		w.OK("force-unlock", "-force", "acme/app")
		require.Empty(t, member.Locks())
		harness.RequireSuccess(t, holder.Finish())
		require.Equal(t, []string{"terraform_data.moved", "terraform_data.slow"}, w.Resources())

		reader := member.CloudWorkspace(engine, member.CreateToken("reader", "read:acme/*"), block, "", fmt.Sprintf(remoteState, member.Address(), "app"))
		reader.Write("backend.tf", "")
		require.Contains(t, reader.OK("apply", "-auto-approve"), "seen = 9007199254740993")

		// No client can migrate out of a cloud block, but it can be swapped for the http backend, which has the same state.
		w.Write("backend.tf", "")
		if block == harness.CloudBlock {
			w.Write("backend.tf", member.OK("backend", "acme/app"))
			require.NoError(t, os.RemoveAll(w.Path(".terraform")))
			w.OK("init")
			w.Write("backend.tf", "")
		}
		w.OK("init", "-migrate-state", "-force-copy")
		require.Regexp(t, `"name": ?"slow"`, string(harness.ReadFile(t, w.Path("terraform.tfstate"))))
		require.NotContains(t, member.Log(), "planted-password")
	})
}

// Workspaces that are chosen by tags, or by a prefix, move in together. They can be created, listed, selected and deleted.
func TestSeveralWorkspaces(t *testing.T) {
	forEachClient(t, func(t *testing.T, engine, block string) {
		member := harness.StartMember(t)
		member.Admin().Want(200, "POST", "/states/acme/other", harness.SomeState)
		choice, prefix := `prefix = "app-"`, "app-"
		if block == harness.CloudBlock {
			choice, prefix = `tags = ["app"]`, ""
		}
		const main = `resource "terraform_data" "a" { input = terraform.workspace }`
		w := member.CloudWorkspace(engine, member.CreateToken("ci", "write:acme/*"), block, choice, main)
		backend := string(harness.ReadFile(t, w.Path("backend.tf")))
		w.Write("backend.tf", "")
		w.OK("workspace", "new", "stage")
		w.Apply()

		w.Write("backend.tf", backend)
		if block == harness.CloudBlock {
			harness.RequireSuccess(t, w.Answer("2\n", "init")) // The names are to stay.
		} else {
			// While no workspace has the prefix, the clients would check the version of one with an empty name, and fail.
			w.OK("init", "-migrate-state", "-force-copy", "-ignore-remote-version")
		}
		w.OK("workspace", "new", "prod")
		w.Apply()
		require.Regexp(t, `"value": ?"prod"`, member.OK("state", "pull", "acme/"+prefix+"prod"))
		require.Equal(t, []string{"*", "prod", "stage"}, strings.Fields(w.OK("workspace", "list")))
		w.OK("workspace", "select", "stage")
		w.RequireNoChanges()

		harness.RequireFailure(t, w.Run("workspace", "delete", "prod"), "is currently tracking")
		w.OK("workspace", "delete", "-force", "prod")
		member.OK("workspace", "set", "acme/"+prefix+"empty", "--tag", "app")
		w.OK("workspace", "delete", "empty")
		listed := harness.CLIJSON[[]api.Workspace](member, "workspace", "list")
		require.Len(t, listed, 2)
		require.ElementsMatch(t, []string{"acme/other", "acme/" + prefix + "stage"}, []string{string(listed[0].Name), string(listed[1].Name)})
		require.Empty(t, member.Locks())
		require.Contains(t, member.OK("state", "list", "--deleted"), "acme/"+prefix+"prod")
	})
}

var anySpace = regexp.MustCompile(`\s+`)

// A missing right, or a state that has moved, stops the command with the reason. Nothing plans to create everything anew.
func TestARefusalIsNeverTakenForAnEmptyWorkspace(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		member := harness.StartMember(t)
		member.Admin().Want(200, "POST", "/states/acme/app", harness.SomeState)
		requireRefusal := func(result harness.Result, reason string) {
			t.Helper()
			harness.RequireFailure(t, result)
			require.Contains(t, anySpace.ReplaceAllString(result.Output(), " "), reason)
		}
		stranger := member.CreateToken("stranger", "write:acme/own")
		for _, choice := range [][2]string{
			{harness.CloudBlock, `name = "app"`},
			{harness.CloudBlock, `tags = ["app"]`},
			{harness.RemoteBlock, `name = "app"`},
		} {
			requireRefusal(member.CloudWorkspace(engine, stranger, choice[0], choice[1], "").Run("init"), `does not have the grant "read:acme/`)
		}

		// Terraform 1.15 takes any failure to list by a prefix for an empty list, so these must fail before that.
		for token, reason := range map[string]string{member.CreateToken("outsider", "write:other/*"): "read:acme/*", harness.UnknownToken: "unauthorized"} {
			requireRefusal(member.CloudWorkspace(engine, token, harness.RemoteBlock, `prefix = "ap"`, "").Run("init"), reason)
		}

		mistyped := member.CloudWorkspace(engine, member.CreateToken("reader", "read:acme/*"), "", "", fmt.Sprintf(remoteState, member.Address(), "ap"))
		mistyped.Write("backend.tf", "")
		requireRefusal(mistyped.Run("plan"), `does not have the grant "write:acme/ap"`)

		w := member.CloudWorkspace(engine, member.CreateToken("ci", "write:acme/*"), harness.CloudBlock, `name = "new"`, harness.Resource("a"))
		w.OK("init")
		w.Apply()
		member.OK("state", "mv", "acme/new", "acme/newer")
		requireRefusal(w.Run("plan"), "acme/new has been moved to acme/newer")
	})
}

// OpenTofu sends the outputs and resources of an encrypted state in clear beside it. None of that may be stored.
func TestAnEncryptedStateStaysEncrypted(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_LOG_LEVEL=debug")
	token := member.CreateToken("ci", "write:acme/*")
	for i, block := range []string{harness.CloudBlock, harness.RemoteBlock} {
		name := fmt.Sprint("app", i)
		w := member.CloudWorkspace("tofu", token, block, fmt.Sprintf("name = %q", name), harness.Resource("a")+outputs)
		w.Encrypt("aes_gcm", "unencrypted")
		w.OK("init")
		w.Apply()
		require.Equal(t, "planted-password", w.OK("output", "-raw", "password"))
		require.Len(t, member.History("acme/"+name), 1)
		require.True(t, member.NewestVersion("acme/"+name).Encrypted)
		require.NotContains(t, member.OK("state", "pull", "acme/"+name), "planted")
	}
	require.NotContains(t, member.Log()+member.OK("audit", "--json")+member.OK("workspace", "list", "--json"), "planted")
}
