package cloud_test

import (
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

// startWithState returns a server whose state acme/app has serial 1, and a token that may write it.
func startWithState(t *testing.T, settings ...string) (*daemontest.Server, string) {
	t.Helper()
	s := daemontest.Start(t, settings...)
	s.Push("acme/app", fixture.Small("L", 1, ""))
	return s, s.NewToken("ci", "write:acme/*")
}

func TestARepeatedLockSucceedsAndASecondJobOfTheSameTokenWaits(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	first := startJob(t, s, token, "app")
	second := startJob(t, s, token, "app")
	require.NoError(t, first.lock())
	require.NoError(t, first.lock())
	require.ErrorIs(t, second.lock(), tfe.ErrWorkspaceLocked)
	require.ErrorIs(t, second.unlock(), tfe.ErrWorkspaceLockedByUser)
	require.ErrorContains(t, second.write(fixture.Small("L", 5, "")), "it is locked by ci@127.0.0.1 (token ci); it is kept as version 2")
	require.ErrorContains(t, jobOf(t, newProgram(t, s, token), "app").write(fixture.Small("L", 6, "")), "it is locked by")

	require.NoError(t, first.write(fixture.Small("L", 2, "")))
	require.NoError(t, first.write(fixture.Small("L", 2, "")))
	require.NoError(t, first.unlock())
	assert.Len(t, history(t, s), 4, "the repeated write made no version")

	// Copies of the first job's requests may arrive late.
	require.ErrorContains(t, first.lock(), "has ended")
	require.NoError(t, second.lock())
	require.NoError(t, first.unlock())
	require.ErrorIs(t, startJob(t, s, token, "app").lock(), tfe.ErrWorkspaceLocked)
	require.NoError(t, second.unlock())
	assert.NotContains(t, s.Do(s.AdminToken, "GET", "/api/v1/audit", "").Body, "force-unlock")
}

func TestALockOfOneProtocolHoldsAgainstTheOther(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	const lockJSON = `{"ID":"by-http"}`
	cloudJob := startJob(t, s, token, "app")
	require.Equal(t, 200, s.Do(token, "LOCK", "/states/acme/app", lockJSON).Status)
	require.ErrorIs(t, cloudJob.lock(), tfe.ErrWorkspaceLocked)
	require.ErrorIs(t, cloudJob.unlock(), tfe.ErrWorkspaceLockedByUser)
	require.ErrorContains(t, cloudJob.write(fixture.Small("L", 2, "")), "it is locked by")
	require.Equal(t, 200, s.Do(token, "UNLOCK", "/states/acme/app", lockJSON).Status)

	require.NoError(t, cloudJob.lock())
	refused := s.Do(token, "LOCK", "/states/acme/app", `{"ID":"next"}`)
	assert.Equal(t, 423, refused.Status)
	assert.Contains(t, refused.Body, `"Operation":"plan or apply","Info":"Locked by a test","Who":"ci@127.0.0.1","Version":"1.15.5"`)
	assert.Equal(t, 409, s.Do(token, "POST", "/states/acme/app", string(fixture.Small("L", 3, ""))).Status)
}

func TestAWriteAfterAForcedUnlockCountsOnlyIfNobodyHasWrittenSince(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	slow := startJob(t, s, token, "app")
	next := startJob(t, s, token, "app")
	require.NoError(t, slow.lock())
	require.ErrorContains(t, startJob(t, s, s.NewToken("planner", "plan:acme/*"), "app").forceUnlock(), `"write:acme/app"`)
	require.NoError(t, next.forceUnlock())
	require.NoError(t, slow.write(fixture.Small("L", 2, "")))
	assert.Equal(t, []api.Flag{api.FlagLockEnded}, history(t, s)[0].Flags)

	require.NoError(t, next.lock())
	require.NoError(t, next.write(fixture.Small("L", 3, "")))
	require.NoError(t, next.unlock())
	require.ErrorContains(t, slow.write(fixture.Small("L", 9, "")), "someone else has written since")
}

func TestWithThePlainIDTheCredentialHoldsTheLock(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	script := jobOf(t, newProgram(t, s, token), "app")
	other := jobOf(t, newProgram(t, s, s.NewToken("other", "write:acme/*")), "app")
	assert.Equal(t, script.id, other.id)
	require.NoError(t, script.lock())
	require.ErrorIs(t, script.lock(), tfe.ErrWorkspaceLocked, "this could be a second job")
	require.ErrorIs(t, other.unlock(), tfe.ErrWorkspaceLockedByUser)
	require.ErrorContains(t, other.write(fixture.Small("L", 2, "")), "it is locked by")
	require.NoError(t, script.write(fixture.Small("another lineage", 1, "")))
	require.NoError(t, startJob(t, s, token, "app").write(fixture.Small("another lineage", 2, "")), "as `terraform apply -lock=false` in the script")
	require.NoError(t, script.unlock())
	require.NoError(t, script.unlock())
	require.NoError(t, other.lock())

	// Terraform compares this ID with the one in a saved plan.
	require.Equal(t, 200, s.Do(s.AdminToken, "POST", "/api/v1/workspace?name=acme/app", `{"execution":"remote"}`).Status)
	assert.Equal(t, script.id, startJob(t, s, token, "app").id)
}

func TestAnotherCredentialCannotUseALocksID(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	holder := startJob(t, s, token, "app")
	require.NoError(t, holder.lock())
	other := startJob(t, s, s.NewToken("other", "write:acme/*"), "app")
	other.id = holder.id
	require.ErrorIs(t, other.lock(), tfe.ErrWorkspaceLocked)
	require.ErrorContains(t, other.write(fixture.Small("L", 2, "")), "it is locked by")
	require.ErrorIs(t, other.unlock(), tfe.ErrWorkspaceLockedByUser)

	require.ErrorContains(t, startJob(t, s, s.NewToken("reader", "read:acme/*"), "app").lock(), `"plan:acme/app"`)
}
