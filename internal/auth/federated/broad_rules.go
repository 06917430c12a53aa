package federated

import (
	"slices"
	"strings"

	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// gitHubOwnerClaims are also those of Forgejo, whose actions follow GitHub's.
var gitHubOwnerClaims = []string{
	"repository_owner_id", "repository_id", "repository_owner", "repository", "workflow_ref", "enterprise_id", "enterprise", "sub",
}

// publicIssuers are those at which anyone can have an account, each with the claims that tell whose job it is.
var publicIssuers = map[string][]string{
	"https://token.actions.githubusercontent.com": gitHubOwnerClaims,
	"https://codeberg.org/api/actions":            gitHubOwnerClaims,
	"https://gitlab.com":                          {"namespace_id", "project_id", "namespace_path", "project_path", "sub"},
}

// personOwnerClaims tell at such an issuer whom a person belongs to.
var personOwnerClaims = []string{"groups", "groups_direct", "email"}

// commonClaims are those that tell no caller from another.
var commonClaims = []string{"iss", "aud", "exp", "nbf", "iat"}

// refuseBroadRule fails for a rule that anyone with an account at the issuer could meet.
// At a public issuer, moreOwnerClaims are accepted beside those of its jobs.
func refuseBroadRule(issuerURL string, written config.Rule, moreOwnerClaims ...string) error {
	excludesSomeone := func(when config.Condition) bool {
		return !slices.Contains(commonClaims, when.Claim.Value) && everyValue(when, hasFixedText)
	}
	if !slices.ContainsFunc(written.When, excludesSomeone) {
		return problem.New(problem.Invalid, "%s: this rule would admit everyone that its issuer knows", written.Where).
			Hint("add a condition that names a project, an owner or a namespace")
	}

	ownerClaims, isPublic := publicIssuers[strings.TrimSuffix(issuerURL, "/")]
	ownerClaims = slices.Concat(moreOwnerClaims, ownerClaims)
	fixesOwner := func(when config.Condition) bool {
		return slices.Contains(ownerClaims, when.Claim.Value) && everyValue(when, namesOwner)
	}
	if isPublic && !slices.ContainsFunc(written.When, fixesOwner) {
		return problem.New(problem.Invalid,
			"%s: anyone can have an account at %s, and this rule does not say whose jobs it admits", written.Where, issuerURL).
			Hint("add a condition on one of %s, with the owner spelt out", strings.Join(ownerClaims, ", "))
	}
	return nil
}

// everyValue reports whether all of a condition's values pass the test. A placeholder counts as a *.
func everyValue(when config.Condition, test func(pattern string) bool) bool {
	for _, value := range when.Values {
		if !test(placeholder().ReplaceAllString(value.Value, "*")) {
			return false
		}
	}
	return true
}

func hasFixedText(pattern string) bool { return strings.Trim(pattern, "*/:") != "" }

// namesOwner is true of acme and acme/*, but not of acme*, which acme-evil would match.
func namesOwner(pattern string) bool {
	fixed, _, hasStar := strings.Cut(pattern, "*")
	return !hasStar || strings.Contains(fixed, "/")
}
