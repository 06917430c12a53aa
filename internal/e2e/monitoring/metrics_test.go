package monitoring

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// The metrics count what has happened, are all in the manual and name no state. Their own port serves nothing else.
func TestMetricsAreDocumentedAndNameNoState(t *testing.T) {
	t.Parallel()
	plain := harness.Loopback(harness.FreePorts(t))
	member := harness.StartMember(t, "TFSTATE_METRICS_LISTEN="+plain)
	admin := member.Admin()
	admin.Want(200, "POST", "/states/private-name", fixture.Small("L", 1, "a"))
	admin.Want(409, "POST", "/states/private-name", fixture.Small("L", 1, "b"))
	admin.Want(200, "LOCK", "/states/private-name", harness.LockJSON("a"))
	for _, series := range []string{
		"tfstate_ready", "tfstate_states", "tfstate_locks", "tfstate_unresolved_refused_writes", "etcd_server_has_leader",
		`tfstate_writes_total{result="accepted"}`, `tfstate_writes_total{result="refused"}`,
	} {
		require.EqualValues(t, 1, member.Metric(series), series)
	}

	unauthenticated := member.Client("")
	unauthenticated.BaseURL = "http://" + plain
	text := string(unauthenticated.Want(200, "GET", "/metrics", nil).Body)
	require.NotContains(t, text, "private-name")
	documented := string(harness.ReadFile(t, monitoringDoc))
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "# TYPE tfstate_") {
			require.Contains(t, documented, "`"+strings.Fields(line)[2]+"`")
		}
	}
	for _, row := range regexp.MustCompile("(?m)^\\| `(tfstate_\\w+)`").FindAllStringSubmatch(documented, -1) {
		require.True(t, strings.Contains(text, "# TYPE "+row[1]+" "), "the manual has %s, and a member has not", row[1])
	}
	unauthenticated.Token = admin.Token
	unauthenticated.Want(400, "GET", "/states/private-name", nil)
}
