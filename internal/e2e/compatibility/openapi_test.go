package compatibility

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// Real answers must fit their schemas. A new operation needs no line here:
// a test of package openapi checks the schema of every reply against its Go type.
func TestAnswersFitTheOpenAPIFile(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	admin := member.Admin()
	spec := servedOpenAPI(t, member)
	require.NoError(t, spec.Validate(t.Context()))

	admin.Want(200, "GET", "/api/v1/backup", nil)

	contract := openAPIContract{t: t, spec: spec, client: admin}
	tryStates(contract)
	trySecrets(contract)
	tryChains(contract, member)
	contract.try(200, "GET", "/cluster", nil)
	contract.try(200, "GET", "/cluster/check", nil)
	contract.try(409, "POST", "/cluster/init", nil)
	contract.try(409, "DELETE", "/cluster/member?name=a", nil)
}

// openAPIContract sends requests, and checks them and their answers against the OpenAPI file.
type openAPIContract struct {
	t      *testing.T
	spec   *openapi3.T
	client harness.HTTPClient
}

// try requires this status, that the query's parameters are described, and that the answer fits its schema.
func (c openAPIContract) try(status int, method, target string, body []byte) {
	c.t.Helper()
	path, query, _ := strings.Cut("/api/v1"+target, "?")
	item := c.spec.Paths.Value(path)
	require.NotNil(c.t, item, "%s is not described", path)
	operation := item.GetOperation(method)
	require.NotNil(c.t, operation, "%s %s is not described", method, path)

	parameters := slices.Concat(item.Parameters, operation.Parameters)
	for pair := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, _, _ := strings.Cut(pair, "=")
		require.NotNil(c.t, parameters.GetByInAndName("query", name), "%s of %s", name, path)
	}

	described := cmp.Or(operation.Responses.Status(status), operation.Responses.Default())
	require.NotNil(c.t, described, "%s %s describes no status %d", method, path, status)
	content := described.Value.Content.Get("application/json")
	require.NotNil(c.t, content, "%s %s describes no JSON for status %d", method, path, status)
	answer := harness.Decode[any](c.t, c.client.Want(status, method, "/api/v1"+target, body))
	require.NoError(c.t, content.Schema.Value.VisitJSON(answer), "%s %s", method, target)
}

// tryStates also tries the tokens and the audit log, whose entries the changes to states provide.
func tryStates(contract openAPIContract) {
	admin := contract.client
	try := contract.try
	for _, list := range []string{"/states", "/locks", "/tokens", "/audit", "/whoami", "/authority"} {
		try(200, "GET", list, nil)
	}
	try(404, "GET", "/state?name=a", nil)
	try(200, "PUT", "/state/content?name=a", fixture.Small("L", 5, ""))
	try(409, "PUT", "/state/content?name=a", fixture.Small("L", 1, ""))
	try(200, "PUT", "/state/content?name=a&force=true", fixture.Encrypted("M", 1, ""))
	try(200, "POST", "/state/dismiss?name=a&version=2", nil)
	try(200, "POST", "/state/rollback?name=a&version=1", nil)
	try(200, "GET", "/state/content?name=a&version=2", nil)
	admin.Want(200, "LOCK", "/states/a?lease_ttl=600", harness.LockJSON("x"))
	try(200, "GET", "/state?name=a", nil)
	try(200, "GET", "/locks?limit=1&after=", nil)
	try(200, "POST", "/state/unlock?name=a&id=x", nil)
	try(200, "DELETE", "/state?name=a&purge=false", nil)
	try(200, "GET", "/states?deleted=true&prefix=a&limit=1", nil)
	try(200, "GET", "/state/history?name=a&limit=3&after=9", nil)
	try(200, "POST", "/state/restore?name=a", nil)
	try(200, "POST", "/tokens", []byte(`{"name":"t","grants":["read:*"],"ttl":60}`))
	try(200, "GET", "/tokens", nil)
	try(200, "DELETE", "/token?name=t", nil)
	try(200, "POST", "/sessions", []byte(`{"client":"console"}`))
	try(200, "GET", "/sessions?name=admin@a", nil)
	try(200, "POST", "/sessions/revoke-all?name=admin@a", nil)
	try(400, "PUT", "/session?id=x", nil)
	try(400, "DELETE", "/session?id=x", nil)
	try(200, "GET", "/audit?target=a&action=state&actor=admin@a&since=2020-01-01T00:00:00Z", nil)
	try(200, "POST", "/state/aside?name=a", fixture.Small("L", 9, ""))
	try(200, "PUT", "/state/content?name=b", fixture.NewEstate(1, 2000).Bytes())
	try(200, "GET", "/states?contains=B", nil)
	try(200, "GET", "/state/history?name=b&changes=true", nil)
	try(200, "GET", "/state/diff?name=b&filter=node", nil)
	try(200, "GET", "/state/diff?name=a&from=1&to=2", nil)
	try(409, "GET", "/state/diff?name=a&to=3", nil)
	try(200, "GET", "/state/resources?name=b&version=1&filter=node&limit=1&after=1", nil)
	try(200, "GET", "/state/resource?name=b&version=1&address=virtual_machine.node_0", nil)
	try(200, "GET", "/search?text=node&limit=1&after=", nil)
}

func trySecrets(contract openAPIContract) {
	try := contract.try
	try(200, "POST", "/secret/ensure?name=s", []byte(`{"length":8}`))
	try(409, "PUT", "/secret?name=s", []byte(`{"value":"other"}`))
	try(200, "POST", "/secret/rotate?name=s", nil)
	try(200, "GET", "/secret?name=s&version=1", nil)
	try(200, "GET", "/secrets?prefix=s", nil)
	try(200, "DELETE", "/secret?name=s", nil)
}

func tryChains(contract openAPIContract, member *harness.Member) {
	t := contract.t
	admin := contract.client
	try := contract.try
	admin.Want(200, "LOCK", "/states/chains/c/i", harness.LockJSON("run"))
	try(200, "POST", "/instance/upload?chain=c&instance=i", []byte("unused"))
	upload := func(as harness.HTTPClient) string {
		return harness.Decode[api.Upload](t,
			as.Want(200, "POST", "/api/v1/instance/upload?chain=c&instance=i", []byte("bytes"))).ID
	}
	module := fmt.Appendf(nil, `{"name":"m","progress":"done","engine":"tofu","parts":{"source":%q,"inputs":%q}}`,
		upload(admin), upload(admin))
	try(409, "PUT", "/instance/module?chain=c&instance=i&lock=other", module)
	try(200, "PUT", "/instance/module?chain=c&instance=i&lock=run", module)
	try(200, "GET", "/instance?chain=c&instance=i", nil)
	try(404, "GET", "/instance/part?chain=c&instance=i&module=m&part=outputs", nil)
	try(200, "DELETE", "/instance/module?chain=c&instance=i&lock=run&module=m", nil)
	submission, err := json.Marshal(api.Submission{Text: harness.ChainFile("tofu", "name: m, path: m"), Sources: upload(admin)})
	require.NoError(t, err)
	try(200, "PUT", "/chain?chain=c&instance=i", submission)
	try(200, "POST", "/work/claim", []byte(`{"id":"1","name":"w","pool":"default","announce":true}`))
	try(200, "GET", "/workers", nil)
	var claimed api.ClaimedRun
	harness.Eventually(t, func() error {
		claimed = harness.Decode[api.ClaimedRun](t,
			admin.Want(200, "POST", "/api/v1/work/claim", []byte(`{"name":"w","pool":"default","free":true}`)))
		return harness.Check(claimed.Run != "", "no run is due")
	})
	asRun := contract
	asRun.client = member.Client(claimed.Token)
	asRun.try(200, "POST", "/work/heartbeat", nil)
	asRun.try(404, "GET", "/work/part?part=plans", nil)
	events := []byte(`[{"type":"start","modules":["m"]},{"type":"step","module":"m","step":"plan"}]`)
	asRun.try(200, "POST", "/work/log?batch=0", events)
	asRun.try(200, "POST", "/work/finish", fmt.Appendf(nil, `{"result":"awaiting","plans":%q,"outputs":{"m":{"o":1}}}`, upload(asRun.client)))

	try(200, "GET", "/chain?chain=c&instance=i", nil)
	try(200, "GET", "/chains?prefix=c&limit=1", nil)
	try(200, "GET", "/chain/graph?chain=c&instance=i", nil)
	try(200, "GET", "/chain/runs?chain=c&instance=i", nil)
	try(200, "GET", "/chain/log?chain=c&instance=i&run=1&from=0", nil)
	try(409, "POST", "/chain/approve?chain=c&instance=i&plan=000000000000", nil)
	for _, verb := range []string{"reject", "pause", "retry", "cancel", "resume"} {
		try(200, "POST", "/chain/"+verb+"?chain=c&instance=i", nil)
	}
	try(200, "DELETE", "/chain?chain=c&instance=i&keep_resources=true", nil)
}
