package external

import (
	"fmt"
	"testing"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

func TestASessionHoldsAndEndsOnEveryServer(t *testing.T) {
	t.Parallel()
	etcd := harness.StartExternalEtcd(t)
	settings := fmt.Sprintf("auth: {basic_file: %q}\n", etcd.Write("users.yaml", "ann: right\n"))
	one, two := etcd.StartServer("", settings), etcd.StartServer("", settings)

	session := harness.Decode[api.NewSession](t, one.As("ann", "right").Want(200, "POST", "/api/v1/sessions", []byte(`{"client":"tfstate-cli"}`)))
	two.As("any", session.Token).Want(404, "GET", "/states/app", nil)
	two.Want(200, "POST", "/api/v1/sessions/end", fmt.Appendf(nil, `{"token":%q}`, session.Token))
	one.As("any", session.Token).Want(401, "GET", "/states/app", nil)
}
