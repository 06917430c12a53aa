package cloud_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	tfe "github.com/hashicorp/go-tfe"
	"github.com/stretchr/testify/require"

	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/daemon/daemontest"
	"tfstate/internal/e2e/fixture"
)

const issuerSettings = `auth:
  oidc:
    - {name: ci, issuer: %q, audience: tfstate, ca_file: %q, rules: [{when: {sub: job}, grants: ["write:acme/*"]}]}`

// expiringJWT returns a JWT that is good until expire is called. A keep-alive keeps it so, however slow the machine is.
func expiringJWT(t *testing.T, s *daemontest.Server, issuer *federatedtest.Issuer) (jwt string, expire func()) {
	const keepAlive = "/api/v1/session?id=test"
	for lifetime := 2 * time.Second; ; lifetime *= 2 {
		require.Less(t, lifetime, time.Minute, "the JWT is refused")
		expires := time.Now().Add(lifetime).Truncate(time.Second)
		jwt = issuer.Sign(federatedtest.Claims{"exp": expires.Unix()})
		if s.Do(jwt, "PUT", keepAlive, "").Status != 200 {
			continue
		}
		return jwt, func() {
			time.Sleep(time.Until(expires))
			require.Equal(t, 200, s.Do(jwt, "DELETE", keepAlive, "").Status)
		}
	}
}

func TestAJWTThatExpiresDuringAnApplyCanStillSaveAndUnlock(t *testing.T) {
	t.Parallel()
	issuer := federatedtest.NewIssuer(t)
	caFile := filepath.Join(t.TempDir(), "issuer.pem")
	require.NoError(t, os.WriteFile(caFile, issuer.CA, 0o600))
	s, _ := startWithState(t, fmt.Sprintf(issuerSettings, issuer.URL, caFile))
	s.Push("acme/broken", fixture.Small("L", 1, ""))
	jwt, expire := expiringJWT(t, s, issuer)
	applying := startJob(t, s, jwt, "app")
	broken := startJob(t, s, jwt, "broken")
	late := startJob(t, s, jwt, "app")
	require.NoError(t, applying.lock())
	require.NoError(t, broken.lock())
	expire()

	_, err := applying.read()
	require.NoError(t, err)
	require.NoError(t, applying.write(fixture.Small("L", 2, "")))
	require.ErrorIs(t, late.write(fixture.Small("L", 3, "")), tfe.ErrUnauthorized)
	require.NoError(t, applying.unlock())
	require.ErrorIs(t, late.lock(), tfe.ErrUnauthorized)
	_, err = applying.read()
	require.ErrorIs(t, err, tfe.ErrUnauthorized)

	require.NoError(t, startJob(t, s, s.AdminToken, "broken").forceUnlock())
	require.ErrorContains(t, broken.write(fixture.Small("L", 2, "")), "it is kept as version 2")
}
