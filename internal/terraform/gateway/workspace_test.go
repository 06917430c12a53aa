package gateway_test

import (
	"encoding/base64"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/hashicorp/hcl"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/gateway"
)

// remoteBackendConfig returns what Terraform's backend "remote" would make of the gateway's CLI configuration.
func remoteBackendConfig(t *testing.T, g *gateway.Gateway) *tfe.Config {
	var config struct {
		Hosts map[string]struct {
			Services map[string]string `hcl:"services"`
		} `hcl:"host"`
		Credentials map[string]map[string]string `hcl:"credentials"`
	}
	require.NoError(t, hcl.Decode(&config, g.CLIConfig()))
	return &tfe.Config{Address: config.Hosts[gateway.WorkspaceHost].Services["tfe.v2.1"], Token: config.Credentials[gateway.WorkspaceHost]["token"]}
}

func TestAWorkspaceHasTheSameStateAndLocks(t *testing.T) {
	ctx := t.Context()
	cluster := newMember(t)
	g, err := gateway.Open(ctx, gateway.Config{
		Client: client.New(cluster.clientConfig("token")), Name: stateName, Workspace: "stage", Who: "ann@laptop",
		Report: func(error) {}, Lost: func(err error) { t.Errorf("unexpected: %v", err) },
	})
	require.NoError(t, err)
	defer g.Close()
	config := remoteBackendConfig(t, g)
	terraform, err := tfe.NewClient(config)
	require.NoError(t, err)
	first, err := terraform.Workspaces.Read(ctx, "tfstate", "tfstate-stage")
	require.NoError(t, err)
	second, err := terraform.Workspaces.Read(ctx, "tfstate", "tfstate-stage")
	require.NoError(t, err)
	read := func() ([]byte, error) {
		current, err := terraform.StateVersions.ReadCurrent(ctx, first.ID)
		require.NoError(t, err)
		return terraform.StateVersions.Download(ctx, current.DownloadURL)
	}
	write := func(workspaceID, content string) error {
		options := tfe.StateVersionCreateOptions{MD5: new("-"), Serial: new(int64(1)), State: new(base64.StdEncoding.EncodeToString([]byte(content)))}
		_, err := terraform.StateVersions.Create(ctx, workspaceID, options)
		return err
	}

	content, err := read()
	require.NoError(t, err)
	require.Empty(t, content)
	g.SetApplying(true)
	_, err = terraform.Workspaces.Lock(ctx, first.ID, tfe.WorkspaceLockOptions{})
	require.NoError(t, err)
	require.Equal(t, stored{holder: api.LockInfo{ID: first.ID, Operation: "OperationTypeApply", Who: "ann@laptop"}, lockTTL: "20"}, cluster.state())
	_, err = terraform.Workspaces.Lock(ctx, second.ID, tfe.WorkspaceLockOptions{})
	require.ErrorIs(t, err, tfe.ErrWorkspaceLocked)
	require.ErrorContains(t, g.Failure(), "is locked by ann@laptop")
	require.Error(t, write(second.ID, "without the lock"))
	require.True(t, g.Writes().Kept)
	require.NoError(t, write(first.ID, "under the lock"))
	_, err = terraform.Workspaces.Unlock(ctx, first.ID)
	require.NoError(t, err)
	require.Zero(t, cluster.state().holder)
	content, err = read()
	require.NoError(t, err)
	require.Equal(t, "under the lock", string(content))

	_, err = terraform.Workspaces.Read(ctx, "tfstate", "tfstate-prod")
	require.ErrorContains(t, err, "here there is only the workspace stage")
	cluster.refuseAll(problem.Forbidden)
	_, err = read()
	require.ErrorContains(t, err, "the member says forbidden", "a refusal is not an empty state")

	config.Token = "token"
	stranger, err := tfe.NewClient(config)
	require.NoError(t, err)
	_, err = stranger.StateVersions.Download(ctx, "/api/v2/download")
	require.ErrorIs(t, err, tfe.ErrUnauthorized)
}
