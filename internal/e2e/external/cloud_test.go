package external

import (
	"encoding/base64"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// A state that is still in terraform-backend-etcd's keys is a workspace that is not empty, and that program's lock holds.
func TestTheCloudBlockFindsALegacyState(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	etcd := harness.StartExternalEtcd(t)
	server := etcd.StartServer("", "")
	putLegacyState(etcd, realLayout, "/acme/app", 3, manyChunks(1))
	client, err := tfe.NewClient(&tfe.Config{Address: server.URL(), Token: "authentication is off"})
	require.NoError(t, err)

	workspace, err := client.Workspaces.Read(ctx, "acme", "app")
	require.NoError(t, err)
	current, err := client.StateVersions.ReadCurrent(ctx, workspace.ID)
	require.NoError(t, err)
	content, err := client.StateVersions.Download(ctx, current.DownloadURL)
	require.NoError(t, err)
	harness.RequireSameBytes(t, manyChunks(1), content)

	release := takeLegacyLock(etcd, "/acme/app")
	_, err = client.Workspaces.Lock(ctx, workspace.ID, tfe.WorkspaceLockOptions{})
	require.ErrorIs(t, err, tfe.ErrWorkspaceLocked)
	release()
	_, err = client.Workspaces.Lock(ctx, workspace.ID, tfe.WorkspaceLockOptions{})
	require.NoError(t, err)
	body := `{"data":{"attributes":{"state":"` + base64.StdEncoding.EncodeToString(manyChunks(2)) + `"}}}`
	server.Want(201, "POST", "/api/v2/workspaces/"+workspace.ID+"/state-versions", []byte(body))
	_, err = client.Workspaces.Unlock(ctx, workspace.ID)
	require.NoError(t, err)
	server.WantBody("/state?state=/acme/app", manyChunks(2))
	require.Contains(t, server.Project().OK("workspace", "set", "acme/app", "--tag", "app"), "version 2")
}
