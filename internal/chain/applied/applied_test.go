package applied

import (
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
	"tfstate/internal/store/storetest"
)

const lockID = "run"

var (
	shop  = api.InstanceID{Chain: "shop", Instance: "prod"}
	admin = auth.Unrestricted()
)

func callerWith(name string, rights ...acl.Right) auth.Caller {
	caller := auth.Caller{Actor: audit.Actor{Name: name}}
	for _, right := range rights {
		caller.Grants = append(caller.Grants, acl.Grant{Right: right, Pattern: "*"})
	}
	return caller
}

func kindOf[T any](_ T, err error) problem.Kind { return problem.KindOf(err) }

// harness is a Service on a real store, in which lockID holds the lock of shop.
type harness struct {
	*Service
	t     *testing.T
	clock time.Time
}

func newHarness(t *testing.T) *harness {
	t.Helper()
	h := &harness{t: t, clock: time.Now()}
	now := func() time.Time { return h.clock }
	kv := storetest.New(t)
	blobs, err := blob.New(kv)
	require.NoError(t, err)
	log := audit.New(kv, "member", now, slog.New(slog.DiscardHandler))
	limits := state.Limits{Size: 1 << 20, Uploads: 1, UploadTime: time.Minute}
	h.Service = New(kv, blobs, state.New(kv, blobs, log, limits, now), log, limits, now)
	_, err = h.states.Lock(t.Context(), admin, shop.Name(), api.LockInfo{ID: lockID}, 0)
	require.NoError(t, err)
	return h
}

func (h *harness) upload(caller auth.Caller, text string) string {
	h.t.Helper()
	upload, err := h.Upload(h.t.Context(), caller, shop, "", strings.NewReader(text))
	require.NoError(h.t, err)
	return upload.ID
}

// newModule returns the module app, with parts that the caller has just uploaded.
func (h *harness) newModule(caller auth.Caller) api.AppliedModule {
	h.t.Helper()
	return api.AppliedModule{
		Name: "app", Progress: api.ProgressDone, Engine: "tofu", Fingerprint: "fingerprint", SourceDigest: "digest",
		Parts: map[string]string{api.PartSource: h.upload(caller, "source"), api.PartInputs: h.upload(caller, "inputs")},
	}
}

func (h *harness) record(caller auth.Caller, module api.AppliedModule) {
	h.t.Helper()
	_, err := h.Record(h.t.Context(), caller, shop, lockID, module)
	require.NoError(h.t, err)
}

func (h *harness) describe(caller auth.Caller, id api.InstanceID) api.Instance {
	h.t.Helper()
	instance, err := h.Describe(h.t.Context(), caller, id)
	require.NoError(h.t, err)
	return instance
}

func (h *harness) part(caller auth.Caller, name string) string {
	h.t.Helper()
	content, err := h.Part(h.t.Context(), caller, shop, "app", name)
	require.NoError(h.t, err)
	reader, _, err := content.Read(h.t.Context(), api.ByteRange{})
	require.NoError(h.t, err)
	text, err := io.ReadAll(reader)
	require.NoError(h.t, err)
	return string(text)
}

// A module is recorded before it is applied, so this stops a command or a worker of the first release in time.
func TestAModuleCannotGoBackToTheOldLayout(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.record(admin, h.newModule(admin))
	moved := h.newModule(admin)
	moved.SourceDigest = api.NewLayoutPrefix + "digest"
	h.record(admin, moved)

	_, err := h.Record(t.Context(), admin, shop, lockID, h.newModule(admin))
	require.ErrorContains(t, err, "module app was applied in the new layout")
	require.Equal(t, moved.SourceDigest, h.describe(admin, shop).Modules[0].SourceDigest)
}

func TestAModuleIsDescribedUntilItIsForgotten(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	module := h.newModule(admin)
	h.record(admin, module)
	module.Time = h.clock.UTC()
	module.Actor = admin.Name
	require.Equal(t, []api.AppliedModule{module}, h.describe(admin, shop).Modules)

	require.Equal(t, "tofu", h.describe(admin, shop).Engine)
	require.Empty(t, h.describe(admin, api.InstanceID{Chain: "shop", Instance: "other"}).Engine, "one instance chooses no other's engine")
	for _, changed := range []bool{true, false} {
		done, err := h.Forget(t.Context(), admin, shop, lockID, "app")
		require.NoError(t, err)
		require.Equal(t, changed, done.Changed)
	}
	require.Empty(t, h.describe(admin, shop).Modules)
	require.Empty(t, storetest.Keys(t, h.kv, "manifest/"))
}

func TestOnlyTheHolderOfTheLockChangesARecord(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	_, err := h.Record(t.Context(), admin, shop, "other", h.newModule(admin))
	require.ErrorContains(t, err, "no longer holds the lock")
	_, err = h.Forget(t.Context(), admin, shop, "other", "app")
	require.ErrorContains(t, err, "no longer holds the lock")
}

func TestModulesThatAreRefused(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	writer := callerWith("dev", acl.Write)
	for name, test := range map[string]struct {
		change func(*api.AppliedModule)
		want   problem.Kind
	}{
		"no inputs":             {func(m *api.AppliedModule) { delete(m.Parts, api.PartInputs) }, problem.Invalid},
		"an unknown part":       {func(m *api.AppliedModule) { m.Parts["other"] = "id" }, problem.Invalid},
		"an unknown progress":   {func(m *api.AppliedModule) { m.Progress = "other" }, problem.Invalid},
		"an unknown engine":     {func(m *api.AppliedModule) { m.Engine = "other" }, problem.Invalid},
		"a slash in the name":   {func(m *api.AppliedModule) { m.Name = "a/b" }, problem.Invalid},
		"a pattern of secrets":  {func(m *api.AppliedModule) { m.Secrets = []string{"*"} }, problem.Invalid},
		"an unreadable secret":  {func(m *api.AppliedModule) { m.Secrets = []string{"key"} }, problem.Forbidden},
		"an unknown upload":     {func(m *api.AppliedModule) { m.Parts[api.PartSource] = "id" }, problem.Conflict},
		"someone else's upload": {func(m *api.AppliedModule) { m.Parts[api.PartSource] = h.upload(admin, "x") }, problem.Conflict},
	} {
		module := h.newModule(writer)
		test.change(&module)
		require.Equal(t, test.want, kindOf(h.Record(t.Context(), writer, shop, lockID, module)), name)
	}
	require.Empty(t, h.describe(admin, shop).Modules)
}

func TestWhatEachRightAllows(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	ctx := t.Context()
	module := h.newModule(admin)
	h.record(admin, module)
	planner := callerWith("bob", acl.Plan)
	require.Equal(t, "source", h.part(planner, api.PartSource))
	require.Equal(t, problem.NotFound, kindOf(h.Part(ctx, planner, shop, "app", api.PartOutputs)))
	require.Equal(t, problem.Forbidden, kindOf(h.Part(ctx, planner, shop, "app", api.PartInputs)))
	require.Equal(t, problem.Forbidden, kindOf(h.Record(ctx, planner, shop, lockID, module)))
	require.Equal(t, problem.Forbidden, kindOf(h.Forget(ctx, planner, shop, lockID, "app")))
	require.Equal(t, problem.Forbidden, kindOf(h.Upload(ctx, planner, shop, "", strings.NewReader("plan"))))
	require.Equal(t, problem.Forbidden, kindOf(h.Describe(ctx, callerWith("eve", acl.Outputs), shop)))

	driftCheck := planner
	driftCheck.Run = &auth.Run{}
	require.NotEmpty(t, h.upload(driftCheck, "plan"))
}

func TestAWorkerRunsOnlyWhatASubmitterHasStored(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	submitter := callerWith("ann", acl.Write, acl.Submit)
	writer := callerWith("bob", acl.Write)
	run := callerWith("run", acl.Write)
	run.Run = &auth.Run{Pool: "default"}

	module := h.newModule(submitter)
	h.record(submitter, module)
	h.record(writer, module)
	require.Equal(t, "source", h.part(run, api.PartSource), "the parts are still the submitter's")
	require.Equal(t, "fingerprint", h.describe(run, shop).Modules[0].Fingerprint)

	module.Parts[api.PartInputs] = h.upload(writer, "other inputs")
	h.record(writer, module)
	h.record(submitter, module)
	require.Equal(t, problem.Forbidden, kindOf(h.Part(t.Context(), run, shop, "app", api.PartSource)))
	require.Empty(t, h.describe(run, shop).Modules[0].Fingerprint)
	require.Equal(t, "source", h.part(writer, api.PartSource), "a person may still run it")
}

func TestUploadsLiveAsLongAsTheirRecord(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	module := h.newModule(admin)
	h.record(admin, module)
	module.Parts[api.PartInputs] = h.upload(admin, "new inputs")
	h.record(admin, module)
	h.upload(admin, "never claimed")
	require.NoError(t, h.DropUnclaimed(t.Context()))
	require.Len(t, storetest.Keys(t, h.kv, unclaimedPrefix), 1)

	h.clock = h.clock.Add(2 * unclaimedFor)
	require.NoError(t, h.DropUnclaimed(t.Context()))
	_, err := h.blobs.CollectAll(t.Context())
	require.NoError(t, err)
	require.Len(t, storetest.Keys(t, h.kv, "chunk/"), 2)
	require.Equal(t, "new inputs", h.part(admin, api.PartInputs))
}

func TestAnUploadIsClaimedOnce(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	upload := h.upload(admin, "text")
	first, second := h.kv.Change(), h.kv.Change()
	for _, change := range []*store.Change{first, second} {
		_, err := h.Claim(t.Context(), change, admin, shop, upload)
		require.NoError(t, err)
	}
	require.NoError(t, store.Committed(first.Commit(t.Context())))
	require.ErrorIs(t, store.Committed(second.Commit(t.Context())), store.ErrChanged)
}

func TestACheckOfTheStoreCoversUploads(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.record(admin, h.newModule(admin))
	change := h.kv.Change()
	change.Delete(storetest.Keys(t, h.kv, "chunk/")[0])
	require.NoError(t, store.Committed(change.Commit(t.Context())))
	found, err := h.states.Verify(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, found.Damaged)
}
