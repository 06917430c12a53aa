package config

import (
	"errors"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"tfstate/internal/problem"
)

// The limits of auth.oidc and auth.client_certificates.
const (
	maxIssuers    = 32
	maxRules      = 256
	maxConditions = 32
	maxValues     = 64
	maxClaimDepth = 8

	defaultOvertime = 12 * time.Hour
)

// Identities are the ways in that someone else vouches for.
type Identities struct {
	Issuers      []Issuer
	Certificates struct {
		CAFile, RevokedFile string
		Rules               []Rule
	}
}

func (i Identities) any() bool { return len(i.Issuers) > 0 || i.Certificates.CAFile != "" }

// Issuer signs JWTs. Its keys come from JWKSFile, or JWKSURL, or else by discovery.
type Issuer struct {
	Where                     string
	Name, URL, Audience       string
	JWKSURL, JWKSFile, CAFile string
	// Overtime is how long after its expiry a JWT may finish what it has begun.
	Overtime time.Duration
	Rules    []Rule
}

// Rule gives its grants to whoever meets all its conditions.
type Rule struct {
	Where  string
	When   []Condition
	Grants []Text
}

// Condition is met if the claim matches one of the values.
type Condition struct {
	Claim  Text
	Values []Text
}

func parseIssuers(t tree) (issuers []Issuer, err error) {
	items, err := t.items("auth.oidc", maxIssuers)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		issuer, err := parseIssuer(item)
		if err != nil {
			return nil, err
		}
		if slices.ContainsFunc(issuers, func(other Issuer) bool { return other.Name == issuer.Name }) {
			return nil, item.invalid("two issuers are named %s", issuer.Name).Hint("give each a name of its own")
		}
		issuers = append(issuers, issuer)
	}
	return issuers, nil
}

func parseIssuer(t tree) (Issuer, error) {
	i := Issuer{Where: t.where(), Overtime: defaultOvertime}
	err := t.fields("an issuer", []field{
		plain("name", into(&i.Name, issuerName)),
		plain("issuer", into(&i.URL, verbatim[string])),
		plain("audience", into(&i.Audience, verbatim[string])),
		plain("jwks_url", into(&i.JWKSURL, keysURL)),
		plain("jwks_file", into(&i.JWKSFile, t.path)),
		plain("ca_file", into(&i.CAFile, t.path)),
		plain("overtime", into(&i.Overtime, duration(0, 7*day))),
		{"rules", intoTree(&i.Rules, parseRules)},
	})
	switch {
	case err != nil:
		return i, err
	case i.Name == "":
		return i, t.invalid("an issuer needs a name").Hint("it goes into the audit log; write one such as `name: gitlab`")
	case i.URL == "":
		return i, t.invalid("issuer %s needs `issuer`", i.Name).Hint("write the iss claim of its JWTs, such as `issuer: https://gitlab.example.com`")
	case i.Audience == "":
		return i, t.invalid("issuer %s needs an audience", i.Name).Hint("write one that no other service takes, such as `audience: tfstate`, and have jobs ask for it")
	case len(i.Rules) == 0:
		return i, t.invalid("issuer %s has no rules, so it would let nobody in", i.Name).Hint("%s", ruleHint)
	case i.JWKSFile != "" && i.JWKSURL+i.CAFile != "":
		return i, t.invalid("issuer %s has jwks_file, so it is never contacted", i.Name).Hint("remove jwks_url and ca_file, or else jwks_file")
	}
	if _, err := keysURL(i.URL); err != nil && i.JWKSFile+i.JWKSURL == "" {
		return i, t.invalid("the keys of issuer %s cannot be discovered: %w", i.Name, err).Hint("or give them with jwks_url or jwks_file")
	}
	return i, nil
}

func issuerName(text string) (string, error) {
	if !memberName.MatchString(text) {
		return "", errors.New("write up to 63 letters, digits and . _ -")
	}
	return text, nil
}

// keysURL refuses plain HTTP over a network, where whoever is on the way could hand us their own key.
func keysURL(text string) (string, error) {
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || u.User != nil ||
		u.Scheme != "https" && (u.Scheme != "http" || u.Hostname() != "localhost" && !net.ParseIP(u.Hostname()).IsLoopback()) {
		return "", errors.New("write an https:// address without credentials; http:// is for loopback only")
	}
	return text, nil
}

const ruleHint = "a rule looks like `- {when: {CLAIM: VALUE}, grants: [\"plan:prod/*\"]}`"

func parseRules(t tree) (rules []Rule, err error) {
	items, err := t.items("rules", maxRules)
	if err != nil {
		return nil, err
	}
	for _, item := range items {
		rule := Rule{Where: item.where()}
		err := item.fields("a rule", []field{
			{"when", func(t tree) error { return rule.addConditions(t, nil) }},
			{"grants", intoTree(&rule.Grants, func(t tree) ([]Text, error) { return t.texts("grants", maxValues) })},
		})
		switch {
		case err != nil:
			return nil, err
		case len(rule.When) == 0:
			return nil, item.invalid("a rule without a condition would admit everyone that its issuer knows").Hint("%s", ruleHint)
		case len(rule.Grants) == 0:
			return nil, item.invalid("a rule needs grants").Hint("%s", ruleHint)
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

// addConditions joins the keys of nested mappings with dots, which is how nested claims are named.
func (r *Rule) addConditions(t tree, parents []string) error {
	if t.Kind != yaml.MappingNode || len(parents) == maxClaimDepth || len(parents) > 0 && len(t.Content) == 0 {
		return t.invalid("`when` takes `CLAIM: VALUE` lines, nested at most %d deep", maxClaimDepth).Hint("%s", ruleHint)
	}
	for pair := range slices.Chunk(t.Content, 2) {
		key, value := t.at(pair[0]), t.at(pair[1])
		name, err := key.text("a claim's name")
		if err != nil {
			return err
		}
		path := append(slices.Clone(parents), name.Value)
		if value.Kind == yaml.MappingNode {
			if err := r.addConditions(value, path); err != nil {
				return err
			}
			continue
		}
		name.Value = strings.Join(path, ".")
		values, err := value.texts("claim "+problem.Printable(name.Value), maxValues)
		switch {
		case err != nil:
			return err
		case len(values) == 0:
			return key.invalid("claim %.80q has no value", name.Value)
		case slices.ContainsFunc(r.When, func(c Condition) bool { return c.Claim.Value == name.Value }):
			return key.invalid("claim %.80q is there twice", name.Value).Hint("to take any of several values, write them as a list")
		case len(r.When) == maxConditions:
			return key.invalid("a rule may have at most %d conditions", maxConditions)
		}
		r.When = append(r.When, Condition{name, values})
	}
	return nil
}

func (c *Config) checkIdentities() error {
	switch certs := c.Identities.Certificates; {
	case c.AuthDisabled && c.Identities.any():
		return problem.New(problem.Invalid, "authentication is turned off, yet auth.oidc or auth.client_certificates is set").Hint("remove one of the two")
	case certs.CAFile == "" && (len(certs.Rules) > 0 || certs.RevokedFile != ""):
		return problem.New(problem.Invalid, "auth.client_certificates needs a ca_file").Hint("name the PEM file of the authority that signs them")
	case certs.CAFile != "" && len(certs.Rules) == 0:
		return problem.New(problem.Invalid, "auth.client_certificates has no rules, so it would let nobody in").Hint("%s", ruleHint)
	case certs.CAFile != "" && c.TLS.Disabled:
		return problem.New(problem.Invalid, "TLS is turned off, yet auth.client_certificates is set").
			Hint("a certificate is seen only where tfstate itself serves TLS")
	}
	return nil
}
