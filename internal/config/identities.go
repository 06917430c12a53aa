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

// Identities are the settings for credentials that tfstate does not issue: JWTs, single sign-on and client certificates.
// This package checks their form. Package federated checks what the rules mean.
type Identities struct {
	Issuers []Issuer
	// SSO is nil if there is no provider.
	SSO          *SSO
	Certificates struct {
		CAFile, RevokedFile string
		Rules               []Rule
	}
}

func (i Identities) configured() bool {
	return len(i.Issuers) > 0 || i.SSO != nil || i.Certificates.CAFile != ""
}

// Issuer signs JWTs. Its keys come from JWKSFile, or JWKSURL, or else by discovery.
type Issuer struct {
	// Where is the file and line that it begins on.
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

func parseIssuers(list tree) ([]Issuer, error) {
	items, err := list.items("auth.oidc", maxIssuers)
	if err != nil {
		return nil, err
	}
	var issuers []Issuer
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

func parseIssuer(node tree) (Issuer, error) {
	issuer := Issuer{Where: node.where(), Overtime: defaultOvertime}
	err := node.setFields("an issuer", []field{
		textField("name", into(&issuer.Name, issuerName)),
		textField("issuer", into(&issuer.URL, verbatim[string])),
		textField("audience", into(&issuer.Audience, verbatim[string])),
		textField("jwks_url", into(&issuer.JWKSURL, keysURL)),
		textField("jwks_file", into(&issuer.JWKSFile, node.parsePath)),
		textField("ca_file", into(&issuer.CAFile, node.parsePath)),
		textField("overtime", into(&issuer.Overtime, duration(0, 7*day))),
		{key: "rules", set: into(&issuer.Rules, parseRules)},
	})
	if err != nil {
		return Issuer{}, err
	}
	if err := issuer.check(node); err != nil {
		return Issuer{}, err
	}
	return issuer, nil
}

func (i Issuer) check(node tree) error {
	switch {
	case i.Name == "":
		return node.invalid("an issuer needs a name").Hint("it goes into the audit log; write one such as `name: gitlab`")
	case i.URL == "":
		return node.invalid("issuer %s needs `issuer`", i.Name).
			Hint("write the iss claim of its JWTs, such as `issuer: https://gitlab.example.com`")
	case i.Audience == "":
		return node.invalid("issuer %s needs an audience", i.Name).
			Hint("write one that no other service takes, such as `audience: tfstate`, and have jobs ask for it")
	case len(i.Rules) == 0:
		return node.invalid("issuer %s has no rules, so it would let nobody in", i.Name).Hint(ruleHint)
	case i.JWKSFile != "" && (i.JWKSURL != "" || i.CAFile != ""):
		return node.invalid("issuer %s has jwks_file, so it is never contacted", i.Name).
			Hint("remove jwks_url and ca_file, or else jwks_file")
	}
	usesDiscovery := i.JWKSFile == "" && i.JWKSURL == ""
	if !usesDiscovery {
		return nil
	}
	if _, err := keysURL(i.URL); err != nil {
		return node.invalid("the keys of issuer %s cannot be discovered: %w", i.Name, err).
			Hint("or give them with jwks_url or jwks_file")
	}
	return nil
}

func issuerName(text string) (string, error) {
	if !namePattern().MatchString(text) {
		return "", errors.New("write up to 63 letters, digits and . _ -")
	}
	return text, nil
}

// keysURL refuses plain HTTP over a network, where anyone on the way could send a key of their own.
func keysURL(text string) (string, error) {
	address, err := url.Parse(text)
	if err != nil || address.Hostname() == "" || address.User != nil || !isTamperProof(address) {
		return "", errors.New("write an https:// address without credentials; http:// is for loopback only")
	}
	return text, nil
}

func isTamperProof(address *url.URL) bool {
	if address.Scheme == "http" {
		return address.Hostname() == "localhost" || net.ParseIP(address.Hostname()).IsLoopback()
	}
	return address.Scheme == "https"
}

const ruleHint = "a rule looks like `- {when: {CLAIM: VALUE}, grants: [\"plan:prod/*\"]}`"

func parseRules(list tree) ([]Rule, error) {
	items, err := list.items("rules", maxRules)
	if err != nil {
		return nil, err
	}
	var rules []Rule
	for _, item := range items {
		rule, err := parseRule(item)
		if err != nil {
			return nil, err
		}
		rules = append(rules, rule)
	}
	return rules, nil
}

func parseRule(node tree) (Rule, error) {
	rule := Rule{Where: node.where()}
	err := node.setFields("a rule", []field{
		{key: "when", set: func(when tree) error { return rule.addConditions(when, nil) }},
		{key: "grants", set: into(&rule.Grants, parseGrants)},
	})
	switch {
	case err != nil:
		return Rule{}, err
	case len(rule.When) == 0:
		return Rule{}, node.invalid("a rule without a condition would admit everyone that its issuer knows").Hint(ruleHint)
	case len(rule.Grants) == 0:
		return Rule{}, node.invalid("a rule needs grants").Hint(ruleHint)
	}
	return rule, nil
}

func parseGrants(node tree) ([]Text, error) { return node.texts("grants", maxValues) }

// addConditions joins the keys of nested mappings with dots, which is how nested claims are named.
func (r *Rule) addConditions(node tree, parents []string) error {
	isNestedAndEmpty := len(parents) > 0 && len(node.Content) == 0
	if node.Kind != yaml.MappingNode || len(parents) == maxClaimDepth || isNestedAndEmpty {
		return node.invalid("`when` takes `CLAIM: VALUE` lines, nested at most %d deep", maxClaimDepth).Hint(ruleHint)
	}
	for pair := range slices.Chunk(node.Content, 2) {
		key, value := node.child(pair[0]), node.child(pair[1])
		name, err := key.text("a claim's name")
		if err != nil {
			return err
		}
		path := append(slices.Clone(parents), name.Value)
		if value.Kind == yaml.MappingNode {
			err = r.addConditions(value, path)
		} else {
			err = r.addCondition(strings.Join(path, "."), key, value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *Rule) addCondition(claim string, key, value tree) error {
	values, err := value.texts("claim "+problem.Printable(claim), maxValues)
	switch {
	case err != nil:
		return err
	case len(values) == 0:
		return key.invalid("claim %.80q has no value", claim)
	case slices.ContainsFunc(r.When, func(other Condition) bool { return other.Claim.Value == claim }):
		return key.invalid("claim %.80q is there twice", claim).Hint("to take any of several values, write them as a list")
	case len(r.When) == maxConditions:
		return key.invalid("a rule may have at most %d conditions", maxConditions)
	}
	r.When = append(r.When, Condition{Claim: Text{Value: claim, Where: key.where()}, Values: values})
	return nil
}

func (c *Config) checkIdentities() error {
	certs := c.Identities.Certificates
	switch {
	case c.AuthDisabled && c.Identities.configured():
		return problem.New(problem.Invalid, "authentication is turned off, yet auth.oidc, auth.sso or auth.client_certificates is set").
			Hint("remove one of the two")
	case certs.CAFile == "" && (len(certs.Rules) > 0 || certs.RevokedFile != ""):
		return problem.New(problem.Invalid, "auth.client_certificates needs a ca_file").
			Hint("name the PEM file of the authority that signs them")
	case certs.CAFile != "" && len(certs.Rules) == 0:
		return problem.New(problem.Invalid, "auth.client_certificates has no rules, so it would let nobody in").Hint(ruleHint)
	case certs.CAFile != "" && c.TLS.Disabled:
		return problem.New(problem.Invalid, "TLS is turned off, yet auth.client_certificates is set").
			Hint("a certificate is seen only where tfstate itself serves TLS")
	}
	return nil
}
