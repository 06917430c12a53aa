package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/modules"
)

func workspaceName(i int) api.StateName { return api.StateName(fmt.Sprintf("acme/app-%d", i)) }

func (m tenfold) setWorkspace(i int, change api.WorkspaceChange) error {
	params := api.SetWorkspaceParams{StateParams: api.OfState(workspaceName(i)), Body: change}
	_, err := client.Call(m.b.Context(), m.admin, api.SetWorkspace, params)
	return err
}

// send is Want for any goroutine.
func (m tenfold) send(method, path string, body []byte) error {
	reply, err := m.http.Try(m.b.Context(), method, path, body)
	if err != nil {
		return err
	}
	return harness.Check(reply.Status == 200, "%s %s: %d %s", method, path, reply.Status, reply.Body)
}

// measureWorkspaces gives each workspace settings, and every second one a state.
func measureWorkspaces(m tenfold, amount int) {
	m.fill(amount, func(i int) error {
		err := m.setWorkspace(i, api.WorkspaceChange{Tags: map[string]string{"app": ""}})
		if err != nil || i%2 == 1 {
			return err
		}
		return m.send("POST", "/states/"+string(workspaceName(i)), fixture.Small("L", 1, ""))
	})
	measureList(m, api.ListWorkspaces, api.ListWorkspacesParams{}, amount)
	m.repeatRead("get-ms", flat, func(i int) { call(m, api.GetWorkspace, api.OfState(workspaceName(i))) })
	m.repeatRead("cloud-list-ms", linear, func(int) {
		reply := m.http.Want(200, "GET", "/api/v2/organizations/acme/workspaces?search[tags]=app", nil)
		require.Contains(m.b, string(reply.Body), fmt.Sprintf(`"total-count":%d`, amount))
	})
}

// measureSessions has ten sessions for each name.
func measureSessions(m tenfold, amount int) {
	// All share their connections, which would otherwise take most of the member's memory.
	var people []harness.HTTPClient
	for i := range amount / 10 {
		request := api.TokenRequest{Name: fmt.Sprint("person-", i), Grants: []string{"read:*"}}
		people = append(people, m.http.As("", call(m, api.CreateToken, api.CreateTokenParams{Body: request}).Value))
	}
	tokens := make([]string, amount)
	begin := func(i int) error {
		reply, err := people[i/10].Try(m.b.Context(), "POST", "/api/v1/sessions", []byte(`{"client":"tfstate-cli"}`))
		if err != nil {
			return err
		}
		var session api.NewSession
		err = json.Unmarshal(reply.Body, &session)
		tokens[i] = session.Token
		return cmp.Or(err, harness.Check(session.Token != "", "no session: %s", reply.Body))
	}
	m.fill(amount, begin)
	measureList(m, api.ListSessions, api.ListSessionsParams{}, amount)
	m.repeat("login-ms", flat, 100, func(i int) { require.NoError(m.b, begin(i)) })
	m.repeatRead("use-ms", flat, func(i int) { m.http.As("", tokens[i]).Want(200, "GET", "/api/v1/states", nil) })
}

func measurePolicies(m tenfold, amount int) {
	const rule = "package main\n\ndeny contains \"no\" if input.policy == %d\n"
	m.repeat("fill-ms", linear, 1, func(int) {
		for i := range amount {
			request := api.PolicyRequest{Files: []api.PolicyFile{{Path: "main.rego", Text: fmt.Sprintf(rule, i)}}}
			call(m, api.PutPolicy, api.PutPolicyParams{PolicyParams: api.PolicyParams{Name: fmt.Sprint("p", i)}, Body: request})
		}
	})
	m.repeatRead("list-all-ms", linear, func(int) { require.Len(m.b, call(m, api.ListPolicies, api.NoParams{}).Items, amount) })
	m.repeat("verdict-ms", linear, 10, func(int) {
		plan := strings.Repeat(`{"policy":7}`+"\n", 2) // as it is, and masked
		params := api.EvaluateParams{InstanceID: api.InstanceID{Chain: "c", Instance: "i"}, Module: "m", Body: api.Bytes(plan)}
		require.Equal(m.b, []string{"p7"}, api.DenyingPolicies(call(m, api.EvaluatePolicies, params).Policies))
	})
}

// measureModules has ten versions of each module.
func measureModules(m tenfold, amount int) {
	dir := m.b.TempDir()
	harness.WriteFile(m.b, filepath.Join(dir, "main.tf"), []byte(`variable "size" {}`))
	packed, err := modules.Pack(dir)
	require.NoError(m.b, err)
	idOf := func(i int) api.PublishedParams {
		return api.PublishedParams{Name: fmt.Sprintf("acme/m%d/any", i/10), Version: fmt.Sprintf("1.0.%d", i%10)}
	}
	m.fill(amount, func(i int) error {
		params := api.PublishParams{PublishedParams: idOf(i), DocsSize: packed.DocsSize, Body: packed.Body}
		_, err := client.Call(m.b.Context(), m.admin, api.PublishModule, params)
		return err
	})
	measureList(m, api.ListPublished, api.ListPublishedParams{}, amount)
	m.repeatRead("get-ms", flat, func(i int) { call(m, api.GetModuleDocs, idOf(i)) })
	m.repeatRead("versions-ms", flat, func(i int) {
		require.Contains(m.b, string(m.http.Want(200, "GET", "/registry/modules/"+idOf(i).Name+"/versions", nil).Body), "1.0.9")
	})
}

// measureAudit has a lock and an unlock make two entries.
func measureAudit(m tenfold, amount int) {
	lockAndUnlock := func(i int) error {
		path := fmt.Sprint("/states/app-", i)
		if err := m.send("LOCK", path, harness.LockJSON("a")); err != nil {
			return err
		}
		return m.send("UNLOCK", path, harness.LockJSON("a"))
	}
	m.fill(amount/2, lockAndUnlock)
	measureList(m, api.ListAudit, api.AuditParams{}, amount)
	m.repeat("two-more-ms", flat, 100, func(i int) { require.NoError(m.b, lockAndUnlock(amount+i)) })
}
