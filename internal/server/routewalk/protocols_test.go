package routewalk

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"tfstate/internal/mirror/protocol"
	"tfstate/internal/server/cloud"
)

var (
	readState = can("read", workspace)
	planState = can("plan", workspace)
	// writeGrant is enough to break a lock, to set a state aside, and to be told that nothing will change.
	writeGrant = can("write", workspace)
	// No plan has passed in any of the runs, so they may not write. They may never manage a workspace.
	writeState = writeGrant.and(notRun)
	usePool    = can("submit", pool)
	useModule  = can("modules", published).or(is(workersToken))
	// showsPlanted is for an answer that is the object itself.
	showsPlanted = map[string]rule{planted: anyone}
)

func (w *world) backendCalls() []call {
	const path, legacy, legacyLock = "/states/" + workspace, "/state?state=" + workspace, "/lock?state=" + workspace
	const ownLock = `{"ID":"own"}`
	return []call{
		{method: "GET", target: path, may: readState, shows: showsPlanted},
		{method: "GET", target: legacy, may: readState, shows: showsPlanted},
		{method: "GET", target: "/outputs/" + workspace, may: can("outputs", workspace), shows: map[string]rule{"db1": anyone, planted: nobody}},
		{method: "POST", target: path + "?ID=held", body: string(state), may: writeState},
		{method: "PUT", target: path + "?ID=held", body: string(state), may: writeState},
		{method: "POST", target: legacy, body: string(state), may: writeState},
		{method: "PUT", target: legacy, body: string(state), may: writeState},
		{method: "LOCK", target: path, body: ownLock, may: planState},
		{method: "LOCK", target: legacyLock, body: ownLock, may: planState},
		{method: "PUT", target: legacyLock, body: ownLock, may: planState},
		{method: "UNLOCK", target: path, body: ownLock, may: planState},
		{method: "UNLOCK", target: legacyLock, body: ownLock, may: planState},
		{method: "DELETE", target: legacyLock, body: ownLock, may: planState},
		// Without a body, it is a force-unlock.
		{method: "UNLOCK", target: path, may: writeGrant},
		{method: "DELETE", target: path, may: writeState, stage: removing},
		{method: "DELETE", target: legacy, may: writeState, stage: removing},
	}
}

func (w *world) cloudCalls() []call {
	const organization, byName = "organizations/acme", "organizations/acme/workspaces/app"
	byID, run := "workspaces/"+w.workspaceID, "runs/"+w.remoteRun.ID
	plan := "plans/" + w.remoteRun.Plan.ID
	signed := func(address string) string { return strings.TrimPrefix(address, w.URL+cloud.Prefix) }
	save := fmt.Sprintf(`{"data":{"attributes":{"md5":"%x","state":%q}}}`, md5.Sum(state), base64.StdEncoding.EncodeToString(state))
	queue := fmt.Sprintf(`{"data":{"relationships":{"configuration-version":{"data":{"id":%q}}}}}`, w.configuration.ID)
	const tag, setting = `{"data":[{"attributes":{"name":"web","key":"web"}}]}`, `{"data":{"attributes":{"working-directory":"web"}}}`
	view, approve := can("view", workspace), can("approve", workspace).and(notRun)
	readInOrganization := readState.or(can("read", "acme/ap"))
	calls := []call{
		{method: "GET", target: "ping", may: anyone},
		{method: "GET", target: "teams", may: anyone, status: 400},
		{method: "GET", target: "account/details", may: anyCredential},
		{method: "GET", target: organization, may: anyCredential},
		{method: "GET", target: organization + "/projects", may: anyCredential},
		{method: "GET", target: organization + "/runs/queue", may: anyCredential, shows: map[string]rule{"run-": nobody}},
		{method: "GET", target: organization + "/entitlement-set", may: readInOrganization},
		{method: "GET", target: organization + "/workspaces", may: readState},
		{method: "POST", target: organization + "/workspaces", body: `{"data":{"attributes":{"name":"app"}}}`, may: writeGrant},

		{method: "GET", target: byName, may: readState},
		{method: "GET", target: byID, may: readState},
		{method: "GET", target: byID + "/tag-bindings", may: readState},
		{method: "GET", target: byID + "/vars", may: readState},
		{method: "GET", target: byID + "/all-vars", may: readState},
		{method: "PATCH", target: byName, body: setting, may: writeState.and(usePool)},
		{method: "PATCH", target: byID, body: setting, may: writeState.and(usePool)},
		{method: "POST", target: byID + "/relationships/tags", body: tag, may: writeState},
		{method: "DELETE", target: byID + "/relationships/tags", body: `{"data":[{"attributes":{"name":"old"}}]}`, may: writeState},
		{method: "PATCH", target: byID + "/tag-bindings", body: tag, may: writeState},
		{method: "POST", target: byName + "/actions/safe-delete", may: writeGrant, stage: removing},
		{method: "POST", target: byID + "/actions/safe-delete", may: writeGrant, stage: removing},
		{method: "DELETE", target: byName, may: writeState, stage: removing},
		{method: "DELETE", target: byID, may: writeState, stage: removing},

		{method: "GET", target: byID + "/current-state-version", may: readState},
		{method: "GET", target: byID + "/current-state-version-outputs", may: can("outputs", workspace), shows: map[string]rule{"db1": anyone}},
		{method: "GET", target: "state-versions?filter[organization][name]=acme&filter[workspace][name]=app", may: readState},
		{method: "GET", target: "state-versions/" + w.versionID, may: readState},
		{method: "GET", target: "state-versions/" + w.versionID + "/download", may: readState, shows: showsPlanted},
		{method: "POST", target: byID + "/actions/lock", may: planState},
		{method: "POST", target: byID + "/state-versions", body: save, may: writeState},
		{method: "POST", target: byID + "/actions/unlock", may: planState},
		{method: "POST", target: byID + "/actions/force-unlock", may: writeGrant},

		{method: "POST", target: byID + "/configuration-versions", may: writeState.and(usePool)},
		{method: "POST", target: byID + "/configuration-versions", body: `{"data":{"attributes":{"speculative":true}}}`, may: planState.and(usePool)},
		{method: "GET", target: "configuration-versions/" + w.configuration.ID, may: planState},
		{method: "PUT", target: signed(w.configuration.UploadURL), body: "archive", may: anyone},
		{method: "PUT", target: "uploads/forged", body: "archive", may: nobody, refusals: []int{403}},
		// Those with the right are then told that the upload is someone else's.
		{method: "POST", target: "runs", body: queue, may: writeState.and(usePool), status: 400},
		{method: "GET", target: byID + "/runs", may: view},
		{method: "GET", target: run, may: view},
		{method: "GET", target: run + "?include=workspace,plan", may: readState},
		{method: "GET", target: run + "/run-events", may: view},
		{method: "GET", target: plan, may: view},
		{method: "GET", target: plan + "/json-output", may: writeState, shows: showsPlanted},
		{method: "GET", target: plan + "/json-output-redacted", may: writeState, shows: showsPlanted},
		{method: "GET", target: "applies/" + w.remoteRun.Apply.ID, may: view},
		{method: "GET", target: signed(w.logURL), may: anyone, shows: showsPlanted},
		{method: "GET", target: "logs/forged", may: nobody, refusals: []int{403}},
		{method: "POST", target: run + "/actions/apply", may: approve},
		{method: "POST", target: run + "/actions/discard", may: approve},
		{method: "POST", target: run + "/actions/cancel", may: writeState},
	}
	for i := range calls {
		calls[i].target = cloud.Prefix + calls[i].target
	}
	return append(calls, call{method: "GET", target: "/app/acme/app/" + run, may: anyone, status: 302})
}

var ticket = regexp.MustCompile(`\?ticket=[\w-]+`)

func (w *world) registryCalls() []call {
	release, download := "/mirror/providers/"+provider.Name+"/1.0.0.json", "/registry/modules/"+published+"/1.0.0/download"
	providerTicket := ticket.FindString(w.Do(w.AdminToken, "GET", release, "").Body)
	moduleTicket := ticket.FindString(w.Do(w.AdminToken, "GET", download, "").Header.Get(protocol.LocationHeader))
	require.NotContains(w.t, []string{providerTicket, moduleTicket}, "")
	providerArchive, moduleArchive := "/mirror/archives/"+provider.Name+"/"+provider.FileName(), "/registry/archives/"+protocol.ModuleArchive
	return []call{
		{method: "GET", target: "/mirror/providers/" + provider.Name + "/index.json", may: anyCredential},
		{method: "GET", target: release, may: anyCredential},
		{method: "HEAD", target: providerArchive, may: anyone},
		{method: "GET", target: providerArchive + providerTicket, may: anyone},
		{method: "GET", target: providerArchive + moduleTicket, may: nobody, refusals: []int{403}},
		{method: "GET", target: providerArchive, may: nobody, refusals: []int{403}},
		{method: "GET", target: "/registry/modules/" + published + "/versions", may: useModule},
		{method: "GET", target: download, may: useModule},
		{method: "HEAD", target: moduleArchive, may: anyone},
		{method: "GET", target: moduleArchive + moduleTicket, may: anyone},
		{method: "GET", target: moduleArchive + providerTicket, may: nobody, refusals: []int{403}},
		{method: "GET", target: moduleArchive, may: nobody, refusals: []int{403}},
	}
}

func (w *world) otherCalls() []call {
	return []call{
		{method: "GET", target: "/livez", may: anyone},
		{method: "HEAD", target: "/livez", may: anyone},
		{method: "GET", target: "/readyz", may: anyone},
		{method: "HEAD", target: "/readyz", may: anyone},
		{method: "GET", target: "/health", may: anyCredential},
		{method: "HEAD", target: "/health", may: anyCredential},
		{method: "GET", target: "/metrics", may: has("metrics")},
		{method: "GET", target: "/.well-known/terraform.json", may: anyone},
		// Too many wrong codes from one address get 429.
		{method: "POST", target: "/oauth/token", body: "grant_type=authorization_code&code=forged", may: nobody, refusals: []int{400, 429}},
		{method: "POST", target: "/hooks/push", body: "{}", headers: map[string]string{"X-Gitlab-Token": hookKey}, may: anyone, status: 200},
		{method: "POST", target: "/hooks/push", body: "{}", may: nobody, refusals: []int{401}},
		{method: "POST", target: "/termination", may: has("write:*"), stage: stopping},
	}
}
