package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

const (
	scrapeExample = repository + "/config/prometheus/prometheus.yml"
	alertRules    = repository + "/config/prometheus/alerts.yml"
	alertTests    = repository + "/config/prometheus/alerts_test.yml"
	dashboardFile = repository + "/config/grafana/dashboard.json"
	monitoringDoc = repository + "/docs/monitoring.md"
)

type alertRule struct {
	Alert, Expr string
	Annotations struct{ Runbook string }
}

func shippedAlerts(tb testing.TB) (all []alertRule) {
	tb.Helper()
	var file struct{ Groups []struct{ Rules []alertRule } }
	require.NoError(tb, yaml.Unmarshal(readFile(tb, alertRules), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	require.NotEmpty(tb, all)
	return all
}

// dashboardQueries returns the dashboard's expressions, as Grafana would send them.
func dashboardQueries(tb testing.TB) (all []string) {
	tb.Helper()
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	require.NoError(tb, json.Unmarshal(readFile(tb, dashboardFile), &dashboard))
	variables := strings.NewReplacer("$job", "tfstate", "$__rate_interval", "5m", "$__interval", "5m")
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			all = append(all, variables.Replace(target.Expr))
		}
	}
	require.NotEmpty(tb, all)
	return all
}

func promtool(tb testing.TB, input string, args ...string) {
	tb.Helper()
	cmd := exec.CommandContext(tb.Context(), tool(tb, "promtool"), args...)
	cmd.Stdin = strings.NewReader(input)
	succeeded(tb, start(tb, cmd)())
}

// prometheus is a real one.
type prometheus struct{ session }

// watchedByPrometheus sets one up as the manual says. Only the addresses and the waiting times differ from the shipped files.
func (f *fleet) watchedByPrometheus() prometheus {
	tb, dir, first := f.tb, f.tb.TempDir(), f.members[0]
	tb.Helper()
	config := strings.ReplaceAll(string(readFile(tb, scrapeExample)), "_interval: 15s", "_interval: 2s")
	for i, m := range f.members {
		config = strings.Replace(config, fmt.Sprintf("10.0.0.%d:14443", i+1), m.address(), 1)
	}
	require.NotContains(tb, config, ":14443", "a target is left that is not one of these members")
	require.NoError(tb, os.Mkdir(filepath.Join(dir, "tfstate"), 0o700))
	writeFile(tb, filepath.Join(dir, "tfstate/alerts.yml"), regexp.MustCompile(`(?m)^( +for:) \w+$`).ReplaceAll(readFile(tb, alertRules), []byte("$1 1s")))
	writeFile(tb, filepath.Join(dir, "tfstate/ca.pem"), readFile(tb, first.file("ca.pem")))
	writeFile(tb, filepath.Join(dir, "tfstate/token"), []byte(first.ok("token", "create", "prometheus", "--grant", "metrics")))
	path := writeFile(tb, filepath.Join(dir, "prometheus.yml"), []byte(config))
	promtool(tb, "", "check", "config", path)

	address := fmt.Sprint("127.0.0.1:", freePorts(tb))
	cmd := exec.CommandContext(context.Background(), tool(tb, "prometheus"), "--config.file="+path, "--storage.tsdb.path="+filepath.Join(dir, "data"), "--web.listen-address="+address)
	var log strings.Builder
	cmd.Env, cmd.Stderr = cleanEnv(dir), &log
	dieWithParent(cmd)
	require.NoError(tb, cmd.Start())
	tb.Cleanup(func() {
		_ = cmd.Process.Kill()
		if _ = cmd.Wait(); tb.Failed() {
			tb.Log("the log of Prometheus:\n", log.String())
		}
	})
	p := prometheus{session{tb: tb, base: "http://" + address, client: &http.Client{Timeout: patience}}}
	eventually(tb, func() error {
		r, err := p.try(tb.Context(), "GET", "/-/ready", nil)
		return expect(err == nil && r.status == 200, "Prometheus is not ready: %v", err)
	})
	return p
}

// count returns how many series an expression has now, and requires that it is valid.
func (p prometheus) count(expr string) int {
	p.tb.Helper()
	return len(decode[struct {
		Data struct{ Result []json.RawMessage }
	}](p.tb, p.want(200, "GET", "/api/v1/query?query="+url.QueryEscape(expr), nil)).Data.Result)
}

func (p prometheus) waitForSeries(expr string) {
	p.tb.Helper()
	eventually(p.tb, func() error { return expect(p.count(expr) > 0, "no series: %s", expr) })
}

// waitForAlerts waits until, in an evaluation from now on, no rule fails and just these summaries fire.
// It ignores the alerts about the disk, which is the test machine's.
func (p prometheus) waitForAlerts(summaries ...string) {
	p.tb.Helper()
	type rule struct {
		Name, Health, LastError string
		LastEvaluation          time.Time
		Alerts                  []struct {
			State       string
			Annotations struct{ Summary string }
		}
	}
	since := time.Now()
	eventually(p.tb, func() error {
		var active []string
		for _, group := range decode[struct {
			Data struct{ Groups []struct{ Rules []rule } }
		}](p.tb, p.want(200, "GET", "/api/v1/rules", nil)).Data.Groups {
			for _, r := range group.Rules {
				if r.Health != "ok" || r.LastEvaluation.Before(since) {
					return fmt.Errorf("%s has not been evaluated: %s", r.Name, r.LastError)
				}
				for _, alert := range r.Alerts {
					if !strings.HasPrefix(r.Name, "TfstateDisk") {
						active = append(active, strings.TrimPrefix(alert.State+": "+alert.Annotations.Summary, "firing: "))
					}
				}
			}
		}
		return expect(slices.Equal(active, summaries), "want the alerts %q, and got %q", summaries, active)
	})
}
