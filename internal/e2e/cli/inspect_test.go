package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

const withSensitiveValues = `variable "v" { sensitive = true }
resource "terraform_data" %q {}
resource "terraform_data" "app" {
  for_each = toset(["k"])
  input    = { list = ["plain", var.v], number = sensitive(%d), big = 1234567890123456789012%[2]d }
}
resource "terraform_data" "copy" { input = "is ${nonsensitive(var.v)}" }
output "o" {
  value     = var.v
  sensitive = true
}
`

// `state diff` and `state search` understand the states of real engines, and never show a sensitive value.
func TestLookingIntoWhatRealClientsWrite(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		member := harness.StartMember(t)
		workspace := member.Workspace(engine, member.CreateToken("ci", "write:*"), "app",
			fmt.Sprintf(withSensitiveValues, "old", 1))
		workspace.Apply("-var", "v=hunter-one")
		workspace.Write("main.tf",
			fmt.Sprintf(withSensitiveValues, "new", 2)+"moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n")
		workspace.Apply("-var", "v=hunter-two")

		diff := member.CLI("state", "diff", "app", "--detailed-exitcode")
		require.Equal(t, 2, diff.ExitCode)
		require.Contains(t, diff.Stdout, `
~ terraform_data.app["k"]
    ~ input.big      = 12345678901234567890121 -> 12345678901234567890122
    ~ input.list[1]  = (sensitive) -> (sensitive)
    ~ input.number   = (sensitive) -> (sensitive)
    ~ output.big     = 12345678901234567890121 -> 12345678901234567890122
    ~ output.list[1] = (sensitive) -> (sensitive)
    ~ output.number  = (sensitive) -> (sensitive)

~ terraform_data.copy
    ~ input  = (sensitive) -> (sensitive)
    ~ output = (sensitive) -> (sensitive)

> terraform_data.new (moved from terraform_data.old)

Outputs:
    ~ o = (sensitive) -> (sensitive)
`)
		require.Equal(t, &api.Counts{Changed: 2, Moved: 1, Outputs: 1}, member.NewestVersion("app").Changes)
		id := harness.CLIJSON[api.Diff](member, "state", "diff", "app").Resources[0].ID
		require.Contains(t, member.OK("state", "search", id), `app    terraform_data.app["k"]  id = `+id)
		if engine != "tofu" {
			return
		}
		workspace.Encrypt("aes_gcm", "unencrypted")
		workspace.Apply("-var", "v=hunter-three")
		diff = member.CLI("state", "diff", "app", "--detailed-exitcode")
		require.Equal(t, 1, diff.ExitCode)
		require.Contains(t, diff.Stderr, "encrypted by OpenTofu")
		require.Contains(t, member.CLI("state", "search", id).Stderr, "app was not searched: it is encrypted")
		require.Nil(t, member.NewestVersion("app").Changes)
	})
}
