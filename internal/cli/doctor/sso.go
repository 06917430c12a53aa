package doctor

import (
	"log/slog"
	"time"

	"tfstate/internal/auth/federated"
	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// sso only warns of a provider that is down, since the member serves without it.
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
