package controller

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/notify"
	"tfstate/internal/chain/policy"
	"tfstate/internal/chain/policy/opa"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/host/allowlist"
	"tfstate/internal/problem"
	"tfstate/internal/secret"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/storetest"
	"tfstate/internal/terraform/source/git"
)

var (
	shop  = api.InstanceID{Chain: "shop", Instance: "prod"}
	blog  = api.InstanceID{Chain: "blog", Instance: "prod"}
	admin = callerWith("ann", "admin:*")
)

// shopFile ends in its only module, so a test can append keys of that module or of the chain.
const shopFile = `apiVersion: tfstate/v1
name: shop
modules:
- name: app
  repo: https://git.example.com/infra.git
`

const (
	manualFile = shopFile + "approval: manual\n"
	localFile  = "apiVersion: tfstate/v1\nname: shop\nmodules: [{name: app, path: app}]\n"
	// withWebhook is never called, since the harness starts no deliveries.
	withWebhook = "notify: [{url: 'https://chat.example.com/hook'}]\n"
)

func callerWith(name string, grants ...string) auth.Caller {
	caller := auth.Caller{Actor: audit.Actor{Name: name}}
	for _, text := range grants {
		right, pattern, _ := strings.Cut(text, ":")
		caller.Grants = append(caller.Grants, acl.Grant{Right: acl.Right(right), Pattern: pattern})
	}
	return caller
}

// developer may submit shop to the default pool, and has these grants besides.
func developer(grants ...string) auth.Caller {
	return callerWith("dev", append(grants, "write:chains/shop/*", "submit:default")...)
}

func unseen(id api.InstanceID) api.SeenParams { return api.SeenParams{InstanceID: id} }

func destroying(id api.InstanceID) api.DeleteChainParams {
	return api.DeleteChainParams{InstanceID: id}
}

func dropping(id api.InstanceID) api.DeleteChainParams {
	return api.DeleteChainParams{InstanceID: id, KeepResources: true}
}

func approving(digest string) api.ApproveParams {
	return api.ApproveParams{InstanceID: shop, Plan: digest}
}

func staged(request api.ClaimRequest) api.ClaimParams {
	return api.ClaimParams{Staged: true, Body: request}
}

func kindOf[T any](_ T, err error) problem.Kind { return problem.KindOf(err) }

func errorOf[T any](_ T, err error) error { return err }

// fakeRepository stands in for every repository, so that no test uses the network.
type fakeRepository struct {
	mu     sync.Mutex
	commit string
	err    error
	polls  []git.Repo
}

func (r *fakeRepository) answer(commit string, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.commit = commit
	r.err = err
}

func (r *fakeRepository) resolve(_ context.Context, repo git.Repo) (string, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.polls = append(r.polls, repo)
	return r.commit, r.err
}

// harness is a Service on a real store. Its controller works only when the test calls settle.
type harness struct {
	*Service
	t          *testing.T
	ctx        context.Context
	controller *controller
	repository *fakeRepository
	tokens     *auth.Tokens
	registry   *prometheus.Registry
	meter      *storetest.Meter
	// oldMember is the refusal for as long as a member has not been upgraded.
	oldMember        error
	workspaceDeleted bool
	// skipped is how far the clock is ahead of the real one.
	skipped atomic.Int64
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	h := &harness{t: t, ctx: t.Context(), repository: &fakeRepository{commit: "c1"}, registry: prometheus.NewRegistry()}
	now := func() time.Time { return time.Now().Add(time.Duration(h.skipped.Load())) }
	kv, meter := storetest.Start(t, 1<<30).OpenMetered(t)
	h.meter = meter
	blobs, err := blob.New(kv)
	require.NoError(t, err)
	discard := slog.New(slog.DiscardHandler)
	auditLog := audit.New(kv, "member", now, discard)
	limits := state.Limits{Size: 1 << 20, Uploads: 4, UploadTime: time.Minute}
	states := state.New(kv, blobs, auditLog, limits, now)
	h.tokens = auth.NewTokens(kv, auditLog, now)
	h.Service = New(Config{
		Store:     kv,
		States:    states,
		Instances: applied.New(kv, blobs, states, auditLog, limits, now),
		Secrets:   secret.New(kv, auditLog, now),
		Audit:     auditLog,
		Policies: policy.New(policy.Config{
			Store: kv, Audit: auditLog, Limits: opa.DefaultLimits, Now: now,
			RaiseFormat: func(ctx context.Context, change *store.Change) error { return h.RaiseFormat(ctx, change) },
		}),
		IsRemote:      func(context.Context, api.StateName) (bool, error) { return !h.workspaceDeleted, nil },
		RequireFormat: func(context.Context, int) error { return h.oldMember },
		NotifyHosts:   allowlist.Hosts{"chat.example.com"},
		Metrics:       h.registry,
		Log:           discard,
		Now:           now,
		Readable:      func() bool { return true },
	})
	h.replaceController()
	return h
}

// replaceController does what a change of the leader does.
func (h *harness) replaceController() {
	h.controller = h.newController()
	h.controller.poller.resolveRef = h.repository.resolve
}

func (h *harness) skip(d time.Duration) { h.skipped.Add(int64(d)) }

func (h *harness) revision() int64 {
	h.t.Helper()
	rev, err := h.Store.Revision(h.ctx)
	require.NoError(h.t, err)
	return rev
}

// settle makes passes until one neither writes nor polls.
func (h *harness) settle() {
	h.t.Helper()
	for range 20 {
		before := h.revision()
		require.NoError(h.t, h.controller.pass(h.ctx))
		h.controller.poller.wait()
		h.controller.follower.running.Wait()
		polled := h.controller.poller.takeNews()
		if !polled && h.revision() == before {
			return
		}
	}
	h.t.Fatal("the controller does not come to rest")
}

// changed and unchanged take the results of an operation, and require that it has succeeded.
func (h *harness) changed(done api.Done, err error) {
	h.t.Helper()
	require.NoError(h.t, err)
	require.True(h.t, done.Changed)
}

func (h *harness) unchanged(done api.Done, err error) {
	h.t.Helper()
	require.NoError(h.t, err)
	require.False(h.t, done.Changed)
}

func (h *harness) submitAs(caller auth.Caller, id api.InstanceID, submission api.Submission) api.ChainStatus {
	h.t.Helper()
	status, err := h.Submit(h.ctx, caller, id, submission)
	require.NoError(h.t, err)
	return status
}

func (h *harness) submit(text string) api.ChainStatus {
	h.t.Helper()
	return h.submitAs(admin, shop, api.Submission{Text: text})
}

func (h *harness) status() api.ChainStatus {
	h.t.Helper()
	status, err := h.Status(h.ctx, admin, shop)
	require.NoError(h.t, err)
	return status
}

func (h *harness) runs() []api.Run {
	h.t.Helper()
	page, err := h.Runs(h.ctx, admin, shop)
	require.NoError(h.t, err)
	return page.Items
}

func (h *harness) keys(prefix string) []string { return storetest.Keys(h.t, h.Store, prefix) }

// freeWorker asks for a run in the default pool.
var freeWorker = api.ClaimRequest{ID: "id", Name: "w1", Pool: chain.DefaultPool, Free: true}

// offer settles, and returns what the worker is given, which may be nothing.
func (h *harness) offer(request api.ClaimRequest) api.ClaimedRun {
	h.t.Helper()
	h.settle()
	claimed, err := h.Claim(h.ctx, callerWith("worker", "work:*"), staged(request))
	require.NoError(h.t, err)
	return claimed
}

func (h *harness) requireNoRunDue() {
	h.t.Helper()
	require.Empty(h.t, h.offer(freeWorker).Kind)
}

// claim requires that a run of this kind is due, and returns the caller that its token stands for.
func (h *harness) claim(kind string) auth.Caller {
	h.t.Helper()
	claimed := h.offer(freeWorker)
	require.Equal(h.t, kind, claimed.Kind)
	run, err := h.tokens.Authenticate(h.ctx, claimed.Token)
	require.NoError(h.t, err)
	return run
}

// finish ends a run. One that awaits approval leaves a plan.
func (h *harness) finish(run auth.Caller, result string, modules ...api.ModuleResult) {
	h.t.Helper()
	outcome := api.RunOutcome{Result: result, Message: "the run's message", Modules: modules}
	if result == awaiting {
		outcome.Plans = h.upload(run, "the plans")
		outcome.PlansSummary = "the summary"
	}
	h.changed(h.Finish(h.ctx, run, outcome))
}

// run claims the run that is due, and ends it.
func (h *harness) run(kind, result string) {
	h.t.Helper()
	h.finish(h.claim(kind), result)
}

// pendingPlan submits the chain, lets its apply leave a plan, and returns the plan's digest.
func (h *harness) pendingPlan(text string) string {
	h.t.Helper()
	h.submit(text)
	h.run(api.RunApply, awaiting)
	return h.status().PendingPlan
}

func (h *harness) upload(caller auth.Caller, text string) string {
	h.t.Helper()
	upload, err := h.Instances.Upload(h.ctx, caller, shop, "", strings.NewReader(text))
	require.NoError(h.t, err)
	return upload.ID
}

func (h *harness) part(run auth.Caller, name string) string {
	h.t.Helper()
	content, err := h.Part(h.ctx, run, name)
	require.NoError(h.t, err)
	reader, _, err := content.Read(h.t.Context(), api.ByteRange{})
	require.NoError(h.t, err)
	text, err := io.ReadAll(reader)
	require.NoError(h.t, err)
	return string(text)
}

// setSecret stores a secret, or rotates the one that exists.
func (h *harness) setSecret(name, value string) {
	h.t.Helper()
	_, err := h.Secrets.Set(h.ctx, admin, name, value)
	if problem.KindOf(err) == problem.Conflict {
		_, err = h.Secrets.Rotate(h.ctx, admin, name, api.SecretRequest{Value: value}, "")
	}
	require.NoError(h.t, err)
}

// writeState stores the first version of a state.
func (h *harness) writeState(name api.StateName) {
	h.t.Helper()
	body := bytes.NewReader(fixture.Small("lineage", 1, "note"))
	_, err := h.States.Write(h.ctx, admin, state.Upload{Name: name, Body: body, Size: -1})
	require.NoError(h.t, err)
}

// recordApply records that the module app of shop was applied with these secrets.
func (h *harness) recordApply(secrets ...string) {
	h.t.Helper()
	_, err := h.States.Lock(h.ctx, admin, shop.Name(), api.LockInfo{ID: "lock"}, 0)
	require.NoError(h.t, err)
	h.changed(h.Instances.Record(h.ctx, admin, shop, "lock", api.AppliedModule{
		Name: "app", Progress: api.ProgressDone, Engine: "tofu", Secrets: secrets,
		Parts: map[string]string{api.PartSource: h.upload(admin, "source"), api.PartInputs: h.upload(admin, "inputs")},
	}))
}

// loseWorker does to the active run of shop what the end of its heartbeats would.
func (h *harness) loseWorker() {
	h.t.Helper()
	stored, err := h.load(h.ctx, shop)
	require.NoError(h.t, err)
	h.Store.Revoke(h.ctx, stored.Value.Active.Lease)
}

// notifications returns those in the outbox, oldest first.
func (h *harness) notifications() []api.Notification {
	h.t.Helper()
	type delivery struct {
		Notification api.Notification `json:"notice"`
	}
	var all []api.Notification
	err := store.Each(h.ctx, h.Store, store.Range{Prefix: notify.KeyPrefix}, func(_ string, stored store.Record[delivery]) bool {
		all = append(all, stored.Value.Notification)
		return true
	})
	require.NoError(h.t, err)
	return all
}
