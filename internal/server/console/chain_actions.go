package console

import (
	"fmt"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

func chainAction[Params any](op api.Operation[Params, api.Done], done string, ask func(*request) (question, error)) action {
	return action{
		operation: operationOf(op, func(reply api.Done) bool { return reply.Changed }),
		ask:       ask,
		done:      done,
		back:      func(r *request) string { return chainLink(r.instance()) },
	}
}

func chainActions() []action {
	// These two leave no note. The plan's page says what has become of it, and keeps that current.
	approve := action{
		operation: operation{spec: api.ApproveChain.Spec, call: approvePlan},
		optional:  []string{"and_following", "override"},
		ask:       askToApprove,
		back:      linkToPlan,
	}
	reject := chainAction(api.RejectChain, "", askToReject)
	reject.back = linkToPlan
	cancel := question{
		Title: "Cancel the run?", Button: "Cancel the run", Tone: "bad",
		Explanation: "An apply that has begun is interrupted once, and saves its state. What it has made so far stays.",
	}
	return []action{
		approve,
		reject,
		chainAction(api.CancelChain, "The run is being cancelled.", askAboutChain(cancel)),
		chainAction(api.CancelRemoteRun, "The run is being cancelled.", func(r *request) (question, error) {
			page, err := readRunPage(r)
			if err != nil {
				return question{}, err
			}
			return beginChainQuestion(r, cancel, page.rightToCancel())
		}),
		chainAction(api.RetryChain, "A run is due.", askAboutChain(question{
			Title: "Run this chain again?", Button: "Run again",
			Explanation: "It is planned afresh, and applied unless it asks for approval. A plan that is waiting or approved is thrown away. " +
				"If the chain is being deleted, its destroy is tried again.",
		})),
		chainAction(api.ResumeChain, "The chain is resumed.", askAboutChain(question{
			Title: "Resume this chain?", Button: "Resume",
			Explanation: "Whatever has become due during the pause then runs: an apply, or the destroy of a deleted chain. After a restore, plan it first.",
		})),
		chainAction(api.PauseChain, "The chain is paused. A run that has begun goes on.", nil),
	}
}

func linkToPlan(r *request) string {
	return instanceLinks{r.instance()}.Link("/ui/chain/plan", "run", r.query.Get("run"))
}

func approvePlan(r *request, names []string) (changed bool, err error) {
	params, err := fromQuery[api.ApproveParams](r, names...)
	if err != nil {
		return false, err
	}
	done, err := r.client().Approve(r.Context(), params, r.query.Get("run"))
	return done.Changed, err
}

// beginChainQuestion names the chain in the question, if the visitor has the right to answer it.
func beginChainQuestion(r *request, q question, right acl.Right) (question, error) {
	about := instanceLinks{r.instance()}
	q.Section = about.section()
	if about.IsWorkspace() {
		q.addFact("Workspace", about.String())
	} else {
		q.addFact("Chain", about.String())
	}
	return q, r.requireOnChain(right)
}

func askAboutChain(wording question) func(*request) (question, error) {
	return func(r *request) (question, error) {
		q, err := beginChainQuestion(r, wording, acl.Write)
		if err != nil {
			return q, err
		}
		status, err := call(r, api.GetChain, r.instance())
		if err != nil {
			return q, err
		}
		if status.ETag != r.query.Get("etag") {
			return q, problem.New(problem.Conflict, "nothing was done, since the chain has changed after you looked; now %s", status.Message).
				Hint("open the chain again")
		}
		q.addFact("Now", status.Message)
		return q, nil
	}
}

// askAboutPlan fails unless the plan in the page's address can still be decided on.
func askAboutPlan(r *request, wording question) (question, api.Plan, error) {
	q, err := beginChainQuestion(r, wording, acl.Approve)
	if err != nil {
		return q, api.Plan{}, err
	}
	plan, err := call(r, api.GetPlan, api.GetPlanParams{InstanceID: r.instance(), Run: r.query.Get("run"), Paging: shortPaging})
	if err != nil {
		return q, plan, err
	}
	if plan.Digest == "" || plan.Digest != r.query.Get("plan") {
		return q, plan, problem.New(problem.Conflict, "that plan no longer awaits approval, so nothing was done; %s", plan.Run.Message).
			Hint("open the chain again, and read the one that does, if there is one")
	}
	q.Target = instanceLinks{r.instance()}.Link(r.URL.Path, "plan", plan.Digest, "run", plan.Run.Name)
	for _, change := range plan.Changes[:min(plan.Destructive, shortListSize)] {
		q.addFact(change.Verbs(), change.Subject()+" in "+change.Module)
	}
	for _, m := range plan.Modules {
		counts := fmt.Sprintf("%d to add, %d to change, %d to destroy", m.Add, m.Change, m.Destroy)
		q.addFact(m.Name, strings.Join(append([]string{counts}, m.Others()...), ", "))
	}
	q.addFact("Plan", shortDigest(plan.Digest))
	return q, plan, nil
}

func askToApprove(r *request) (question, error) {
	q, plan, err := askAboutPlan(r, question{
		Title: "Apply this plan?", Button: "Approve and apply",
		Explanation: "A worker applies exactly the changes that you have read. If a commit, an input or a state changes first, the approval is void.",
	})
	if err != nil {
		return q, err
	}
	if refusal := plan.Refusal; refusal != nil {
		return q, problem.New(refusal.Code, "%s", refusal.Message).Hint("%s", refusal.Hint)
	}
	if plan.Counts().Destructive() || plan.Denied() {
		q.Tone = "bad"
	}
	q.AsksAndFollowing = len(plan.Waiting) > 0
	if plan.Denied() {
		q.Title = "Apply this plan against the policy?"
		q.Button = "Override and apply"
		q.AsksOverride = true
		q.addFact("Denied by", strings.Join(api.DenyingPolicies(plan.Policies), ", "))
	}
	return q, nil
}

func askToReject(r *request) (question, error) {
	q, plan, err := askAboutPlan(r, question{
		Title: "Reject this plan?", Button: "Reject", Tone: "bad",
		Explanation: "The plan is thrown away. Nothing more runs until the chain changes, or someone runs it again.",
	})
	if r.instance().IsWorkspace() {
		q.Explanation = "The plan is thrown away, and the next run in the workspace's queue begins."
	}
	if plan.Run.Kind == api.RunDrift {
		q.Title = "Leave the drift as it is?"
		q.Button = "Leave it"
		q.Tone = ""
		q.Explanation = "The plan is thrown away, and nothing is changed. The next check reports the drift again if it is still there."
	}
	return q, err
}
