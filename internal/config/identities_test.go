package config

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/problem"
)

const issuerFile = `auth:
  oidc:
    - name: ci
      issuer: https://ci.invalid
      audience: tfstate
      rules:
        - when:
            Project: &mine [010, true]
            kubernetes.io: {namespace: *mine}
          grants: ["write:*"]
`

func TestIssuersAreReadAsTyped(t *testing.T) {
	text := strings.ReplaceAll(issuerFile+"      CA_File: ca.pem\n      jwks_url:\n", "\n", "\r\n")
	for how, saved := range fixture.Encodings([]byte(text)) {
		issuer := mustLoad(t, string(saved)).Identities.Issuers[0]
		file := strings.TrimSuffix(issuer.Where, ":3")
		require.Equal(t, filepath.Join(filepath.Dir(file), "ca.pem"), issuer.CAFile, how)
		require.Equal(t, 12*time.Hour, issuer.Overtime)
		values := []Text{{"010", file + ":8"}, {"true", file + ":8"}}
		require.Equal(t, []Condition{
			{Claim: Text{"Project", file + ":8"}, Values: values},
			{Claim: Text{"kubernetes.io.namespace", file + ":9"}, Values: values},
		}, issuer.Rules[0].When)
	}
	t.Setenv("TFSTATE_AUTH_OIDC",
		`[{name: other, issuer: "http://127.0.0.1:1", audience: a, rules: [{when: {a: b}, grants: metrics}]}]`)
	require.Equal(t, "other", mustLoad(t, issuerFile).Identities.Issuers[0].Name)
}

func TestAnIssuerKeepsAuthenticationOnInALegacyFile(t *testing.T) {
	const legacy = "etcd_client: {endpoints: ['127.0.0.1:1']}\n"
	require.True(t, mustLoad(t, legacy).AuthDisabled)
	require.False(t, mustLoad(t, legacy+issuerFile).AuthDisabled)
}

func TestMistakesInIdentitiesAreNamed(t *testing.T) {
	with := func(old, other string) string { return strings.Replace(issuerFile, old, other, 1) }
	const rules = "rules: [{when: {cn: a}, grants: metrics}]"
	for file, want := range map[string]string{
		with("audience", "audiences"):                           `yaml:5: unknown key "audiences" in an issuer | did you mean audience?`,
		with("audience: tfstate", "audience:"):                  "yaml:3: issuer ci needs an audience",
		with("audience: tfstate", "name: twice"):                "yaml:5: an issuer has name twice",
		with("name: ci", "name: a:b"):                           "yaml:3: name: write up to 63 letters",
		with("https:", "http:"):                                 "http:// is for loopback only",
		with("[010, true]", "''"):                               "yaml:8: claim Project is empty",
		with("[010, true]", "[]"):                               `yaml:8: claim "Project" has no value`,
		with("{namespace: *mine}", "&loop {a: *loop}"):          "nested at most 8 deep",
		with("kubernetes.io: {namespace: *mine}", "Project: x"): `yaml:9: claim "Project" is there twice`,
		with(`"write:*"`, "write: a"):                           "yaml:10: grants takes plain values only | put quotes",
		issuerFile + "      overtime: 8d":                       "yaml:11: overtime: it must be from 0s to 7d",
		issuerFile + "      jwks_url: http://ci.invalid/k":      "yaml:11: jwks_url: write an https:// address",
		issuerFile + issuerFile[len("auth:\n  oidc:\n"):]:       "yaml:11: two issuers are named ci",
		issuerFile + "  disabled: true":                         "authentication is turned off, yet",
		"auth: {oidc: {name: ci}}":                              "yaml:1: auth.oidc takes a list",

		"auth: {sso: {client_id: c, " + rules + "}}":                                               "yaml:1: auth.sso needs `issuer`",
		"auth: {sso: {issuer: 'http://id.invalid'}}":                                               "http:// is for loopback only",
		"auth: {sso: {issuer: 'https://id.invalid', " + rules + "}}":                               "auth.sso needs a client_id",
		"auth: {sso: {issuer: 'https://id.invalid', client_id: c}}":                                "auth.sso has no rules",
		"auth: {sso: {client_secret: planted}}":                                                    `unknown key "client_secret" in auth.sso`,
		"auth: {disabled: true, sso: {issuer: 'https://id.invalid', client_id: c, " + rules + "}}": "authentication is turned off, yet",

		"auth: {client_certificates: {ca_file: c}}":                                     "has no rules",
		"auth: {client_certificates: {" + rules + "}}":                                  "needs a ca_file",
		"tls: {disabled: on}\nauth: {client_certificates: {ca_file: c, " + rules + "}}": "TLS is turned off, yet",
	} {
		_, err := load(t, file)
		require.Error(t, err, want)
		require.Contains(t, err.Error()+" | "+problem.HintOf(err), want)
	}
}
