package cloud_test

import (
	"encoding/base64"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/server/cloud"
)

func TestWritesWithoutALockMeetTheUsualRulesUnlessForced(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	unlocked := startJob(t, s, token, "app")
	require.NoError(t, unlocked.write(fixture.Small("L", 2, "")))
	require.ErrorContains(t, unlocked.write(fixture.Small("L", 2, "other")), "is not above the current 2")
	require.ErrorContains(t, unlocked.write(fixture.Small("L", 3, "")), "has not been resolved")
	require.ErrorContains(t, unlocked.write(fixture.Small("M", 9, "")), "another lineage")

	forced := versionOptions(fixture.Small("M", 1, ""))
	forced.Force = new(true)
	_, err := unlocked.StateVersions.Create(t.Context(), unlocked.id, forced)
	require.NoError(t, err)
	assert.Equal(t, []api.Flag{api.FlagLineageChanged, api.FlagLowerSerial, api.FlagPushed}, history(t, s)[0].Flags)

	require.NoError(t, startJob(t, s, token, "app").lock())
	forced = versionOptions(fixture.Small("N", 1, ""))
	forced.Force = new(true)
	_, err = unlocked.StateVersions.Create(t.Context(), unlocked.id, forced)
	require.ErrorContains(t, err, "it is locked by")

	listed, err := unlocked.StateVersions.List(t.Context(), &tfe.StateVersionListOptions{Organization: "acme", Workspace: "app"})
	require.NoError(t, err)
	assert.Len(t, listed.Items, 3, "the refused writes are left out")
	assert.Len(t, history(t, s), 7, "but they are kept")
}

func TestOnlyAWholeStateIsStored(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t, "limits: {state_size: 1MiB}")
	j := startJob(t, s, token, "app")
	ctx := t.Context()
	next := fixture.Noise("L", 2, 1, 600<<10)

	upload := tfe.StateVersionUploadOptions{StateVersionCreateOptions: versionOptions(next), RawState: next}
	upload.State = nil
	_, err := j.StateVersions.Upload(ctx, j.id, upload)
	require.ErrorIs(t, err, tfe.ErrStateVersionUploadNotSupported)

	require.NotContains(t, s.Log(), "request failed", "every save of a client begins so")

	altered := versionOptions(next)
	altered.MD5 = versionOptions(nil).MD5
	_, err = j.StateVersions.Create(ctx, j.id, altered)
	require.ErrorContains(t, err, `does not match the attribute "md5"`)
	require.ErrorContains(t, j.write(next[:len(next)/2]), "state")
	require.ErrorContains(t, j.write(fixture.Noise("L", 2, 1, 1100<<10)), "larger than the limit")
	cutOff := `{"data":{"attributes":{"state":"` + base64.StdEncoding.EncodeToString(next) + `"}`
	assert.Equal(t, 400, s.Do(token, "POST", cloud.Prefix+"workspaces/"+j.id+"/state-versions", cutOff).Status)
	require.ErrorContains(t, startJob(t, s, s.NewToken("planner", "plan:acme/*"), "app").write(next), `"write:acme/app"`)
	require.Len(t, history(t, s), 1)

	whole := versionOptions(next)
	whole.JSONState = new(base64.StdEncoding.EncodeToString(fixture.Noise("L", 2, 2, 2<<20)))
	_, err = j.StateVersions.Create(ctx, j.id, whole)
	require.NoError(t, err)
	stored, err := j.read()
	require.NoError(t, err)
	assert.Equal(t, next, stored)
	assert.Less(t, len(s.Do(s.AdminToken, "GET", "/api/v1/backup", "").Body), len(next)+100<<10, "the plain JSON is not in the store")
}

// Without this header, the cloud block saves nothing until an apply has ended.
func TestEveryAnswerAboutAStateAsksForSnapshots(t *testing.T) {
	t.Parallel()
	s, token := startWithState(t)
	require.Equal(t, 201, s.Do(token, "POST", cloud.Prefix+"organizations/acme/workspaces", `{"data":{"attributes":{"name":"new"}}}`).Status)
	path := cloud.Prefix + "workspaces/" + startJob(t, s, token, "new").id
	body := `{"data":{"attributes":{"state":"` + base64.StdEncoding.EncodeToString(fixture.Small("L", 1, "")) + `"}}}`
	for _, request := range []struct {
		method, path, body string
		status             int
	}{
		{"GET", "/current-state-version", "", 404},
		{"POST", "/state-versions", `{"data":{"attributes":{}}}`, 422},
		{"POST", "/state-versions", body, 201},
		{"GET", "/current-state-version", "", 200},
	} {
		answer := s.Do(token, request.method, path+request.path, request.body)
		require.Equal(t, request.status, answer.Status)
		assert.Equal(t, "20", answer.Header.Get("X-Terraform-Snapshot-Interval"))
		assert.Equal(t, "application/vnd.api+json", answer.Header.Get("Content-Type"))
	}
}
