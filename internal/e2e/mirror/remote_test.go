package mirror

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/providers/providertest"
)

func TestARemoteRunUsesTheMirrorAndTheRegistry(t *testing.T) {
	t.Parallel()
	noWayOut := origintest.Start(t)
	noWayOut.Cut()
	member := harness.StartMember(t, harness.SmallQuota, "TFSTATE_WORKER_ENABLED=false")
	token := member.CreateToken("ann", "admin:*")
	user := newUser(t, noWayOut, token, member)
	user.OK("mirror", "add", "--dir", providertest.Packed(t, "null"))
	user.Write("part/main.tf", `resource "null_resource" "published" {}`).OK("module", "publish", "part", "acme/part/null", "1.0.0")
	user.OK("workspace", "set", "acme/app", "--execution", "remote")

	// The harness would give the worker mirrors of its own.
	noSettings := append(noWayOut.Env(), "TFSTATE_PROVIDER_MIRROR=", "TFSTATE_ENGINE_MIRROR=")
	user.StartWorker("worker", append(harness.RemoteEnv(member.CreateToken("worker", "work:default"), member), noSettings...))

	user.Write("main.tf", `
terraform {
  cloud {
    hostname     = "`+member.Address()+`"
    organization = "acme"
    workspaces { name = "app" }
  }
}
module "part" { source = "`+api.AnyClusterHost+`/acme/part/null" }`)
	configure(t, user, networkMirror(member), credentials(member, token))
	harness.RequireSuccess(t, byHand(t, user, "terraform", "init"))
	applied := harness.RequireSuccess(t, byHand(t, user, "terraform", "apply", "-auto-approve", "-no-color"))
	require.Regexp(t, `(?s)on worker worker.*module.part.null_resource.published.*1 added`, applied)
}
