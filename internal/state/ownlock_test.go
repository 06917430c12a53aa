package state

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

func (env harness) lockUnnamed(id string) error {
	info := api.LockInfo{ID: id, Operation: UnnamedOperation(env.caller, env.name)}
	_, err := env.Lock(env.t.Context(), env.caller, env.name, info, 0)
	return err
}

func TestALockWithoutAnOperationCountsAsAnApplysIfTheCallerMayWrite(t *testing.T) {
	t.Parallel()
	id := api.InstanceID{Chain: "c", Instance: "prod"}
	env := newHarness(t).on(t, id.State("db"))
	writer := env.as("writer", acl.Write, "*")
	planner := env.as("planner", acl.Plan, "*")
	requireOnlyPlansLock := func(lockID, reason string) {
		err := writer.lockUnnamed("refused")
		require.ErrorContains(t, err, reason)
		refusal, _ := errors.AsType[*LockRefusal](err)
		require.False(t, refusal.Held)
		require.NoError(t, planner.lockUnnamed(lockID))
		_, err = env.Unlock(t.Context(), env.caller, env.name, Release{})
		require.NoError(t, err)
	}

	env.limits.Headroom = func(context.Context) error { return problem.New(problem.NoSpace, "nearly full") }
	requireOnlyPlansLock("first plan", "nearly full")
	env.limits.Headroom = nil

	require.NoError(t, writer.lockUnnamed("apply"))
	change := env.kv.Change()
	SetProtected(change, id, true)
	_, err := change.Commit(t.Context())
	require.NoError(t, err)
	writer.refused("apply", doc(1, ""), "became protected during the apply")
	_, err = env.Unlock(t.Context(), env.caller, env.name, Release{})
	require.NoError(t, err)
	requireOnlyPlansLock("second plan", "is protected")
}

func TestACredentialsLockIsNotThatOfAnotherJWTOfTheSameName(t *testing.T) {
	t.Parallel()
	job := newHarness(t).as("pipeline", acl.Write, "*")
	nextJob := job
	job.caller.Proof = &auth.Proof{ID: "1"}
	nextJob.caller.Proof = &auth.Proof{ID: "2"}
	id := NewCredentialLockID()
	require.NoError(t, job.lockUnnamed(id))
	for want, env := range map[string]harness{id: job, "": nextJob} {
		own, err := env.OwnLock(t.Context(), env.caller, env.name, "")
		require.NoError(t, err)
		require.Equal(t, want, own)
	}
}
