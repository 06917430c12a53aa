package doctor

import (
	"log/slog"
	"time"

	"tfstate/internal/auth/federated"
	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// examineIdentities only warns of a provider that is down, since the member serves without it.
func (c *checker) examineIdentities() {
	if c.cfg.Identities.SSO != nil {
		c.run("sso", c.sso)
	}
	if len(c.cfg.Identities.Issuers) > 0 {
		c.run("issuers", c.issuers)
	}
}

func (c *checker) sso() string {
	trust, err := federated.New(config.Identities{SSO: c.cfg.Identities.SSO}, slog.New(slog.DiscardHandler), time.Now)
	if err != nil {
		c.addError(err, "correct auth.sso")
		return ""
	}
	if err := trust.CheckSSO(c.ctx); err != nil {
		c.add(Warn, err.Error(), problem.HintOf(err))
	}
	return "the provider answers, and has keys"
}

func (c *checker) issuers() string {
	trust, err := federated.New(config.Identities{Issuers: c.cfg.Identities.Issuers}, slog.New(slog.DiscardHandler), time.Now)
	if err != nil {
		c.addError(err, "correct auth.oidc")
		return ""
	}
	for _, err := range trust.CheckIssuers(c.ctx) {
		c.add(Warn, err.Error(), problem.HintOf(err))
	}
	return "every issuer has given its keys"
}
