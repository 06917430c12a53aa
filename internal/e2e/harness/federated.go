package harness

import (
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"tfstate/internal/auth/federated/federatedtest"
)

const identitySettings = `auth:
  basic_file: users.yaml
  oidc:
    - name: gitlab
      issuer: %s
      audience: tfstate
      ca_file: issuer.pem
      rules:
        - when: {project_path: "infra/${project}", ref: main, ref_protected: true}
          grants: ["write:prod/${project}/*", "write:chains/${project}/*"]
        - when: {project_path: "infra/${project}"}
          grants: ["plan:prod/${project}/*"]
  client_certificates:
    ca_file: clients.pem
    revoked_file: revoked
    rules:
      - when: {ou: ops}
        grants: ["write:people/${cn}/*", "write:chains/*"]
`

// FederatedMember is a member that also trusts an OIDC issuer, an authority for client certificates and a basic-auth file.
// That file has the user "ann" with the password "right".
type FederatedMember struct {
	*Member
	Issuer   *federatedtest.Issuer
	ClientCA federatedtest.Certificate
}

// StartFederatedMember returns one that is ready. Its issuer is down at first, which must not keep it from starting.
func StartFederatedMember(t *testing.T) FederatedMember {
	t.Helper()
	member := FederatedMember{
		Member:   NewSingleMember(t, "TFSTATE_WORKER_ENABLED=false"),
		Issuer:   federatedtest.NewIssuer(t),
		ClientCA: federatedtest.NewAuthority(t, "clients"),
	}
	member.WriteFile("issuer.pem", member.Issuer.CA)
	member.WriteFile("clients.pem", member.ClientCA.PEM)
	member.WriteFile("revoked", nil)
	member.WriteFile("users.yaml", []byte("ann: right\n"))
	settings := member.WriteFile("tfstate.yaml", fmt.Appendf(nil, identitySettings, member.Issuer.URL))
	member.Args = append(member.Args, "--config", settings)
	member.Issuer.Down.Store(true)
	member.Start()
	member.WaitReady()
	return member
}

// WriteFile writes a file beside the member's settings, and returns its path.
func (m FederatedMember) WriteFile(name string, content []byte) string {
	m.TB.Helper()
	return WriteFile(m.TB, filepath.Join(m.Home, name), content)
}

// JobClaims returns the claims of a CI job on a branch of the project infra/net. Only a job on main may write.
func JobClaims(branch string) federatedtest.Claims {
	return federatedtest.Claims{
		"sub":           "project_path:infra/net:ref:" + branch,
		"project_path":  "infra/net",
		"ref":           branch,
		"ref_protected": strconv.FormatBool(branch == "main"),
	}
}
