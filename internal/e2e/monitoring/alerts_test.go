package monitoring

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"tfstate/internal/e2e/harness"
)

// With the shipped settings, a real Prometheus raises the right alerts as a member stops and is removed, and every
// panel of the dashboard has data.
func TestPrometheusWatchesThreeMembers(t *testing.T) {
	t.Parallel()
	cluster := harness.StartCluster(t, fmt.Sprintf(`TFSTATE_BACKUP_OFFSITE=[{url: "file://%s"}]`, t.TempDir()))
	a, _, c := cluster.Three()
	a.Admin().Want(200, "POST", "/states/app", harness.SomeState)
	a.Client("").Want(401, "POST", "/hooks/unsigned", []byte("{}"))
	monitor := startPrometheus(cluster)
	monitor.waitForSeries(`count(tfstate_cluster_failures_tolerated == 1 and tfstate_backup_last_success_timestamp_seconds > 0) == 3`)
	monitor.waitForSeries(`tfstate_offsite_last_proof_timestamp_seconds > 0`)
	monitor.waitForAlerts()

	c.Stop()
	noSpare := "tfstate serves, but would not survive the failure of another member."
	down := c.Address() + " of tfstate cannot be scraped."
	monitor.waitForAlerts(noSpare, down)
	require.EqualValues(t, 3, a.Metric("tfstate_cluster_voters"))
	require.EqualValues(t, 2, a.Metric("tfstate_cluster_healthy_voters"))
	for _, query := range dashboardQueries(t) {
		monitor.waitForSeries(query)
	}

	a.OK("cluster", "remove", "c", "--yes")
	c.Start()
	monitor.waitForAlerts(noSpare, down, "Member c of tfstate serves nothing until someone acts.")
}

// Every metric that an alert or the dashboard uses is exposed, with the labels that they select, and promtool finds no fault with the metrics.
func TestAlertsAndDashboardNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t)
	exposed := string(member.Admin().Want(200, "GET", "/metrics", nil).Body)
	expressions := dashboardQueries(t)
	for _, rule := range shippedAlerts(t) {
		expressions = append(expressions, rule.Expr)
	}
	// Outside strings, a word with an underscore that is not called is a metric.
	words := regexp.MustCompile(`"[^"]*"|\w+_\w+\(?`).FindAllString(strings.Join(expressions, "\n"), -1)
	names := slices.DeleteFunc(words, func(word string) bool { return strings.ContainsAny(word, `"(`) })
	require.Contains(t, names, "tfstate_ready")
	for _, name := range names {
		exists := strings.Contains(exposed, "\n"+name+" ") || strings.Contains(exposed, "\n"+name+"{")
		require.True(t, exists, "a member has no %s", name)
	}
	// A misspelt value of a label would keep an alert silent for good. Prometheus adds the label job, and the metric ALERTS.
	selectors := regexp.MustCompile(`(tfstate_\w+)\{([^}]*)\}`).FindAllStringSubmatch(strings.Join(expressions, "\n"), -1)
	compared := 0
	for _, selector := range selectors {
		for _, label := range regexp.MustCompile(`(\w+)!?=("[^"]*")`).FindAllStringSubmatch(selector[2], -1) {
			if label[1] != "job" {
				compared++
				series := regexp.MustCompile(`\n` + selector[1] + `\{[^}]*` + label[1] + "=" + label[2])
				require.True(t, series.MatchString(exposed), "a member has no %s with %s", selector[1], label[0])
			}
		}
	}
	require.Positive(t, compared)

	ownLines := regexp.MustCompile(`(?m)^(# \w+ )?tfstate_.*\n`).FindAllString(exposed, -1)
	promtool(t, strings.Join(ownLines, ""), "check", "metrics")
	require.EqualValues(t, 1, member.Metric("tfstate_cluster_members"),
		"with more, the alert about a missing spare would fire for a single server")
}

// A server on an external etcd has no metrics about members, so the alerts about them stay silent.
func TestAServerOnAnExternalEtcdReportsBackupsAndNoMember(t *testing.T) {
	t.Parallel()
	server := harness.StartExternalEtcd(t).StartServer("",
		"key_file: "+harness.NewKeyFile(t)+"\nbackup:\n  dir: "+t.TempDir()+"\n")
	harness.Eventually(t, func() error {
		exposed := string(server.Want(200, "GET", "/metrics", nil).Body)
		require.NotRegexp(t, `tfstate_has_leader|tfstate_cluster_`, exposed)
		backedUp := regexp.MustCompile(`\ntfstate_backup_last_success_timestamp_seconds [1-9]`)
		return harness.Check(backedUp.MatchString(exposed), "no backup is reported")
	})
}

// The alerts pass their promtool tests, and each has one test in which it both fires and does not.
func TestAlertRulesPassTheirUnitTests(t *testing.T) {
	t.Parallel()
	promtool(t, "", "test", "rules", alertTests)

	type sample struct{ Labels string }
	var file struct {
		Tests []struct {
			Checks []struct {
				Firing []sample `yaml:"exp_samples"`
			} `yaml:"promql_expr_test"`
		}
	}
	require.NoError(t, yaml.Unmarshal(harness.ReadFile(t, alertTests), &file))
	for _, rule := range shippedAlerts(t) {
		bothWays := false
		for _, test := range file.Tests {
			seen := map[bool]bool{}
			for _, check := range test.Checks {
				firing := slices.ContainsFunc(check.Firing, func(s sample) bool {
					return strings.Contains(s.Labels, `"`+rule.Alert+`"`)
				})
				seen[firing] = true
			}
			bothWays = bothWays || len(seen) == 2
		}
		require.True(t, bothWays, "no unit test has %s both firing and not", rule.Alert)
	}
}

// Each alert links to its own section of the manual, and the manual has no section for an alert that is gone.
func TestEveryAlertHasItsSectionInTheManual(t *testing.T) {
	t.Parallel()
	var alerts, sections []string
	for _, rule := range shippedAlerts(t) {
		alerts = append(alerts, rule.Alert)
		require.Equal(t, "docs/operate/monitoring.md#"+strings.ToLower(rule.Alert), rule.Annotations.Runbook)
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (Tfstate\w+)$`).FindAllStringSubmatch(string(harness.ReadFile(t,
		monitoringDoc)), -1) {
		sections = append(sections, heading[1])
	}
	require.Equal(t, alerts, sections)
}
