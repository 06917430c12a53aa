package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
)

type entries = map[string]string

func set(t *testing.T, c *client.Client, name string, change api.WorkspaceChange) (api.Workspace, error) {
	return client.Call(t.Context(), c, api.SetWorkspace, api.SetWorkspaceParams{StateParams: api.OfState(name), Body: change})
}

func clientWith(s *daemontest.Server, name string, grants ...string) *client.Client {
	return client.New(client.Config{Servers: []string{s.URL}, Token: s.NewToken(name, grants...)})
}

func setSecret(t *testing.T, s *daemontest.Server, name string) {
	reply := s.Do(s.AdminToken, "PUT", "/api/v1/secret?name="+name, `{"value":"hunter2-hunter2"}`)
	require.Equal(t, 200, reply.Status, reply.Body)
}

func TestSettingsChangeOneAtATime(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	setSecret(t, s, "vsphere/prod")
	first := api.WorkspaceChange{
		Execution: "remote", Vars: entries{"size": "three-of-them", "zone": "a"}, Env: entries{"PASSWORD": "/vsphere/prod"},
		WorkingDirectory: new(`.\envs\prod\`), Tags: entries{"app": ""},
	}
	made, err := set(t, s.Admin, "acme/app", first)
	require.NoError(t, err)
	assert.True(t, made.Changed)
	repeated, err := set(t, s.Admin, "acme/app", first)
	require.NoError(t, err)
	assert.False(t, repeated.Changed)

	_, err = set(t, s.Admin, "acme/app", api.WorkspaceChange{Pool: "prod", RemoveVars: []string{"zone"}})
	require.NoError(t, err)
	got, err := client.Call(t.Context(), s.Admin, api.GetWorkspace, api.OfState("acme/app"))
	require.NoError(t, err)
	assert.Equal(t, api.Workspace{
		Name: "acme/app", Execution: "remote", Pool: "prod", Vars: entries{"size": "three-of-them"}, Env: entries{"PASSWORD": "vsphere/prod"},
		WorkingDirectory: "envs/prod", Tags: entries{"app": ""}, Updated: got.Updated, UpdatedBy: made.UpdatedBy,
	}, got)

	log := s.Do(s.AdminToken, "GET", "/api/v1/audit", "").Body
	assert.Contains(t, log, "workspace.create")
	assert.Contains(t, log, "var zone removed")
	assert.NotContains(t, log, "three-of-them")
}

func TestRunSettingsNeedThePoolAndEverySecret(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	setSecret(t, s, "prod")
	setSecret(t, s, "mine")
	_, err := set(t, s.Admin, "acme/app", api.WorkspaceChange{Execution: "remote", Env: entries{"PASSWORD": "prod"}})
	require.NoError(t, err)
	writer := clientWith(s, "writer", "write:acme/*")
	submitter := clientWith(s, "submitter", "write:acme/*", "submit:*", "read:secrets/mine")
	owner := clientWith(s, "owner", "write:acme/*", "submit:*", "read:secrets/*")

	for _, change := range []api.WorkspaceChange{
		{Pool: "mine"},
		{Vars: entries{"endpoint": "elsewhere"}},
		{Env: entries{"HTTPS_PROXY": "mine"}},
		{WorkingDirectory: new("other")},
		{TerraformVersion: new("1.6.0")},
		{Execution: "local"},
		{Execution: "remote"},
	} {
		_, err = set(t, writer, "acme/app", change)
		require.ErrorContains(t, err, `the grant "submit:`, "%+v", change)
		_, err = set(t, submitter, "acme/app", change)
		require.ErrorContains(t, err, `the grant "read:secrets/prod"`, "%+v", change)
		_, err = set(t, owner, "acme/app", change)
		require.NoError(t, err)
	}

	// What a writer could leave in a local workspace would take effect when someone else adds a secret.
	for _, change := range []api.WorkspaceChange{
		{Execution: "remote"}, {Pool: "p"}, {Vars: entries{"a": "b"}}, {Env: entries{"A": "missing"}}, {WorkingDirectory: new("a")},
	} {
		_, err = set(t, writer, "acme/local", change)
		assert.Equal(t, problem.Forbidden, problem.KindOf(err), "%+v", change)
	}
	_, err = set(t, writer, "acme/local", api.WorkspaceChange{Execution: "local", TerraformVersion: new("1.11.5")})
	require.NoError(t, err)
	_, err = set(t, writer, "acme/app", api.WorkspaceChange{Tags: entries{"app": ""}})
	require.NoError(t, err)
}

func TestBadSettingsAreRefusedWithTheirCause(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	many := entries{}
	for i := range 501 {
		many[fmt.Sprint("v", i)] = ""
	}
	for cause, change := range map[string]api.WorkspaceChange{
		"no execution mode":                {Execution: "agent"},
		"a pool cannot be named":           {Pool: "*"},
		"cannot name a Terraform variable": {Vars: entries{"a b": ""}},
		"holds a NUL":                      {Vars: entries{"a": "\x00"}},
		"at most 500":                      {Vars: many},
		"at most 256":                      {Vars: entries{"a": strings.Repeat("x", api.MaxWorkspaceSettings)}},
		"variable of the environment":      {Env: entries{"A=B": "a"}},
		"cannot be a secret's name":        {Env: entries{"A": "*"}},
		"there is no secret named typo":    {Env: entries{"A": "typo"}},
		`"../up" cannot be the working`:    {WorkingDirectory: new("a/../../up")},
		`"/etc" cannot be the working`:     {WorkingDirectory: new("/etc")},
		"no version of Terraform":          {TerraformVersion: new("../1")},
		"cannot be a tag":                  {Tags: entries{"a,b": ""}},
	} {
		_, err := set(t, s.Admin, "acme/app", change)
		require.ErrorContains(t, err, cause)
	}
	for _, name := range []string{"app", "acme/a/b", "acme/a b", "acme/*", "acme/" + strings.Repeat("x", 201)} {
		_, err := set(t, s.Admin, name, api.WorkspaceChange{})
		assert.Equal(t, problem.Invalid, problem.KindOf(err), name)
	}
	_, err := client.Call(t.Context(), s.Admin, api.GetWorkspace, api.OfState("acme/app"))
	assert.Equal(t, problem.NotFound, problem.KindOf(err))
}

func listed(t *testing.T, c *client.Client, org string, pageSize int) []string {
	var names []string
	params := api.ListWorkspacesParams{Organization: org, Paging: api.Paging{Limit: pageSize}}
	for {
		page, err := client.Call(t.Context(), c, api.ListWorkspaces, params)
		require.NoError(t, err)
		for _, w := range page.Items {
			names = append(names, string(w.Name))
		}
		if page.Next == "" {
			return names
		}
		params.After = page.Next
	}
}

func TestTheListJoinsStatesAndSettings(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	for _, name := range []string{"flat", "acme/a", "acme/c", "acme/deep/er", "acme/gone", "acme/moved", "acme2/x"} {
		s.Push(name, fixture.Small("L", 1, ""))
	}
	for _, name := range []string{"acme/b", "acme/c", "acme/d", "acme/gone", "acme/moved"} {
		_, err := set(t, s.Admin, name, api.WorkspaceChange{Tags: entries{"app": ""}})
		require.NoError(t, err)
	}
	_, err := client.Call(t.Context(), s.Admin, api.MoveState, api.MoveParams{StateParams: api.OfState("acme/moved"), To: "elsewhere"})
	require.NoError(t, err)
	for _, name := range []string{"acme/gone", "acme/moved"} {
		done, err := client.Call(t.Context(), s.Admin, api.DeleteWorkspace, api.OfState(name))
		require.NoError(t, err)
		assert.True(t, done.Changed)
	}

	assert.Equal(t, []string{"acme/a", "acme/b", "acme/c", "acme/d", "acme2/x"}, listed(t, s.Admin, "", 2))
	assert.Equal(t, []string{"acme/a", "acme/b", "acme/c", "acme/d"}, listed(t, s.Admin, "acme", 500))
	assert.Equal(t, []string{"acme/a", "acme/d"}, listed(t, clientWith(s, "few", "read:acme/a", "read:acme/d"), "", 1))

	_, err = client.Call(t.Context(), s.Admin, api.RestoreState, api.Unseen("acme/gone"))
	require.NoError(t, err)
	assert.Contains(t, listed(t, s.Admin, "acme", 500), "acme/gone")
}

func TestSettingsCountAgainstWhoeverSetThem(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	ann := clientWith(s, "ann", "write:acme/*", "submit:*")
	_, err := set(t, ann, "acme/app", api.WorkspaceChange{Vars: entries{"large": strings.Repeat("x", 100<<10)}})
	require.NoError(t, err)
	usage, err := client.Call(t.Context(), s.Admin, api.GetSpace, api.NoParams{})
	require.NoError(t, err)
	require.NotEmpty(t, usage.Holders)
	largest := usage.Holders[0]
	assert.Equal(t, []string{"ann", "workspaces", "acme/app"}, []string{largest.Credential, largest.Parts[0].Kind, largest.Parts[0].Largest})
}
