package daemon

import (
	"time"

	"tfstate/internal/chain/policy"
	"tfstate/internal/chain/policy/opa"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store/space"
)

var policyEvaluations = metric("tfstate_policy_evaluations_total", "Evaluations of a policy on a plan, by result.", "result")

func (d *daemon) policiesFeature() feature {
	return feature{
		routes:   v1.PolicyRoutes(),
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.Policies.Measure} },
		open: func(s *openStore) {
			s.Policies = policy.New(policy.Config{Store: s.kv, Audit: s.Audit, RaiseFormat: s.raiseFormat, Limits: opa.DefaultLimits, Now: time.Now})
		},
		collect: collectPolicies,
	}
}

func collectPolicies(s scrape) {
	if s.store == nil {
		return
	}
	counts := &s.store.Policies.Counts
	s.counter(policyEvaluations, float64(counts.Passed.Load()), "passed")
	s.counter(policyEvaluations, float64(counts.Denied.Load()), "denied")
	s.counter(policyEvaluations, float64(counts.Failed.Load()), "failed")
}
