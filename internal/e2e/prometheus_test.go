package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestPrometheusWatchesThreeMembers(t *testing.T) {
	t.Parallel()
	f := formed(t)
	a, _, c := f.three()
	a.admin().want(200, "POST", "/states/app", someState)
	p := f.watchedByPrometheus()
	p.waitForSeries(`count(tfstate_cluster_failures_tolerated == 1 and tfstate_backup_last_success_timestamp_seconds > 0) == 3`)
	p.waitForAlerts()

	c.stop()
	noSpare, down := "tfstate serves, but would not survive the failure of another member.", c.address()+" of tfstate cannot be scraped."
	p.waitForAlerts(noSpare, down)
	require.EqualValues(t, 3, a.metric("tfstate_cluster_voters"))
	require.EqualValues(t, 2, a.metric("tfstate_cluster_healthy_voters"))
	for _, query := range dashboardQueries(t) {
		p.waitForSeries(query)
	}

	a.ok("cluster", "remove", "c", "--yes")
	c.start()
	p.waitForAlerts(noSpare, down, "Member c of tfstate serves nothing until someone acts.")
}

func TestAlertsAndDashboardNameOnlyMetricsThatExist(t *testing.T) {
	t.Parallel()
	m := lone(t)
	exposed := string(m.admin().want(200, "GET", "/metrics", nil).body)
	expressions := dashboardQueries(t)
	for _, rule := range shippedAlerts(t) {
		expressions = append(expressions, rule.Expr)
	}
	// Outside strings, a word with an underscore that is not called is a metric.
	words := regexp.MustCompile(`"[^"]*"|\w+_\w+\(?`).FindAllString(strings.Join(expressions, "\n"), -1)
	names := slices.DeleteFunc(words, func(word string) bool { return strings.ContainsAny(word, `"(`) })
	require.Contains(t, names, "tfstate_ready")
	for _, name := range names {
		require.True(t, strings.Contains(exposed, "\n"+name+" ") || strings.Contains(exposed, "\n"+name+"{"), "a member has no %s", name)
	}

	promtool(t, strings.Join(regexp.MustCompile(`(?m)^(# \w+ )?tfstate_.*\n`).FindAllString(exposed, -1), ""), "check", "metrics")
	require.EqualValues(t, 1, m.metric("tfstate_cluster_members"), "more would have a lone member miss a spare")
}

func TestAnInstanceOnAnOutsideEtcdReportsBackupsAndNoMember(t *testing.T) {
	t.Parallel()
	s := mutualTLSEtcd(t).sidecar("", "key_file: "+newKeyFile(t)+"\nbackup:\n  dir: "+t.TempDir()+"\n")
	eventually(t, func() error {
		exposed := string(s.want(200, "GET", "/metrics", nil).body)
		require.NotRegexp(t, `tfstate_has_leader|tfstate_cluster_`, exposed)
		return expect(regexp.MustCompile(`\ntfstate_backup_last_success_timestamp_seconds [1-9]`).MatchString(exposed), "no backup is reported")
	})
}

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
	require.NoError(t, yaml.Unmarshal(readFile(t, alertTests), &file))
	for _, rule := range shippedAlerts(t) {
		bothWays := false
		for _, test := range file.Tests {
			seen := map[bool]bool{}
			for _, check := range test.Checks {
				seen[slices.ContainsFunc(check.Firing, func(s sample) bool { return strings.Contains(s.Labels, `"`+rule.Alert+`"`) })] = true
			}
			bothWays = bothWays || len(seen) == 2
		}
		require.True(t, bothWays, "no unit test has %s both firing and not", rule.Alert)
	}
}

func TestEveryAlertHasItsSectionInTheManual(t *testing.T) {
	t.Parallel()
	var alerts, sections []string
	for _, rule := range shippedAlerts(t) {
		alerts = append(alerts, rule.Alert)
		require.Equal(t, "docs/monitoring.md#"+strings.ToLower(rule.Alert), rule.Annotations.Runbook)
	}
	for _, heading := range regexp.MustCompile(`(?m)^### (Tfstate\w+)$`).FindAllStringSubmatch(string(readFile(t, monitoringDoc)), -1) {
		sections = append(sections, heading[1])
	}
	require.Equal(t, alerts, sections)
}
