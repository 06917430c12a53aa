package routewalk

import (
	"cmp"
	"fmt"
	"net/url"
	"reflect"
	"strings"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

var (
	viewChain    = can("view", modules)
	approveChain = can("approve", modules)
	planChain    = can("plan", modules)
	writeChain   = can("write", modules)
	// auditEntries are about one object each.
	auditEntries = map[string]rule{`"` + workspace + `"`: can("admin", workspace), `"database"`: can("admin", secret), `"victim"`: admin}

	authorization = api.Authorization{Client: api.CommandClient, RedirectURI: "http://localhost:10000/login", Challenge: strings.Repeat("A", 43)}
)

// operationCalls has a call for every operation that is declared.
func (w *world) operationCalls() (calls []call) {
	special := w.specialOperations()
	for _, spec := range api.Operations() {
		c := special[spec]
		c.method = spec.Method
		c.target = api.Prefix + spec.Path + "?" + w.queryOf(spec, c.target)
		if c.may == nil {
			c.may = declaredRule(spec.Needs)
		}
		require.NotNil(w.t, c.may, "say in specialOperations who may call %s", c)
		if spec.Method == "DELETE" {
			c.stage = removing
		}
		calls = append(calls, c)
	}
	const part = api.Prefix + "/instance/part?chain=shop&instance=prod&module=app&part="
	return append(calls,
		call{method: "GET", target: part + "inputs", may: writeChain.or(viewChain.and(is(workersToken)))},
		call{method: "DELETE", target: api.Prefix + "/state?purge=true&name=" + workspace, may: can("admin", workspace), stage: removing},
	)
}

// declaredRule is what the manual says of an operation. It is nil if the handler decides.
func declaredRule(need api.Need) rule {
	right := string(need.Right)
	return map[api.NeedKind]rule{
		api.NeedNothing: anyone, api.NeedCredential: anyCredential, api.NeedAdmin: admin, api.NeedGrant: has(right),
		api.NeedRunToken: is(workersToken, localToken),
		api.NeedOnState:  can(right, workspace), api.NeedOnSecret: can(right, secret),
		api.NeedOnInstance: can(right, modules), api.NeedOnModules: can(right, modules), api.NeedChainManager: can(right, modules).and(notRun),
	}[need.Kind]
}

// queryOf adds a value for each required parameter that is not given. Those name the objects that exist.
func (w *world) queryOf(spec *api.Spec, given string) string {
	subject, _, _ := strings.Cut(spec.Path[1:], "/")
	values := map[string]string{
		"chain": shop.Chain, "instance": shop.Instance, "module": "app", "run": w.chainRun, "platform": provider.Platform, "version": "1",
		"state name": workspace, "workspace name": workspace, "secret name": "database", "policy name": "rule",
		"token name": "victim", "sessions name": "victim", "sessions id": w.session,
		"mirror name": provider.Name, "mirror version": provider.Version, "registry name": published, "registry version": "1.0.0",
	}
	query, err := url.ParseQuery(given)
	require.NoError(w.t, err)
	for _, param := range api.ParamsOf(spec.Params) {
		if query.Has(param.Name) || !param.Required && param.Name != "instance" {
			continue
		}
		firstChoice, _, _ := strings.Cut(param.Field.Tag.Get("enum"), ",")
		fallback := "1"
		if param.Field.Type.Kind() == reflect.String {
			fallback = "something"
		}
		query.Set(param.Name, cmp.Or(values[subject+" "+param.Name], values[param.Name], firstChoice, fallback))
	}
	return query.Encode()
}

// specialOperations need a body or a parameter, or do more than their declaration says. A target is only the query here.
func (w *world) specialOperations() map[*api.Spec]call {
	submission := w.asJSON(api.Submission{Text: chainFile, Sources: w.sources})
	const value = `{"value":"another-value"}`
	notJWT := func(c caller) bool { return c.kind != jwt }
	stateName := map[string]rule{workspace: readState}
	return map[*api.Spec]call{
		api.CreateToken.Spec: {body: `{"name":"new","grants":["metrics"]}`},
		api.ListAudit.Spec:   {may: has("admin:"), shows: auditEntries},
		// A token needs no keep-alive, and is told so.
		api.KeepAlive.Spec:         {status: 400, statusFor: notJWT},
		api.EndKeepAlive.Spec:      {status: 400, statusFor: notJWT},
		api.ListSessions.Spec:      {may: notRun, shows: map[string]rule{w.session: admin}},
		api.BeginSession.Spec:      {body: `{"client":"console"}`, may: notRun},
		api.AuthorizeClient.Spec:   {body: w.asJSON(authorization), may: notRun},
		api.RevokeSession.Spec:     {may: admin},
		api.RevokeAllSessions.Spec: {may: admin},

		api.ListStates.Spec:      {shows: stateName},
		api.ListLocks.Spec:       {shows: stateName},
		api.ListWorkspaces.Spec:  {shows: stateName},
		api.SearchStates.Spec:    {target: "text=null_resource", shows: stateName},
		api.GetResource.Spec:     {target: "address=null_resource.web", shows: showsPlanted},
		api.PullState.Spec:       {shows: showsPlanted},
		api.PushState.Spec:       {body: string(state), may: writeState},
		api.SetStateAside.Spec:   {body: string(state), may: writeGrant},
		api.RollBackState.Spec:   {may: writeState},
		api.DismissRefused.Spec:  {may: writeState},
		api.RestoreState.Spec:    {may: writeState},
		api.DeleteWorkspace.Spec: {may: writeState},
		api.DeleteState.Spec:     {may: writeState},
		api.UnlockState.Spec:     {target: "id=held", may: writeGrant}, // the lock is someone else's
		api.MoveState.Spec:       {target: "to=acme/new", may: has("write:*"), stage: last},
		api.SetWorkspace.Spec:    {body: `{"vars":{"size":"1"}}`, may: writeState.and(usePool)},
		api.CancelRemoteRun.Spec: {
			target: "chain=workspaces&instance=" + workspace + "&run=" + w.remoteRunName(), may: writeState,
		},

		api.ListSecrets.Spec:  {shows: map[string]rule{"database": can("read", secret), planted: nobody}},
		api.GetSecret.Spec:    {shows: showsPlanted},
		api.SetSecret.Spec:    {body: value},
		api.RotateSecret.Spec: {body: value},

		api.ListChains.Spec:        {shows: map[string]rule{`"shop"`: viewChain}},
		api.SubmitChain.Spec:       {body: submission, may: writeChain.and(usePool)},
		api.CompareChain.Spec:      {body: submission, may: writeChain.and(usePool)},
		api.ApproveChain.Spec:      {target: "plan=" + w.digest},
		api.RetryChainWith.Spec:    {may: writeChain.and(usePool)},
		api.DeleteChain.Spec:       {may: writeChain.and(usePool)},
		api.CancelSpeculative.Spec: {target: "run=" + w.speculativeRun, may: planChain.and(usePool)},
		api.RecordModule.Spec:      {body: w.asJSON(w.applied)},
		api.GetRunLog.Spec:         {target: "run=" + w.chainRun, shows: showsPlanted},
		api.PlanRef.Spec:           {may: planChain.and(usePool)},
		api.ApproveCommit.Spec:     {target: "commit=" + strings.Repeat("a", 40)},
		api.UploadPart.Spec:        {body: "part", may: writeChain},
		api.GetModulePart.Spec:     {may: can("read", modules), shows: showsPlanted},
		api.BeginRun.Spec:          {body: `{"kind":"apply","who":"ann@laptop"}`, may: writeChain.and(notRun)},
		api.ClaimRun.Spec:          {target: "staged=true&remote=true", body: `{"id":"2","name":"w","pool":"own"}`, may: can("work", pool)},

		api.AppendLog.Spec:  {body: "[]", may: is(workersToken)},
		api.AddChanges.Spec: {body: "[]", may: is(workersToken)},
		api.GetRunPart.Spec: {may: is(workersToken)},
		api.FinishRun.Spec:  {body: w.asJSON(api.RunOutcome{Result: api.RunFailed}), stage: last},

		// No file is followed here, since that takes git. The tests of packages controller and pulls have the rights over one.
		api.FollowFile.Spec:   {body: fmt.Sprintf(`{"repo":"%s/infra.git"}`, w.emptyHost), may: has("submit:").or(usePool), status: 400},
		api.UnfollowFile.Spec: {may: has("write:*")},
		api.PlanPull.Spec:     {may: planChain.and(usePool)},

		api.PutPolicy.Spec:  {body: w.asJSON(policy)},
		api.PutArchive.Spec: {target: "sha256=" + w.archiveSum(), body: string(w.archive)},

		api.ListPublished.Spec: {shows: map[string]rule{published: useModule}},
		api.PullPublished.Spec: {may: useModule},
		api.GetModuleDocs.Spec: {may: useModule},
		api.PublishModule.Spec: {target: fmt.Sprint("docs_size=", w.module.DocsSize), body: string(w.module.Body), may: can("publish", published)},

		// A lone member has no fork.
		api.PullKept.Spec: {status: 404},
	}
}
