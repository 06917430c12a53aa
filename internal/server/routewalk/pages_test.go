package routewalk

import (
	"net/url"
	"strings"

	"tfstate/internal/api"
)

func (w *world) pageCalls() []call {
	const ofState, ofChain = "?name=" + workspace, "?chain=shop&instance=prod"
	ofRun := ofChain + "&run=" + w.chainRun
	ofPlan := ofRun + "&plan=" + w.digest
	stateETag := "&etag=" + url.QueryEscape(must(w, w.Admin, api.GetState, api.OfState(workspace)).ETag)
	chainETag := "&etag=" + url.QueryEscape(must(w, w.Admin, api.GetChain, shop).ETag)
	ofRemoteRun := "?chain=workspaces&instance=" + workspace + "&run=" + w.remoteRunName()
	ofToken := "?name=victim&created=" + url.QueryEscape(w.victimCreated)
	authorize := api.AuthorizePath + "?" + url.Values{
		"client_id": {api.CommandClient}, "response_type": {"code"}, "redirect_uri": {authorization.RedirectURI},
		"code_challenge": {authorization.Challenge}, "code_challenge_method": {"S256"},
	}.Encode()
	stateLink := map[string]rule{"name=" + workspace: readState}
	calls := []call{
		{method: "GET", target: "/", may: anyone, shows: map[string]rule{"name=" + workspace: readState, "chain=shop": viewChain}},
		{method: "HEAD", target: "/", may: anyone},
		{method: "GET", target: "/ui", may: anyone},
		{method: "HEAD", target: "/ui", may: anyone},
		{method: "GET", target: "/ui/", may: anyone},
		{method: "GET", target: "/ui/assets/console.css", may: anyone},
		{method: "GET", target: "/ui/login", may: anyone},
		{method: "POST", target: "/ui/login", may: nobody, refusals: []int{400}},
		{method: "GET", target: "/ui/login/sso", may: nobody, refusals: []int{401, 429}},
		{method: "GET", target: "/ui/login/callback?code=forged", may: nobody, refusals: []int{403}},
		{method: "POST", target: "/ui/theme", may: anyone},
		{method: "POST", target: "/ui/logout", may: anyone, stage: last},
		{method: "GET", target: authorize, may: anyCredential},
		{method: "POST", target: authorize, may: anyCredential},

		{method: "GET", target: "/ui/states", may: anyCredential, shows: stateLink},
		{method: "GET", target: "/ui/locks", may: anyCredential, shows: stateLink},
		{method: "GET", target: "/ui/search?q=null_resource", may: anyCredential, shows: stateLink},
		{method: "GET", target: "/ui/state" + ofState, may: readState},
		{method: "HEAD", target: "/ui/state" + ofState, may: readState},
		{method: "GET", target: "/ui/state/resource" + ofState + "&address=null_resource.web", may: readState, shows: showsPlanted},
		{method: "GET", target: "/ui/state/outputs" + ofState, may: readState},
		{method: "GET", target: "/ui/state/history" + ofState, may: readState},
		{method: "GET", target: "/ui/state/diff" + ofState, may: readState},
		{method: "GET", target: "/ui/state/download" + ofState, may: readState, shows: showsPlanted},

		{method: "GET", target: "/ui/chains", may: anyCredential, shows: map[string]rule{"chain=shop": viewChain}},
		{method: "GET", target: "/ui/chain" + ofChain, may: viewChain},
		{method: "GET", target: "/ui/chain/plan" + ofRun, may: viewChain},
		{method: "GET", target: "/ui/chain/plan" + ofRemoteRun, may: can("view", workspace)},
		{method: "GET", target: "/ui/chain/run" + ofRun, may: viewChain},
		{method: "POST", target: "/ui/chain/pause" + ofChain, may: writeChain},
		{method: "GET", target: "/ui/chain/log" + ofRun, may: viewChain, shows: showsPlanted},

		{method: "GET", target: "/ui/registry", may: anyCredential, shows: map[string]rule{"name=" + published: useModule}},
		{method: "GET", target: "/ui/module?name=" + published, may: useModule},
		{method: "GET", target: "/ui/audit", may: has("admin:")},
		{method: "GET", target: "/ui/audit/export", may: has("admin:"), shows: auditEntries},
		{method: "GET", target: "/ui/sessions", may: anyCredential, shows: map[string]rule{w.session: admin}},
		{method: "GET", target: "/ui/tokens", may: admin},
		{method: "POST", target: "/ui/tokens", body: "name=from-the-console&grants=metrics", may: admin},

		// This question shows only the name that it is given.
		{method: "GET", target: "/ui/sessions/revoke-all?name=victim", may: anyCredential},
		{method: "POST", target: "/ui/sessions/revoke-all?name=victim", may: admin, stage: removing},
		{method: "GET", target: "/ui/sessions/revoke?id=" + w.session, may: admin, refusals: []int{303, 404}},
		{method: "POST", target: "/ui/sessions/revoke?id=" + w.session, may: admin, stage: removing},
	}
	// Each of these has a question, and a form that answers it. A question may say that it is not the time for that.
	for _, action := range []struct {
		target   string
		may      rule
		question int
	}{
		{"/ui/state/rollback" + ofState + "&version=1" + stateETag, writeState, 409},
		{"/ui/state/dismiss" + ofState + "&version=3" + stateETag, writeState, 200},
		{"/ui/state/restore" + ofState + stateETag, writeState, 409},
		{"/ui/state/unlock" + ofState + "&id=held", writeState, 200},
		{"/ui/chain/approve" + ofPlan, approveChain, 200},
		{"/ui/chain/reject" + ofPlan, approveChain, 200},
		{"/ui/chain/cancel" + ofChain + chainETag, writeChain, 200},
		{"/ui/chain/retry" + ofChain + chainETag, writeChain, 200},
		{"/ui/chain/resume" + ofChain + chainETag, writeChain, 200},
		{"/ui/workspace/cancel" + ofRemoteRun, writeState, 200},
		{"/ui/token" + ofToken, admin, 200},
	} {
		answer := call{method: "POST", target: action.target, may: action.may}
		if strings.HasPrefix(action.target, "/ui/token") {
			answer.stage = removing
		}
		calls = append(calls, call{method: "GET", target: action.target, may: action.may, status: action.question}, answer)
	}
	for i := range calls {
		calls[i].isPage = true
	}
	return calls
}
