package bench

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// startPostgres returns the backend block of one server with its default settings.
func startPostgres(b *testing.B) string {
	server := harness.StartPostgres(b)
	return fmt.Sprintf(`terraform {
  backend "pg" { conn_str = %q }
}
`, server.URL("admin", server.Password))
}

// startConsul returns the backend block of one server that keeps its data on disk.
func startConsul(b *testing.B) string {
	port := harness.FreePorts(b)
	gossip := harness.FreePorts(b)
	settings := fmt.Sprintf(`disable_update_check = true
ports { http = %d, server = %d, serf_lan = %d, serf_wan = -1, dns = -1 }`, port, port+1, gossip)
	harness.StartUntilCleanup(b, exec.CommandContext(context.Background(), harness.Tool(b, "consul"),
		"agent", "-server", "-bootstrap", "-bind=127.0.0.1", "-data-dir="+b.TempDir(), "-hcl", settings))
	probe := harness.HTTPClient{TB: b, BaseURL: fmt.Sprint("http://127.0.0.1:", port), HTTP: http.DefaultClient}
	harness.Eventually(b, func() error {
		reply, err := probe.Try(b.Context(), "GET", "/v1/health/state/passing", nil)
		return harness.Check(strings.Contains(string(reply.Body), "serfHealth"), "%s %v", reply.Body, err)
	})
	return fmt.Sprintf("terraform {\n backend \"consul\" {\n address = \"127.0.0.1:%d\"\n path = \"app\"\n gzip = true\n }\n}\n",
		port)
}

func requireSameResources(b *testing.B, pushed []byte, pulled string) {
	b.Helper()
	want := sortedAttributes(b, pushed)
	require.NotEmpty(b, want)
	same := slices.Equal(want, sortedAttributes(b, []byte(pulled)))
	require.True(b, same, "the resources that were pulled are not those that were pushed")
}

// sortedAttributes returns each resource's attributes in a form that does not depend on the order or the layout of the state.
func sortedAttributes(b *testing.B, doc []byte) []string {
	b.Helper()
	var state struct {
		Resources []struct{ Instances []struct{ Attributes any } }
	}
	require.NoError(b, json.Unmarshal(doc, &state))
	var texts []string
	for _, resource := range state.Resources {
		text, err := json.Marshal(harness.At(b, resource.Instances, 0).Attributes)
		require.NoError(b, err)
		texts = append(texts, string(text))
	}
	slices.Sort(texts)
	return texts
}

// BenchmarkBackends has real tofu push and pull a 10 MB state.
func BenchmarkBackends(b *testing.B) {
	_, follower, token := startDefaultCluster(b)
	names := []string{"tfstate", "pg", "consul"}
	var workspaces []*harness.Workspace
	for _, backend := range []string{follower.OK("backend", "app"), startPostgres(b), startConsul(b)} {
		workspace := harness.NewWorkspace(b, "tofu", token, backend, "")
		workspace.OK("init")
		workspaces = append(workspaces, workspace)
	}
	estate := fixture.NewEstate(1, 10_000_000)
	file := filepath.Join(b.TempDir(), "state")
	var pushes, pulls [3][]time.Duration
	for round := range 22 {
		estate.Edit()
		estate.Serial++ // tofu raises it too
		harness.WriteFile(b, file, estate.Bytes())
		for turn := range workspaces {
			i := (turn + round) % len(workspaces)
			if round == 0 {
				workspaces[i].OK("state", "push", "-force", file)
				workspaces[i].OK("state", "push", "-force", file) // the first may have been given a new lineage
				continue
			}
			var pulled string
			time.Sleep(200 * time.Millisecond)
			pushes[i] = append(pushes[i], timed(func() { workspaces[i].OK("state", "push", file) }))
			time.Sleep(200 * time.Millisecond)
			pulls[i] = append(pulls[i], timed(func() { pulled = workspaces[i].OK("state", "pull") }))
			requireSameResources(b, estate.Bytes(), pulled)
		}
	}
	for i := 1; i < len(names); i++ {
		// tfstate may be at most 5% slower.
		const speedup = 0.953
		pushing := comparison{ours: pushes[0], other: pushes[i]}
		pushing.requireSpeedup(b, "push/"+names[i], speedup)
		pulling := comparison{ours: pulls[0], other: pulls[i]}
		pulling.requireSpeedup(b, "pull/"+names[i], speedup)
	}
}
