package cloud_test

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"os"
	"strings"
	"testing"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/server"
	"tfstate/internal/server/cloud"
)

const stateWithOutputs = `{"version":4,"serial":7,"lineage":"L","outputs":{
"host":{"value":"db1","type":"string"},"password":{"value":"hunter2","type":"string","sensitive":true}},
"resources":[{"mode":"managed","type":"terraform_data","name":"a","provider":"p","instances":[{"attributes":{"id":"1"}}]}]}`

func TestGoTFEDrivesTheLifeOfAWorkspace(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	ctx := t.Context()
	c := newProgram(t, s, s.NewToken("ci", "write:acme/*"))
	assert.Equal(t, "2.6", c.RemoteAPIVersion())
	me, err := c.Users.ReadCurrent(ctx)
	require.NoError(t, err)
	assert.Equal(t, "ci", me.Username)
	org, err := c.Organizations.Read(ctx, "acme")
	require.NoError(t, err)
	assert.Equal(t, "acme", org.Name)
	entitled, err := c.Organizations.ReadEntitlements(ctx, "acme")
	require.NoError(t, err)
	assert.True(t, entitled.Operations)
	projects, err := c.Projects.List(ctx, "acme", &tfe.ProjectListOptions{Name: "Web shop"})
	require.NoError(t, err)
	require.Len(t, projects.Items, 1)

	_, err = c.Workspaces.Read(ctx, "acme", "app")
	require.ErrorIs(t, err, tfe.ErrResourceNotFound)
	options := tfe.WorkspaceCreateOptions{Name: new("app"), Tags: []*tfe.Tag{{Name: "web"}}, Project: projects.Items[0]}
	w, err := c.Workspaces.Create(ctx, "acme", options)
	require.NoError(t, err)
	assert.Equal(t, "local", w.ExecutionMode)
	repeated, err := c.Workspaces.Create(ctx, "acme", options)
	require.NoError(t, err)
	assert.Equal(t, w.ID, repeated.ID)
	_, err = c.Workspaces.Create(ctx, "acme", tfe.WorkspaceCreateOptions{Name: new("app"), TerraformVersion: new("1.6.0")})
	require.ErrorContains(t, err, "already, with other settings")

	_, err = c.Workspaces.UpdateByID(ctx, w.ID, tfe.WorkspaceUpdateOptions{TerraformVersion: new("1.15.5")})
	require.NoError(t, err)
	_, err = c.Workspaces.Update(ctx, "acme", "app", tfe.WorkspaceUpdateOptions{Name: new("other")})
	require.ErrorContains(t, err, "tfstate state mv")
	_, err = c.Workspaces.Update(ctx, "acme", "app", tfe.WorkspaceUpdateOptions{ExecutionMode: new("remote")})
	require.ErrorContains(t, err, "submit:default")
	require.NoError(t, c.Workspaces.AddTags(ctx, w.ID, tfe.WorkspaceAddTagsOptions{Tags: []*tfe.Tag{{Name: "shop"}}}))
	require.NoError(t, c.Workspaces.RemoveTags(ctx, w.ID, tfe.WorkspaceRemoveTagsOptions{Tags: []*tfe.Tag{{Name: "web"}}}))
	_, err = c.Workspaces.AddTagBindings(ctx, w.ID, tfe.WorkspaceAddTagBindingsOptions{TagBindings: []*tfe.TagBinding{{Key: "env", Value: "prod"}}})
	require.NoError(t, err)
	bindings, err := c.Workspaces.ListTagBindings(ctx, w.ID)
	require.NoError(t, err)
	require.Len(t, bindings, 2)
	assert.Equal(t, "prod", bindings[0].Value)

	_, err = c.StateVersions.ReadCurrent(ctx, w.ID)
	require.ErrorIs(t, err, tfe.ErrResourceNotFound)
	script := jobOf(t, c, "app")
	require.NoError(t, script.lock())
	require.NoError(t, script.write(fixture.Small("L", 6, "")))
	require.NoError(t, script.write([]byte(stateWithOutputs)))
	w, err = c.Workspaces.ReadByID(ctx, w.ID)
	require.NoError(t, err)
	assert.Equal(t, []any{true, 1, "1.15.5", []string{"shop"}}, []any{w.Locked, w.ResourceCount, w.TerraformVersion, w.TagNames})
	require.NoError(t, script.unlock())
	assert.Equal(t, stateWithOutputs, s.Do(s.AdminToken, "GET", "/states/acme/app", "").Body)

	versions, err := c.StateVersions.List(ctx, &tfe.StateVersionListOptions{Organization: "acme", Workspace: "app"})
	require.NoError(t, err)
	require.Len(t, versions.Items, 2)
	older, err := c.StateVersions.Read(ctx, versions.Items[1].ID)
	require.NoError(t, err)
	assert.EqualValues(t, 6, older.Serial)
	assert.NotZero(t, older.CreatedAt)
	content, err := c.StateVersions.Download(ctx, older.DownloadURL)
	require.NoError(t, err)
	assert.Equal(t, fixture.Small("L", 6, ""), content)
	outputs, err := newProgram(t, s, s.NewToken("neighbour", "outputs:acme/app")).StateVersionOutputs.ReadCurrent(ctx, w.ID)
	require.NoError(t, err)
	require.Len(t, outputs.Items, 1, "the sensitive one is left out")
	assert.Equal(t, "db1", outputs.Items[0].Value)

	require.ErrorIs(t, c.Workspaces.SafeDelete(ctx, "acme", "app"), tfe.ErrWorkspaceNotSafeToDelete)
	onlyData := strings.NewReplacer(`"managed"`, `"data"`, `"serial":7`, `"serial":8`).Replace(stateWithOutputs)
	require.NoError(t, script.lock())
	require.NoError(t, script.write([]byte(onlyData)))
	require.ErrorIs(t, c.Workspaces.SafeDeleteByID(ctx, w.ID), tfe.ErrWorkspaceLockedCannotDelete)
	require.NoError(t, script.forceUnlock())
	require.NoError(t, c.Workspaces.SafeDeleteByID(ctx, w.ID))
	require.NoError(t, c.Workspaces.Delete(ctx, "acme", "app"), "a repeat succeeds")
	_, err = c.Workspaces.Read(ctx, "acme", "app")
	require.ErrorIs(t, err, tfe.ErrResourceNotFound)
	assert.Len(t, history(t, s), 3, "a deleted workspace keeps its history")
}

func TestOnlyOpenTofuCanTellThatAnEncryptedStateIsSafeToDelete(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	s.Push("acme/app", fixture.Encrypted("L", 1, "c2VjcmV0"))
	program := newProgram(t, s, s.AdminToken)
	require.ErrorIs(t, program.Workspaces.SafeDelete(t.Context(), "acme", "app"), tfe.ErrWorkspaceNotSafeToDelete)
	_, err := program.Workspaces.Read(t.Context(), "acme", "app")
	require.NoError(t, err)

	tofu, err := tfe.NewClient(&tfe.Config{Address: s.URL, Token: s.AdminToken, Headers: http.Header{"User-Agent": {"OpenTofu/1.11.5"}}})
	require.NoError(t, err)
	require.NoError(t, tofu.Workspaces.SafeDelete(t.Context(), "acme", "app"))
	_, err = program.Workspaces.Read(t.Context(), "acme", "app")
	require.ErrorIs(t, err, tfe.ErrResourceNotFound)
	require.NoError(t, program.Workspaces.SafeDelete(t.Context(), "acme", "app"), "a repeat succeeds")
}

func TestGoTFEListsByNameTagsAndPage(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	c := newProgram(t, s, s.AdminToken)
	s.Push("acme/net", fixture.Small("L", 1, ""))
	for _, env := range []string{"dev", "prod"} {
		_, err := c.Workspaces.Create(t.Context(), "acme", tfe.WorkspaceCreateOptions{
			Name: new("app-" + env), Tags: []*tfe.Tag{{Name: "app"}}, TagBindings: []*tfe.TagBinding{{Key: "env", Value: env}},
		})
		require.NoError(t, err)
	}
	list := func(options tfe.WorkspaceListOptions) (names []string, next int) {
		listed, err := c.Workspaces.List(t.Context(), "acme", &options)
		require.NoError(t, err)
		for _, w := range listed.Items {
			names = append(names, w.Name)
		}
		return names, listed.NextPage
	}
	for want, options := range map[string]tfe.WorkspaceListOptions{
		"app-dev app-prod net": {},
		"app-dev app-prod":     {Tags: "app,env"},
		"app-prod":             {Tags: "env", TagBindings: []*tfe.TagBinding{{Key: "env", Value: "prod"}}},
		"app-dev":              {Search: "APP-D"},
		"net":                  {ListOptions: tfe.ListOptions{PageNumber: 2, PageSize: 2}},
		"":                     {Tags: "app,other"},
	} {
		names, next := list(options)
		assert.Equal(t, want, strings.Join(names, " "))
		assert.Zero(t, next)
	}
	_, next := list(tfe.WorkspaceListOptions{ListOptions: tfe.ListOptions{PageSize: 2}})
	assert.Equal(t, 2, next)
	_, err := c.Workspaces.List(t.Context(), "acme", &tfe.WorkspaceListOptions{ExcludeTags: "app"})
	require.ErrorContains(t, err, "cannot list workspaces by")
}

// stateRoutes are those whose 404 or empty list a client would take for an empty workspace.
func stateRoutes(name string) []string {
	id := base64.RawURLEncoding.EncodeToString([]byte("acme/" + name))
	return []string{
		"organizations/acme/workspaces/" + name,
		"workspaces/ws-" + id,
		"workspaces/ws-" + id + "/current-state-version",
		"workspaces/ws-" + id + "/current-state-version-outputs",
		"workspaces/ws-" + id + "/tag-bindings",
		"workspaces/ws-" + id + "/all-vars",
		"state-versions/sv-" + id + ".1/download",
		"state-versions?filter[organization][name]=acme&filter[workspace][name]=" + name,
	}
}

func TestNoRefusalLooksLikeAMissingWorkspace(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	get := func(token, path string) daemontest.Response {
		return s.Do(token, "GET", cloud.Prefix+path, "", "Terraform-Version", "1.15.5")
	}
	s.Push("acme/app", fixture.Small("L", 1, ""))
	s.Push("acme/moved", fixture.Small("L", 1, ""))
	_, err := client.Call(t.Context(), s.Admin, api.MoveState, api.MoveParams{StateParams: api.OfState("acme/moved"), To: "acme/new"})
	require.NoError(t, err)
	stranger := s.NewToken("stranger", "write:acme/own-*")
	outputsOnly := s.NewToken("outputs", "outputs:acme/*")

	lists := []string{"organizations/acme/workspaces", "organizations/acme/workspaces?search[name]=app", "organizations/acme/workspaces?search[tags]=a"}
	for _, path := range append(stateRoutes("app"), lists...) {
		assert.Equal(t, 200, get(s.AdminToken, path).Status, path)
		assert.Equal(t, 401, get("", path).Status, path)
		for _, token := range []string{stranger, outputsOnly} {
			refused := get(token, path)
			assert.Equal(t, 403, refused.Status, path)
			assert.Contains(t, refused.Body, `{"errors":[{"status":"403"`, path)
		}
	}
	assert.Contains(t, get(stranger, "organizations/acme/workspaces?search[name]=own-").Body, `"data":[]`, "all of those could be seen")

	for grant, status := range map[string]int{
		"read:acme/own": 200, "write:ac*": 200, "plan:*/prod": 200, "write:acme": 403, "write:acme2/*": 403, "outputs:*": 403, "submit:*": 403,
	} {
		token := s.NewToken("t"+hex.EncodeToString([]byte(grant)), grant)
		assert.Equal(t, status, get(token, "organizations/acme/entitlement-set").Status, grant)
	}
	assert.Equal(t, 401, get("", "organizations/acme/entitlement-set").Status)

	for _, path := range stateRoutes("moved") {
		assert.Equal(t, 410, get(s.AdminToken, path).Status, path)
	}
	// A late write gives the former name a history again, but no state.
	require.Equal(t, 409, s.Do(s.AdminToken, "POST", "/states/acme/moved", string(fixture.Small("L", 2, ""))).Status)
	_, err = startJob(t, s, s.AdminToken, "moved").read()
	require.ErrorContains(t, err, "has been moved to acme/new")

	for _, path := range []string{
		"workspaces/ws-4j8p6jX1w33MiDC7/current-state-version", "workspaces/app", "state-versions/sv-YS9i.x",
		"organizations/secrets/workspaces/a", "organizations/acme/workspaces/a%2Fb", "organizations/acme/workspaces/",
	} {
		assert.Equal(t, 400, get(s.AdminToken, path).Status, path)
	}
}

func TestAnyOtherRouteSaysThatItIsNotServed(t *testing.T) {
	t.Parallel()
	s := daemontest.Start(t)
	c := newProgram(t, s, s.AdminToken)
	_, err := c.Teams.List(t.Context(), "acme", nil)
	require.ErrorContains(t, err, "tfstate does not serve this route")
	require.ErrorContains(t, c.Organizations.Delete(t.Context(), "acme"), "tfstate does not serve this route")
}

func TestTheReferenceListsEveryRoute(t *testing.T) {
	t.Parallel()
	var page []byte
	for _, name := range []string{"cloud.md", "remote-runs.md"} {
		text, err := os.ReadFile("../../../docs/reference/" + name)
		require.NoError(t, err)
		page = append(page, text...)
	}
	for _, route := range cloud.Routes(cloud.Config{}) {
		if route.Method != server.AnyMethod {
			line := "`" + route.Method + " " + strings.TrimPrefix(route.Path, cloud.Prefix) + "`"
			assert.True(t, strings.Contains(string(page), line), "the reference lacks %s", line)
		}
	}
}
