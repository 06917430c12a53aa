package cloud

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// FuzzIDs checks that an ID leads back to its workspace, and that no ID leads to anything but a workspace.
func FuzzIDs(f *testing.F) {
	f.Add("acme/app", "1")
	f.Add("run-YWNtZS9hcHA.x", "a.b")
	f.Add("run-c2VjcmV0cy9h.x", "")
	f.Fuzz(func(t *testing.T, text, run string) {
		if ref, err := parseRunID("run-", text); err == nil {
			require.True(t, ref.instance().IsWorkspace())
			require.NoError(t, ref.instance().Check())
			require.Equal(t, ref.Workspace, ref.instance().Name())
		}
		name, err := api.ParseWorkspaceName(text)
		if err != nil || run == "" || len(run) > maxNameInID {
			return
		}
		parsed, err := parseWorkspaceID(workspaceID(name))
		require.NoError(t, err)
		require.Equal(t, name, parsed)
		ref := runRef{Workspace: name, Name: run}
		again, err := parseRunID("plan-", ref.id("plan-"))
		require.NoError(t, err)
		require.Equal(t, ref, again)
		_, err = parseConfigurationID(ref.id("run-"))
		require.Error(t, err)
	})
}
