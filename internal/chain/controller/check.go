package controller

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain/policy"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// maxMessagesPerPolicy limits what is kept of one policy's messages about one plan. Denials are kept first.
	maxMessagesPerPolicy = 20
	// maxMessagesSize limits all messages about one plan, so that its record stays within one etcd request.
	maxMessagesSize = 64 << 10
	maxDigest       = 128
)

// Check takes the plan of one module of the caller's run through the check, and says whether it may be applied.
// Only a verdict of passed lets the run's token write the module's state. Body is as in policy.Plan.
//
// A module gets one verdict in a run, and a repeat of the request gets the same.
// The one exception is a plan in a local run, which passes once the user has confirmed it.
func (s *Service) Check(ctx context.Context, caller auth.Caller, params api.CheckParams, body io.Reader) (api.Verdict, error) {
	if err := api.CheckName("a module", params.Module); err != nil {
		return api.Verdict{}, err
	}
	if len(params.Digest) > maxDigest || len(params.Commit) > maxDigest || len(params.State) > api.MaxStateName {
		return api.Verdict{}, problem.New(problem.Invalid, "a digest and a commit may each have %d bytes, and a state's name %d", maxDigest, api.MaxStateName)
	}
	findings, err := s.evaluatePolicies(ctx, caller, params, body)
	if errors.Is(err, policy.ErrNeedsPlan) {
		return api.Verdict{Result: api.VerdictNeedsPlan}, nil
	}
	if err != nil {
		return api.Verdict{}, err
	}
	check, err := store.Update(s.Store, "the run", func() (checkRecord, error) { return s.tryCheck(ctx, caller, params, findings.Masked) })
	if err != nil {
		return api.Verdict{}, err
	}
	// A worker puts the messages in the run's log. A user has the plan, and sees them on their own terminal.
	if caller.Run.Holder == auth.HeldByUser && findings.Full != nil {
		return api.Verdict{Result: check.Verdict, Policies: findings.Full}, nil
	}
	return api.Verdict{Result: check.Verdict, Policies: check.policies()}, nil
}

// evaluatePolicies finds nothing for a module that has a verdict already.
func (s *Service) evaluatePolicies(ctx context.Context, caller auth.Caller, params api.CheckParams, body io.Reader) (policy.Findings, error) {
	live, err := s.loadLiveRun(ctx, caller)
	if err != nil {
		return policy.Findings{}, err
	}
	earlier, err := store.Get[checkRecord](ctx, s.Store, live.checkKey(params.Module))
	if err != nil {
		return policy.Findings{}, err
	}
	if earlier.Exists() || params.RefreshOnly {
		return policy.Findings{}, nil
	}
	plan := policy.Plan{InstanceID: live.id(), Module: params.Module, OtherState: params.State, Commit: params.Commit, Body: body}
	return s.Policies.Evaluate(ctx, caller, plan)
}

// tryCheck is one try of store.Update.
func (s *Service) tryCheck(ctx context.Context, caller auth.Caller, params api.CheckParams, results []api.PolicyResult) (checkRecord, error) {
	live, err := s.loadLiveRun(ctx, caller)
	if err != nil {
		return checkRecord{}, err
	}
	old, err := store.Get[checkRecord](ctx, s.Store, live.checkKey(params.Module))
	if err != nil {
		return checkRecord{}, err
	}
	check := checkRecord{
		Module: params.Module, Digest: params.Digest, Provisional: params.Provisional, Changes: int(params.Changes), Policies: keepable(results),
	}
	if old.Exists() {
		check = old.Value
	}
	awaitsUser := live.run.Value.Local && check.Verdict == api.VerdictAwaiting && params.Confirmed
	switch {
	case check.Digest != params.Digest:
		return checkRecord{}, problem.New(problem.Conflict, "this run has had another plan for module %s checked already", params.Module)
	case old.Exists() && !awaitsUser:
		return check, nil
	}
	known, err := s.factsAbout(ctx, live, params)
	if err != nil {
		return checkRecord{}, err
	}
	known.denying = api.DenyingPolicies(check.policies())
	known.Destructive = known.Destructive || params.Unread
	check.Verdict = verdictOn(known)
	if params.Unread && check.Verdict != api.VerdictPassed {
		return checkRecord{Verdict: api.VerdictNeedsPlan}, nil
	}
	return check, s.commitCheck(ctx, caller, live, old.Rev, check, cmp.Or(params.State, string(live.id().State(params.Module))))
}

func (s *Service) factsAbout(ctx context.Context, live liveRun, params api.CheckParams) (planFacts, error) {
	run, rec := live.run.Value, live.instance.Value
	known := planFacts{CheckParams: params, kind: run.Kind, local: run.Local, overridden: run.Override != "", policy: rec.Spec.Policy}
	inSpec := func(module specModule) bool { return module.Name == params.Module }
	known.leftFile = rec.Following != nil && !slices.ContainsFunc(rec.Spec.Modules, inSpec)
	switch {
	case run.Remote != nil:
		return s.withRemoteFacts(ctx, run, known)
	case run.standsApart():
		return known, nil
	case rec.Active.CancelledBy != "":
		return known, problem.New(problem.Conflict, "the run was cancelled by %s", rec.Active.CancelledBy)
	case run.Kind == api.RunDestroy:
		known.overridden = rec.Deleting.Override != ""
		return known, nil
	}
	// A later spec can add to the safeguards of a run that has begun, and can take none away.
	if own := rec.Active.Replaced; own != nil {
		known.policy.ManualApproval = known.policy.ManualApproval || own.ManualApproval
		known.policy.DestructiveApproval = known.policy.DestructiveApproval || own.DestructiveApproval
		known.leftFile = known.leftFile || rec.Following != nil && !slices.Contains(own.Modules, params.Module)
	}
	if !run.Approved || !rec.Plan.approved() {
		return known, nil
	}
	return s.withApproval(ctx, live.id(), rec.Plan, known)
}

// withRemoteFacts has every plan of a remote run wait. Even with -auto-approve, it is a second run that applies it.
func (s *Service) withRemoteFacts(ctx context.Context, run runRecord, known planFacts) (planFacts, error) {
	known.policy.ManualApproval = true
	if run.Remote.CancelledBy != "" {
		return known, problem.New(problem.Conflict, "the run was cancelled by %s", run.Remote.CancelledBy)
	}
	stored, err := s.loadRemoteOf(ctx, run)
	if err != nil || !stored.Value.Plan.approved() {
		return known, err
	}
	return s.withApproval(ctx, run.ID.toAPI(), stored.Value.Plan, known)
}

// withApproval adds what a person has approved, and how they saw the module's plan.
func (s *Service) withApproval(ctx context.Context, id api.InstanceID, plan *storedPlan, known planFacts) (planFacts, error) {
	known.approval = plan
	planRun, err := s.loadRun(ctx, id, plan.Number)
	if err != nil {
		return known, err
	}
	checks, err := s.checksOf(ctx, id, plan.Number)
	known.shownUnknown = len(checks) == 0
	// A module can have a check and yet not be on the plan's page, if its run could not store its changes.
	for _, module := range planRun.Value.Modules {
		if module.Name == known.Module {
			known.shown, _ = checkOf(module, checks)
		}
	}
	return known, err
}

// commitCheck stores a verdict on the plan for a state, and moves the run on. The run's grants still limit what it writes.
func (s *Service) commitCheck(ctx context.Context, caller auth.Caller, live liveRun, oldRev int64, check checkRecord, state string) error {
	id, run := live.id(), live.run.Value
	run.Stage = stageAfter(run.Stage, check.Verdict)
	run.Modules = withModuleAt(run.Modules, check)
	if len(run.Modules) > maxRunModules {
		return problem.New(problem.TooLarge, "a run may have at most %d modules", maxRunModules)
	}
	change := live.startChange(s.Store)
	change.IfUnchanged(live.checkKey(check.Module), oldRev)
	change.Put(live.checkKey(check.Module), check)
	change.Put(runKey(id, run.Number), run)
	change.IfUnchanged(submittedPrefix+id.Key(), live.instance.Rev)
	switch {
	case check.Verdict != api.VerdictPassed:
	case run.Local:
		s.noteApplyByHand(change, live)
	default:
		if err := auth.LetRunWrite(ctx, s.Store, change, run.TokenHash, state); err != nil {
			return err
		}
	}
	denying := api.DenyingPolicies(check.policies())
	if len(denying) == 0 {
		return store.Committed(change.Commit(ctx))
	}
	detail := fmt.Sprintf("module %s in run %s, by policy %s", check.Module, run.Name, strings.Join(denying, ", "))
	if check.Verdict != api.VerdictDenied {
		detail += "; overridden"
	}
	return store.Committed(s.Audit.Commit(ctx, change, caller.Actor, audit.Event{Action: "chain.deny", Target: string(id.Name()), Detail: detail}))
}

// withModuleAt returns the modules with one at the step that its verdict leads to.
// So the run shows what it may have applied, even if its worker dies before the log has said so.
func withModuleAt(modules []moduleResult, check checkRecord) []moduleResult {
	module := moduleResult{Name: check.Module, Status: api.ModuleRunning, Step: stageAfter("", check.Verdict)}
	modules = slices.Clone(modules)
	i := slices.IndexFunc(modules, func(m moduleResult) bool { return m.Name == check.Module })
	if i < 0 {
		return append(modules, module)
	}
	modules[i] = module
	return modules
}

// keepable returns the results that are stored. Each policy keeps at least its most severe one.
func keepable(results []api.PolicyResult) []policyResult {
	results = slices.Clone(results)
	// The levels happen to sort so that deny comes before pass and warn.
	slices.SortStableFunc(results, func(a, b api.PolicyResult) int {
		return cmp.Or(cmp.Compare(a.Policy, b.Policy), cmp.Compare(a.Level, b.Level))
	})
	var kept []policyResult
	room := maxMessagesSize
	for len(results) > 0 {
		count := 1
		for count < len(results) && results[count].Policy == results[0].Policy {
			count++
		}
		for i, result := range results[:count] {
			room -= len(result.Rule) + len(result.Message)
			if i > 0 && (i == maxMessagesPerPolicy || room < 0) {
				more := fmt.Sprintf("and %d more messages", count-i)
				kept = append(kept, policyResult{Module: result.Module, Policy: result.Policy, Level: result.Level, Message: more})
				break
			}
			result.Rule = truncate(result.Rule, maxModuleMessage)
			kept = append(kept, policyResult(result))
		}
		results = results[count:]
	}
	return kept
}

// checksOf returns the checks of a run, by the name of the module.
func (s *Service) checksOf(ctx context.Context, id api.InstanceID, number uint64) ([]checkRecord, error) {
	var checks []checkRecord
	err := store.Each(ctx, s.Store, store.Range{Prefix: checkPrefix(id, number)}, func(_ string, stored store.Record[checkRecord]) bool {
		checks = append(checks, stored.Value)
		return true
	})
	return checks, err
}

func anyHasVerdict(checks []checkRecord, verdict string) bool {
	return slices.ContainsFunc(checks, func(check checkRecord) bool { return check.Verdict == verdict })
}

func policiesOf(checks []checkRecord) []api.PolicyResult {
	results := []api.PolicyResult{}
	for _, check := range checks {
		results = append(results, check.policies()...)
	}
	return results
}

// describeDenials words why the plans were denied, or returns "" if none was.
func describeDenials(checks []checkRecord) string {
	var reasons []string
	for _, check := range checks {
		for _, result := range check.Policies {
			if check.Verdict == api.VerdictDenied && result.Level == api.PolicyDeny {
				reasons = append(reasons, fmt.Sprintf("policy %s denies module %s: %s", result.Policy, check.Module, result.Message))
			}
		}
	}
	return strings.Join(reasons, "; ")
}
