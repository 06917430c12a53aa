package policy

import (
	"context"
	"sync/atomic"

	"tfstate/internal/api"
	"tfstate/internal/chain/policy/opa"
)

// Counts says how often this member has evaluated a policy on a plan, by the result.
type Counts struct {
	// Passed includes the policies that only warn. Failed is for those that could not be evaluated.
	Passed, Denied, Failed atomic.Int64
}

// count takes the results of opa.Evaluate.
func (c *Counts) count(ctx context.Context, reports []opa.Report, err error) {
	if err != nil && ctx.Err() == nil {
		c.Failed.Add(1)
	}
	for _, report := range reports {
		switch {
		case report.Failure != "":
			c.Failed.Add(1)
		case len(api.DenyingPolicies(report.Results)) > 0:
			c.Denied.Add(1)
		default:
			c.Passed.Add(1)
		}
	}
}
