package config

import "cmp"

// SSO is the OpenID Connect provider through which people log in. Its Audience is the client's ID.
type SSO struct {
	Issuer
	// SecretFile is empty for a public client.
	SecretFile string
	// TokenURL and Scopes are empty if discovery is to decide.
	TokenURL string
	Scopes   []Text
	// NameClaim is the claim that names a person in locks and the audit log.
	NameClaim string
}

func parseSSO(node tree) (*SSO, error) {
	sso := &SSO{Issuer: Issuer{Where: node.where(), Name: "sso"}}
	parseScopes := func(list tree) ([]Text, error) { return list.texts("scopes", maxValues) }
	err := node.setFields("auth.sso", []field{
		textField("issuer", into(&sso.URL, keysURL)),
		textField("client_id", into(&sso.Audience, verbatim[string])),
		textField("client_secret_file", into(&sso.SecretFile, node.parsePath)),
		{key: "scopes", set: into(&sso.Scopes, parseScopes)},
		textField("name_claim", into(&sso.NameClaim, verbatim[string])),
		textField("token_url", into(&sso.TokenURL, keysURL)),
		textField("jwks_url", into(&sso.JWKSURL, keysURL)),
		textField("ca_file", into(&sso.CAFile, node.parsePath)),
		{key: "rules", set: into(&sso.Rules, parseRules)},
	})
	switch {
	case err != nil:
		return nil, err
	case sso.URL == "":
		return nil, node.invalid("auth.sso needs `issuer`").Hint("write the provider's address, such as `issuer: https://git.example.com`")
	case sso.Audience == "":
		return nil, node.invalid("auth.sso needs a client_id").Hint("register tfstate at the provider, which then shows the ID")
	case len(sso.Rules) == 0:
		return nil, node.invalid("auth.sso has no rules, so it would let nobody in").Hint(ruleHint)
	}
	sso.NameClaim = cmp.Or(sso.NameClaim, "preferred_username")
	return sso, nil
}
