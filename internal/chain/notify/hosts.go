package notify

import (
	"net/url"

	"tfstate/internal/host/allowlist"
	"tfstate/internal/problem"
)

// CheckAddress fails for an address that is not allowed. The error names only the host, since the rest may be a secret.
func CheckAddress(hosts allowlist.Hosts, address string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return problem.New(problem.Invalid, "a notification's url cannot be read")
	}
	if hosts.Allow(parsed) {
		return nil
	}
	return problem.New(problem.Forbidden, "notifications may not go to %.200q", parsed.Host).
		Hint("add it to notify.allowed_hosts in the configuration of every member")
}
