package e2e

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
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

func TestLookingIntoWhatRealClientsWrite(t *testing.T) {
	withEachClient(t, func(t *testing.T, engine string) {
		m := lone(t, raced)
		w := m.workspace(engine, m.token("ci", "write:*"), "app", fmt.Sprintf(withSensitiveValues, "old", 1))
		w.apply("-var", "v=hunter-one")
		w.write("main.tf", fmt.Sprintf(withSensitiveValues, "new", 2)+"moved {\n from = terraform_data.old\n to = terraform_data.new\n}\n")
		w.apply("-var", "v=hunter-two")

		diff := m.cli("state", "diff", "app", "--detailed-exitcode")
		require.Equal(t, 2, diff.code)
		require.Contains(t, diff.stdout, `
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
		require.Equal(t, &api.Counts{Changed: 2, Moved: 1}, m.history("app")[0].Changes)
		id := cliJSON[api.Diff](m, "state", "diff", "app").Resources[0].ID
		require.Contains(t, m.ok("state", "search", id), `app    terraform_data.app["k"]  id = `+id)
		if engine != "tofu" {
			return
		}
		w.encrypt("aes_gcm", "unencrypted")
		w.apply("-var", "v=hunter-three")
		diff = m.cli("state", "diff", "app", "--detailed-exitcode")
		require.Equal(t, 1, diff.code)
		require.Contains(t, diff.stderr, "encrypted by OpenTofu")
		require.Contains(t, m.cli("state", "search", id).stderr, "app was not searched: it is encrypted")
		require.Nil(t, m.history("app")[0].Changes)
	})
}
