package applied

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

func (h *harness) writeState(name api.StateName, serial uint64) {
	h.t.Helper()
	_, err := h.states.Write(h.t.Context(), admin, state.Upload{Name: name, Body: bytes.NewReader(fixture.Small("L", serial, "")), Size: -1})
	require.NoError(h.t, err)
}

func (h *harness) renameAppTo(to string) (api.Done, error) {
	return h.Rename(h.t.Context(), admin, api.RenameModuleParams{InstanceID: shop, Lock: lockID, Module: "app", To: to})
}

// withState returns a module that takes over a state.
func (h *harness) withState(name string, stateName api.StateName) api.AppliedModule {
	module := h.newModule(admin)
	module.Name = name
	module.State = stateName
	return module
}

func TestARecordAndItsStateAreRenamedTogether(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	h.record(admin, h.newModule(admin))
	h.writeState(shop.State("app"), 1)
	h.writeState(shop.State("app"), 2)
	h.writeState(shop.State("taken"), 1)

	require.Equal(t, problem.Conflict, kindOf(h.renameAppTo("taken")))
	require.Equal(t, "app", h.describe(admin, shop).Modules[0].Name, "the record was renamed without its state")

	for _, changes := range []bool{true, false} {
		done, err := h.renameAppTo("web")
		require.NoError(t, err)
		require.Equal(t, changes, done.Changed)
	}
	modules := h.describe(admin, shop).Modules
	require.Len(t, modules, 1)
	require.Equal(t, "web", modules[0].Name)
	moved, err := h.states.Describe(t.Context(), admin, shop.State("web"))
	require.NoError(t, err)
	require.EqualValues(t, 2, moved.Version)
	require.Equal(t, problem.Moved, kindOf(h.states.Describe(t.Context(), admin, shop.State("app"))))
	require.Equal(t, problem.NotFound, kindOf(h.renameAppTo("other")))
}

func TestAStateHasOneModuleUntilThatLetsGo(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	record := func(caller auth.Caller, module api.AppliedModule) error {
		_, err := h.Record(t.Context(), caller, shop, lockID, module)
		return err
	}
	ofChain := auth.Caller{Grants: []acl.Grant{{Right: acl.Write, Pattern: "chains/*"}}}
	require.Equal(t, problem.Forbidden, problem.KindOf(record(ofChain, h.withState("app", "prod/db"))))
	require.Equal(t, problem.Invalid, problem.KindOf(record(admin, h.withState("app", "chains/blog/prod/app"))))

	require.NoError(t, record(admin, h.withState("app", "prod/db")))
	require.ErrorContains(t, record(admin, h.withState("other", "prod/db")), "module app of chain shop/prod")
	require.Equal(t, problem.Forbidden, kindOf(h.Part(t.Context(), ofChain, shop, "app", api.PartInputs)))

	_, err := h.renameAppTo("web")
	require.NoError(t, err)
	require.ErrorContains(t, record(admin, h.withState("other", "prod/db")), "module web of chain shop/prod")

	require.NoError(t, record(admin, h.withState("web", "prod/web")))
	require.NoError(t, record(admin, h.withState("other", "prod/db")))
	_, err = h.Forget(t.Context(), admin, shop, lockID, "web")
	require.NoError(t, err)
	require.NoError(t, record(admin, h.withState("third", "prod/web")))
}

func TestWhoeverPlansMayReadTheLockFileAlone(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	module := h.newModule(admin)
	module.Parts[api.PartInputs] = h.upload(admin, `{"vars": {"password": "secret"}, "lock_file": "cGlucw=="}`)
	h.record(admin, module)
	lockFile, err := h.LockFile(t.Context(), callerWith("planner", acl.Plan), shop, "app")
	require.NoError(t, err)
	require.Equal(t, "pins", string(lockFile))
	require.Equal(t, problem.Forbidden, kindOf(h.LockFile(t.Context(), callerWith("viewer", acl.Outputs), shop, "app")))
}

func TestAnUploadIsFoundIfARestoreHasWrittenItAfterItsOwner(t *testing.T) {
	t.Parallel()
	h := newHarness(t)
	before, err := h.kv.Revision(t.Context())
	require.NoError(t, err)
	h.record(admin, h.newModule(admin))
	stored, err := store.Get[moduleRecord](t.Context(), h.kv, moduleKey(shop, "app"))
	require.NoError(t, err)
	content, err := h.Open(t.Context(), shop, stored.Value.Blobs[api.PartInputs], before)
	require.NoError(t, err)
	_, size, err := content.Read(t.Context(), api.ByteRange{})
	require.NoError(t, err)
	require.Positive(t, size)
}
