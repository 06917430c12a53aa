package federated

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/federated/federatedtest"
	"tfstate/internal/problem"
)

// withRules is a configuration whose first rule is on line 7. Loading it contacts nobody.
func withRules(issuerURL string, rules ...string) string {
	const format = `auth:
  oidc:
    - name: ci
      issuer: %s
      audience: tfstate
      rules:
        - %s
`
	return fmt.Sprintf(format, issuerURL, strings.Join(rules, "\n        - "))
}

func rulesOf(t *testing.T, rules ...string) []rule {
	t.Helper()
	return newConfigDir(t).trust(withRules("https://ci.invalid", rules...)).current.Load().issuers[0].rules
}

func admitJSON(t *testing.T, rules []rule, payload string) (auth.Caller, error) {
	t.Helper()
	claims, err := parseClaims([]byte(payload))
	require.NoError(t, err)
	return admit(rules, "job", auth.Proof{Claims: claims})
}

func TestRulesGiveGrants(t *testing.T) {
	t.Parallel()
	rules := rulesOf(t,
		`{when: {project_path: "infra/${project}", ref: [main, "release/*"], protected: true}, grants: ["write:prod/${project}/*"]}`,
		`{when: {project_path: "infra/${project}"}, grants: "plan:prod/${project}/*"}`,
		`{when: {kubernetes.io: {serviceaccount: {name: tofu}}}, grants: ["write:k8s/${kubernetes.io.namespace}/*", metrics]}`,
		`{when: {owner_id: 12345678901234567890}, grants: ["read:by-id/${owner_id}"]}`,
		`{when: {groups: "${env}-${team}-ops"}, grants: ["write:${env}/team-${team}/*"]}`,
		`{when: {role: reader}, grants: ["read:teams/${teams}/*"]}`,
	)
	for payload, want := range map[string]string{
		`{"project_path":"infra/net","ref":"main","protected":true}`:                     "write:prod/net/* plan:prod/net/*",
		`{"project_path":"infra/net","ref":"release/1/2","protected":"true"}`:            "write:prod/net/* plan:prod/net/*",
		`{"project_path":"infra/net","ref":"main","protected":false}`:                    "plan:prod/net/*",
		`{"project_path":"infra/net","ref":"main\n","protected":true}`:                   "plan:prod/net/*",
		`{"project_path":"infra/net","ref":"*","protected":true}`:                        "plan:prod/net/*",
		`{"project_path":"infra/net/sub","ref":"main","protected":true}`:                 "",
		`{"project_path":"Infra/net"}`:                                                   "",
		`{"project_path":"other/infra/net"}`:                                             "",
		`{"project_path":"infra/*"}`:                                                     "",
		`{"project_path":"infra/.."}`:                                                    "",
		`{"project_path":null}`:                                                          "",
		`{"kubernetes.io":{"namespace":"a","serviceaccount":{"name":"tofu"}}}`:           "write:k8s/a/* metrics",
		`{"kubernetes.io":{"serviceaccount":{"name":"tofu"}}}`:                           "metrics",
		`{"kubernetes.io":{"serviceaccount":{"name":"x"},"serviceaccount.name":"tofu"}}`: "",
		`{"owner_id":12345678901234567890}`:                                              "read:by-id/12345678901234567890",
		`{"owner_id":12345678901234567891}`:                                              "",
		`{"groups":["dev-a-ops","staff",{"x":1},"prod-b-ops"]}`:                          "write:dev/team-a/* write:prod/team-b/*",
		`{"groups":["secrets-a-ops","chains-a-ops"]}`:                                    "",
		`{"role":"reader","teams":["a","a/b","",7]}`:                                     "read:teams/a/* read:teams/7/*",
		`{"role":"reader","teams":[` + strings.Repeat("1,", auth.MaxGrants) + `1]}`:      "",
	} {
		caller, err := admitJSON(t, rules, payload)
		require.Equal(t, want, strings.Join(grantsOf(caller), " "), payload)
		require.Equal(t, want == "", problem.KindOf(err) == problem.Forbidden, payload)
	}
}

func TestARefusalNamesTheClaimButNotWhatIsExpected(t *testing.T) {
	t.Parallel()
	rules := rulesOf(t, `{when: {ref: hidden}, grants: "read:*"}`, `{when: {env: hidden}, grants: "read:*"}`)
	_, err := admitJSON(t, rules, `{"ref":"a\nb"}`)
	require.EqualError(t, err, `no rule gives job a grant (rule 1: ref is "a\nb"; rule 2: there is no claim env)`)
}

// Whatever two callers' claims hold, neither gets a name that the other has, a secret, a chain, or everything.
func TestValuesStayInTheirPlace(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	bits := []string{"a", "a", "b", "-", "/", "*", ".", "..", "secrets", "chains", " ", "\n", "\x00", "\xff", "${x}", ":", "%2F", "é", "x"}
	value := func() (text string) {
		for range random.IntN(4) {
			text += bits[random.IntN(len(bits))]
		}
		return text
	}
	for _, grant := range []string{
		"admin:${x}", "admin:${x}/*", "write:/${x}/*", "write:prod/${x}/*",
		"write:prod/x${x}-/*/a", "write:${x}s/*", "write:${x}/${x}/*",
	} {
		rules := rulesOf(t, fmt.Sprintf(`{when: {k: v}, grants: %q}`, grant))
		owners := map[string]auth.Caller{}
		admitted := 0
		values := []string{"secret", "chain", "secrets", "chains", "*", "a", "a/b"}
		for range 400 {
			values = append(values, value())
		}
		for _, x := range values {
			caller, err := admit(rules, "job", auth.Proof{Claims: Claims{"k": {"v"}, "x": {x}}})
			if err != nil {
				continue
			}
			owners[x] = caller
			admitted++
			require.Error(t, caller.RequireAdmin(), "%s with %q", grant, x)
			for _, reserved := range []string{"secrets/a", "secrets/secrets/a", "chains/a/b", "chains/chains/a"} {
				require.False(t, caller.Can(acl.Outputs, reserved), "%s with %q", grant, x)
			}
		}
		require.Greater(t, admitted, 50, grant)
		for x, owner := range owners {
			name := strings.ReplaceAll(owner.Grants[0].Pattern, "*", "b")
			for y, other := range owners {
				require.Equal(t, x == y, other.Can(acl.Write, name), "%s: %q and %q", grant, x, y)
			}
		}
	}
}

func TestUnsoundRulesAreRefused(t *testing.T) {
	t.Parallel()
	for rule, want := range map[string]string{
		`{grants: "read:*"}`:                                        "would admit everyone",
		`{when: {}, grants: "read:*"}`:                              "would admit everyone",
		`{when: {sub: "*"}, grants: "read:*"}`:                      "would admit everyone",
		`{when: {p: [a, "*/*"], aud: tfstate}, grants: "read:*"}`:   "would admit everyone",
		`{when: {p: "${a}/${b}"}, grants: "read:${a}"}`:             "would admit everyone",
		`{when: {p: a}}`:                                            "needs grants",
		`{when: {p: a}, grants: "wrote:a"}`:                         "unknown right",
		`{when: {p: a}, grants: "${p}:a"}`:                          "must spell out its right",
		`{when: {p: a}, grants: "read:${p}*"}`:                      "would cover the names of another",
		`{when: {p: a}, grants: "read:${p}-*"}`:                     "would cover the names of another",
		`{when: {p: a}, grants: "read:*/${p}/a"}`:                   "would cover the names of another",
		`{when: {p: a}, grants: "read:${p}-${q}/*"}`:                "would cover the names of another",
		`{when: {p: a}, grants: "read:{p}/*"}`:                      "write a placeholder as ${NAME}",
		`{when: {p: a}, grants: "read:${project_path}/*"}`:          "take it apart under `when`",
		`{when: {p: ["a/${x}", "b/${y}"]}, grants: "read:${x}"}`:    "differ in their placeholders",
		`{when: {p: "a/${x}", q: "b/${x}"}, grants: "read:${x}/*"}`: "twice",
	} {
		_, err := newConfigDir(t).load(withRules("https://ci.invalid", rule))
		requireProblem(t, err, problem.Invalid, want)
		require.ErrorContains(t, err, "c.yaml:7: ")
	}
}

func TestAPublicIssuerNeedsAnOwner(t *testing.T) {
	t.Parallel()
	for when, sound := range map[string]bool{
		`ref: refs/heads/main`:              false,
		`repository: "*/infra"`:             false,
		`repository: "acme*"`:               false,
		`sub: "repo:*:ref:refs/heads/main"`: false,
		`repository: ["acme/*", "*/x"]`:     false,
		`repository: "acme/${repo}"`:        true,
		`repository_owner_id: 7`:            true,
		`sub: "repo:acme/*"`:                true,
	} {
		_, err := newConfigDir(t).load(withRules("https://token.actions.githubusercontent.com", `{when: {`+when+`}, grants: "read:*"}`))
		if sound {
			require.NoError(t, err, when)
		} else {
			requireProblem(t, err, problem.Invalid, "does not say whose jobs")
		}
	}
}

// documentedAuthSettings returns the YAML blocks in the manual that begin with auth:, by page.
func documentedAuthSettings(t *testing.T) map[string][]string {
	t.Helper()
	authBlock := regexp.MustCompile("(?s)```yaml[^\n]*\n(auth:.*?)```")
	docs := os.DirFS("../../../docs")
	blocks := map[string][]string{}
	require.NoError(t, fs.WalkDir(docs, ".", func(page string, _ fs.DirEntry, err error) error {
		require.NoError(t, err)
		if filepath.Ext(page) != ".md" {
			return nil
		}
		text, err := fs.ReadFile(docs, page)
		require.NoError(t, err)
		for _, found := range authBlock.FindAllStringSubmatch(string(text), -1) {
			blocks[page] = append(blocks[page], found[1])
		}
		return nil
	}))
	return blocks
}

func TestTheDocumentedSettingsLoad(t *testing.T) {
	t.Parallel()
	dir := newConfigDir(t).write("sso.secret", []byte("secret")).
		write("k8s-keys.json", federatedtest.NewIssuer(t).Keys()).
		write("clients-ca.pem", federatedtest.NewAuthority(t, "ca").PEM).
		write("revoked.txt", nil)
	var withIssuers, withAuthority int
	for page, blocks := range documentedAuthSettings(t) {
		for _, block := range blocks {
			trust, err := dir.load(block)
			require.NoError(t, err, "%s:\n%s", page, block)
			if trust.HasIssuers() {
				withIssuers++
			}
			if trust.current.Load().authority != nil {
				withAuthority++
			}
		}
	}
	require.GreaterOrEqual(t, withIssuers, 4, "examples of auth.oidc in the manual")
	require.GreaterOrEqual(t, withAuthority, 1, "examples of auth.client_certificates in the manual")
}

func TestTheGuidesRulesForGitLabDoNotLetAMergeRequestWrite(t *testing.T) {
	t.Parallel()
	rules := newConfigDir(t).trust(documentedAuthSettings(t)["guide/ci.md"][0]).current.Load().issuers[0].rules
	const claims = `{"project_path": "infra/net", "ref": "main", "ref_type": "branch", "ref_protected": "true", "pipeline_source": %q}`
	for source, mayWrite := range map[string]bool{"push": true, "merge_request_event": false} {
		caller, err := admitJSON(t, rules, fmt.Sprintf(claims, source))
		require.NoError(t, err)
		require.Equal(t, mayWrite, caller.Can(acl.Write, "prod/net/a"), source)
	}
}
