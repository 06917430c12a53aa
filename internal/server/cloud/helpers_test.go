package cloud_test

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"net/http"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
)

// newProgram returns go-tfe as any program has it.
func newProgram(t *testing.T, s *daemontest.Server, token string) *tfe.Client {
	t.Helper()
	program, err := tfe.NewClient(&tfe.Config{Address: s.URL, Token: token})
	require.NoError(t, err)
	return program
}

// job is one run of terraform, which has read its workspace once.
type job struct {
	*tfe.Client
	t  *testing.T
	id string
}

// startJob does what terraform does at its start, in the organization acme.
func startJob(t *testing.T, s *daemontest.Server, token, workspace string) job {
	t.Helper()
	terraform, err := tfe.NewClient(&tfe.Config{Address: s.URL, Token: token, Headers: http.Header{"Terraform-Version": {"1.15.5"}}})
	require.NoError(t, err)
	return jobOf(t, terraform, workspace)
}

func jobOf(t *testing.T, c *tfe.Client, workspace string) job {
	t.Helper()
	w, err := c.Workspaces.Read(t.Context(), "acme", workspace)
	require.NoError(t, err)
	return job{Client: c, t: t, id: w.ID}
}

func (j job) lock() error {
	_, err := j.Workspaces.Lock(j.t.Context(), j.id, tfe.WorkspaceLockOptions{Reason: new("Locked by a test")})
	return err
}

func (j job) unlock() error {
	_, err := j.Workspaces.Unlock(j.t.Context(), j.id)
	return err
}

func (j job) forceUnlock() error {
	_, err := j.Workspaces.ForceUnlock(j.t.Context(), j.id)
	return err
}

func (j job) write(content []byte) error {
	_, err := j.StateVersions.Create(j.t.Context(), j.id, versionOptions(content))
	return err
}

// versionOptions has a serial that means nothing, since only that in the state counts.
func versionOptions(content []byte) tfe.StateVersionCreateOptions {
	return tfe.StateVersionCreateOptions{
		Serial: new(int64(0)), MD5: new(fmt.Sprintf("%x", md5.Sum(content))), State: new(base64.StdEncoding.EncodeToString(content)),
	}
}

func (j job) read() ([]byte, error) {
	current, err := j.StateVersions.ReadCurrent(j.t.Context(), j.id)
	if err != nil {
		return nil, err
	}
	return j.StateVersions.Download(j.t.Context(), current.DownloadURL)
}

// history returns the versions of acme/app, the newest first.
func history(t *testing.T, s *daemontest.Server) []api.Version {
	t.Helper()
	versions, err := client.List(t.Context(), s.Admin, api.ListVersions, api.ListVersionsParams{StateParams: api.OfState("acme/app")}, 0)
	require.NoError(t, err)
	return versions
}
