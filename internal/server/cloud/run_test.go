package cloud_test

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
)

// remoteTeam has a workspace with remote execution. The test itself plays the worker.
type remoteTeam struct {
	*tfe.Client
	t         *testing.T
	server    *daemontest.Server
	workspace *tfe.Workspace
}

func newRemoteTeam(t *testing.T) remoteTeam {
	t.Helper()
	s := daemontest.Start(t)
	tm := remoteTeam{Client: newProgram(t, s, s.NewToken("bob", "write:acme/*", "submit:own", "submit:default")), t: t, server: s}
	change := api.WorkspaceChange{Execution: api.ExecutionRemote, Pool: "own"}
	_, err := client.Call(t.Context(), s.Admin, api.SetWorkspace, api.SetWorkspaceParams{StateParams: api.OfState("acme/app"), Body: change})
	require.NoError(t, err)
	tm.workspace, err = tm.Workspaces.Read(t.Context(), "acme", "app")
	require.NoError(t, err)
	return tm
}

func (tm remoteTeam) queue() *tfe.Run {
	tm.t.Helper()
	ctx, dir := tm.t.Context(), tm.t.TempDir()
	require.NoError(tm.t, os.WriteFile(filepath.Join(dir, "main.tf"), nil, 0o600))
	configuration, err := tm.ConfigurationVersions.Create(ctx, tm.workspace.ID, tfe.ConfigurationVersionCreateOptions{})
	require.NoError(tm.t, err)
	require.NoError(tm.t, tm.ConfigurationVersions.Upload(ctx, configuration.UploadURL, dir))
	configuration, err = tm.ConfigurationVersions.Read(ctx, configuration.ID)
	require.NoError(tm.t, err)
	require.Equal(tm.t, tfe.ConfigurationUploaded, configuration.Status)
	run, err := tm.Runs.Create(ctx, tfe.RunCreateOptions{Workspace: tm.workspace, ConfigurationVersion: configuration})
	require.NoError(tm.t, err)
	return run
}

// claim returns a client with the token of the next run.
func (tm remoteTeam) claim() *client.Client {
	tm.t.Helper()
	params := api.ClaimParams{Staged: true, Remote: true, Body: api.ClaimRequest{ID: "1", Name: "w", Pool: "own", Free: true}}
	claimed, err := client.Call(tm.t.Context(), tm.server.Admin, api.ClaimRun, params)
	require.NoError(tm.t, err)
	require.NotEmpty(tm.t, claimed.Run)
	return tm.server.Admin.WithToken(claimed.Token)
}

func (tm remoteTeam) log(worker *client.Client, batch uint64, line string) {
	tm.t.Helper()
	_, err := client.Call(tm.t.Context(), worker, api.AppendLog, api.AppendLogParams{Batch: batch, Body: []api.Event{{Type: api.EventLog, Message: line}}})
	require.NoError(tm.t, err)
}

func (tm remoteTeam) finish(worker *client.Client, outcome api.RunOutcome) {
	tm.t.Helper()
	_, err := client.Call(tm.t.Context(), worker, api.FinishRun, api.FinishParams{Body: outcome})
	require.NoError(tm.t, err)
}

func (tm remoteTeam) leavePlan(worker *client.Client) {
	tm.t.Helper()
	_, err := client.Call(tm.t.Context(), worker, api.CheckPlan, api.CheckParams{Module: api.RootModule, Digest: "d"})
	require.NoError(tm.t, err)
	upload, err := client.Call(tm.t.Context(), worker, api.UploadPart, api.UploadParams{InstanceID: api.InstanceOfWorkspace("acme/app"), Body: []byte("plan")})
	require.NoError(tm.t, err)
	root := api.ModuleResult{Name: api.RootModule, Status: api.ModuleAwaiting, Changes: api.Changes{Add: 3}}
	tm.finish(worker, api.RunOutcome{Result: api.RunAwaiting, Plans: upload.ID, Modules: []api.ModuleResult{root}})
}

// requireStatuses takes those of the run, of its plan and of its apply.
func (tm remoteTeam) requireStatuses(run *tfe.Run, want string) {
	tm.t.Helper()
	now, err := tm.Runs.ReadWithOptions(tm.t.Context(), run.ID, &tfe.RunReadOptions{Include: []tfe.RunIncludeOpt{tfe.RunPlan}})
	require.NoError(tm.t, err)
	apply, err := tm.Applies.Read(tm.t.Context(), run.Apply.ID)
	require.NoError(tm.t, err)
	require.Equal(tm.t, want, fmt.Sprint(now.Status, " ", now.Plan.Status, " ", apply.Status))
}

func TestGoTFEDrivesARemoteRun(t *testing.T) {
	t.Parallel()
	tm := newRemoteTeam(t)
	ctx := t.Context()
	run := tm.queue()
	tm.requireStatuses(run, "pending queued pending")
	events, err := tm.RunEvents.List(ctx, run.ID, nil)
	require.NoError(t, err)
	require.Contains(t, events.Items[0].Description, "pool own has none")
	require.ErrorContains(t, tm.Runs.Apply(ctx, run.ID, tfe.RunApplyOptions{}), "no plan that awaits approval")

	// The log has more batches than one read takes, and more text than go-tfe asks for at once.
	worker := tm.claim()
	tm.requireStatuses(run, "planning running pending")
	var want string
	for batch := range uint64(10) {
		line := strings.Repeat(fmt.Sprint(batch), 700)
		tm.log(worker, batch, line+"\x03\x1b[2J")
		want += line + `\x03\x1b[2J` + "\n"
	}
	tm.leavePlan(worker)
	tm.requireStatuses(run, "planned finished pending")
	for range 2 {
		log, err := tm.Plans.Logs(ctx, run.Plan.ID)
		require.NoError(t, err)
		text, err := io.ReadAll(log)
		require.NoError(t, err)
		require.Equal(t, want, string(text))
	}

	require.NoError(t, tm.Runs.Apply(ctx, run.ID, tfe.RunApplyOptions{}))
	tm.requireStatuses(run, "apply_queued finished queued")
	tm.finish(tm.claim(), api.RunOutcome{Result: api.RunFailed, Message: "no route to host"})
	tm.requireStatuses(run, "errored finished errored")
	log, err := tm.Applies.Logs(ctx, run.Apply.ID)
	require.NoError(t, err)
	text, err := io.ReadAll(log)
	require.NoError(t, err)
	require.Equal(t, "\n\n\n\nError: no route to host\n", string(text))

	discarded, cancelled := tm.queue(), tm.queue()
	tm.leavePlan(tm.claim())
	require.NoError(t, tm.Runs.Discard(ctx, discarded.ID, tfe.RunDiscardOptions{}))
	tm.requireStatuses(discarded, "discarded finished unreachable")
	require.NoError(t, tm.Runs.Cancel(ctx, cancelled.ID, tfe.RunCancelOptions{}))
	tm.requireStatuses(cancelled, "canceled canceled unreachable")
	listed, err := tm.Runs.List(ctx, tm.workspace.ID, nil)
	require.NoError(t, err)
	require.Len(t, listed.Items, 3)
}

func TestARunIsHiddenFromStrangers(t *testing.T) {
	t.Parallel()
	tm := newRemoteTeam(t)
	run := tm.queue()
	stranger := newProgram(t, tm.server, tm.server.NewToken("eve", "write:other/*", "submit:own"))
	for name, call := range map[string]func() error{
		"read":    func() error { return errorOf(stranger.Runs.Read(t.Context(), run.ID)) },
		"list":    func() error { return errorOf(stranger.Runs.List(t.Context(), tm.workspace.ID, nil)) },
		"plan":    func() error { return errorOf(stranger.Plans.Read(t.Context(), run.Plan.ID)) },
		"JSON":    func() error { return errorOf(stranger.Plans.ReadJSONOutput(t.Context(), run.Plan.ID)) },
		"apply":   func() error { return stranger.Runs.Apply(t.Context(), run.ID, tfe.RunApplyOptions{}) },
		"discard": func() error { return stranger.Runs.Discard(t.Context(), run.ID, tfe.RunDiscardOptions{}) },
		"cancel":  func() error { return stranger.Runs.Cancel(t.Context(), run.ID, tfe.RunCancelOptions{}) },
	} {
		require.ErrorContains(t, call(), "does not have the grant", name)
	}

	// A log's URL opens nothing else.
	plan, err := tm.Plans.Read(t.Context(), run.Plan.ID)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, strings.Replace(plan.LogReadURL, "/logs/", "/uploads/", 1), nil)
	require.NoError(t, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, reply.Body.Close())
	require.Equal(t, http.StatusForbidden, reply.StatusCode)

	// No operation of a chain takes a workspace by mistake.
	_, err = client.Call(t.Context(), tm.server.Admin, api.SubmitChain, api.SubmitParams{InstanceID: api.InstanceOfWorkspace("acme/app")})
	require.ErrorContains(t, err, "only for chains")
}

func errorOf[T any](_ T, err error) error { return err }
