package cloud_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

func TestAStateIsAWorkspace(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	s.Push("acme/app", fixture.Small("L", 1, ""))
	found := s.Do(s.AdminToken, "GET", "/api/v2/organizations/acme/workspaces/app", "")
	require.Equal(t, 200, found.Status, found.Body)
	assert.Contains(t, found.Body, `"execution-mode":"local"`)
	assert.Equal(t, 404, s.Do(s.AdminToken, "GET", "/api/v2/organizations/acme/workspaces/other", "").Status)
	assert.Equal(t, 400, s.Do(s.AdminToken, "PUT", "/api/v2/organizations/acme/workspaces/app", "").Status)
}
