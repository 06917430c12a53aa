package monitoring

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/e2e/harness"
)

// brokenSettings takes a folder that does not exist, one that cannot be made, and an identity provider.
const brokenSettings = `upkeep_interval: 1s
worker: {enabled: false}
backup: {offsite: [{url: "file://%s"}], dir: %q}
auth:
  sso: {issuer: %[3]q, client_id: tfstate, ca_file: provider.pem, rules: [{when: {groups: ops}, grants: ["read:*"]}]}
  oidc: [{name: ci, issuer: %[3]q, audience: tfstate, ca_file: provider.pem, rules: [{when: {sub: job}, grants: ["read:*"]}]}]
`

// Most of these faults are also among the warnings of the cluster's status, which the doctor shows too.
func TestTheDoctorNamesEachFaultOnce(t *testing.T) {
	t.Parallel()
	provider := federatedtest.NewIssuer(t)
	provider.Down.Store(true)
	member := harness.NewSingleMember(t)
	caFile := harness.WriteFile(t, filepath.Join(member.Home, "provider.pem"), provider.CA)
	settings := fmt.Appendf(nil, brokenSettings, filepath.Join(member.Home, "nas"), filepath.Join(caFile, "backups"), provider.URL)
	member.Args = append(member.Args, "--config", harness.WriteFile(t, filepath.Join(member.Home, "tfstate.yaml"), settings))
	member.Start()
	member.WaitReady()
	require.NoError(t, os.Remove(member.DataFile("cluster.key")))
	waitForProviders := func(failing float64) {
		harness.Eventually(t, func() error {
			got := member.Metric("tfstate_identity_providers_failing")
			return harness.Check(got == failing, "%v providers fail", got)
		})
	}
	waitForProviders(2)
	inStatus := []string{"nas: no such file", "the last backup of member a failed", "cluster.key"}
	harness.Eventually(t, func() error {
		warnings := member.ClusterStatus().Warnings
		return harness.Check(len(warnings) >= len(inStatus) && strings.Contains(fmt.Sprint(warnings), inStatus[0]), "the warnings are %q", warnings)
	})

	report := member.CLI(member.WithServeFlags("doctor")...).Stdout
	for _, fault := range append(inStatus, "cannot use the provider", "cannot get the keys of issuer ci") {
		require.Equal(t, 1, strings.Count(report, fault), "%s, in:\n%s", fault, report)
	}
	provider.Down.Store(false)
	waitForProviders(0)
}
