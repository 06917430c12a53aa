package chain

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/terraform/providers/providertest"
)

var coldRounds = flag.Int("cold.rounds", 1, "rounds of TestColdProviderCache")

// Ten modules that start side by side can all install the same provider into an empty cache.
func TestColdProviderCache(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		var modules []string
		for i := range 10 {
			modules = append(modules, fmt.Sprintf("name: m%d, path: m, needs: []", i))
		}
		project := harness.StartMember(t).Project()
		project.Write("chain.yaml", harness.ChainFile(engine, modules...), "m/main.tf", `resource "random_pet" "p" {}`)
		mirror := providertest.Packed(t, "random")
		work := filepath.Join(project.Home, "work")
		for range *coldRounds {
			require.NoError(t, os.RemoveAll(work))
			// Without --reinit, they would share one init.
			require.Regexp(t, `total +10 `, project.OK("chain", "plan", ".", "--reinit", "--provider-mirror", mirror, "--work-dir", work))
		}
	})
}

// Modules that do not depend on each other run in parallel.
// Here each waits for the other, so they can finish only side by side.
func TestBranchesRunInParallel(t *testing.T) {
	t.Parallel()
	harness.StartMember(t).Project().Write(
		"chain.yaml", harness.ChainFile("terraform", "name: a, path: m, args: {me: a, other: b}",
			"name: b, path: m, needs: [], args: {me: b, other: a}"),
		"m/main.tf", `variable "me" {}
variable "other" {}
resource "terraform_data" "r" {
  provisioner "local-exec" { command = "touch $GATE/${var.me}; for i in $(seq 1200); do [ -e $GATE/${var.other} ] && exit; sleep 0.05; done; false" }
}`).Apply()
}

// An instance of a chain has one run at a time. Other instances are free, and --lock-timeout waits its turn.
func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	first := member.Project().WriteGatedChain("tofu")
	second := member.Project().WriteGatedChain("tofu")
	_, wait := first.StartUpToGate(applyArgs...)
	harness.RequireFailure(t, second.Run(applyArgs...), "chains/c/default is locked by", "for chain apply")
	second.OpenGate()
	second.Apply("--instance", "other")
	waitQueued := harness.Start(t, second.Command(append(applyArgs, "--lock-timeout", "2m")...))
	first.OpenGate()
	harness.RequireSuccess(t, wait())
	require.Regexp(t, `(?m)^next +unchanged`, harness.RequireSuccess(t, waitQueued()))
}

// Callers that ask different members for a new secret at the same moment all get the same value.
func TestRacingCallersGetOneSecret(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t)
	replies := make([]harness.Response, 20)
	failures := make([]error, len(replies))
	var racing sync.WaitGroup
	begin := make(chan struct{})
	for i := range replies {
		admin := cluster.Members[i%3].Admin()
		admin.Want(200, "GET", "/readyz", nil) // opens the connection beforehand
		racing.Go(func() {
			<-begin
			replies[i], failures[i] = admin.Try(t.Context(), "POST", "/api/v1/secret/ensure?name=join", nil)
		})
	}
	close(begin)
	racing.Wait()
	want := strings.TrimSpace(cluster.Members[1].OK("secret", "ensure", "join"))
	require.Len(t, want, 32)
	for i, reply := range replies {
		require.NoError(t, failures[i])
		require.Equal(t, want, harness.Decode[api.SecretValue](t, reply).Value)
	}
	require.Len(t, cluster.Members[2].Audit("--action", "secret.create"), 1)
}
