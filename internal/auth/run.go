package auth

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// runTokenLifetime is far longer than a run's, so that a worker which was frozen can still upload its state.
const runTokenLifetime = 30 * 24 * time.Hour

// Run is the run of a submitted chain that a token was made for. It is stored with the token.
type Run struct {
	Chain    string `json:"chain"`
	Instance string `json:"instance"`
	Number   uint64 `json:"number"`
	// LiveKey is a key that exists for as long as the run lasts. Once it is gone, the token has no grants.
	LiveKey string `json:"live_key"`
	Pool    string `json:"pool"`
	// ByAdmin is set if the chain was submitted with admin:*.
	ByAdmin bool `json:"by_admin,omitempty"`
	// InMember is set if the worker is inside a member, where a module could read the cluster key.
	InMember bool `json:"in_member,omitempty"`
	// Holder says whom the token was given to. It is empty for a worker.
	Holder Holder `json:"holder,omitempty"`
	// Staged is set if the token may write only the states in Passed, whatever its grants say.
	// The grants stay wide, because the run's records take them, and a member of the first release knows nothing else.
	Staged bool `json:"staged,omitempty"`
	// Speculative is set if the run may change nothing at all.
	Speculative bool `json:"speculative,omitempty"`
	// Passed names the states of the modules whose plans have passed the check.
	Passed []string `json:"passed,omitempty"`
}

// Holder is who has a run's token.
type Holder string

// The holders of a run's tokens.
const (
	// HeldByWorker is the token with which a worker performs the run.
	HeldByWorker Holder = ""
	// HeldByModules is the token in the environment of the run's modules. It only reads.
	HeldByModules Holder = "modules"
	// HeldByUser is the token with which a command reports a run on the user's own machine. It has no grants.
	HeldByUser Holder = "user"
)

// RunNames returns the prefix of the names of the tokens for an instance's runs, apart from the speculative ones.
// No other token's name has it.
func RunNames(chain, instance string) string { return audit.RunPrefix + chain + "/" + instance + "/" }

// TokenName is the name of the tokens that a worker gets for the run.
func (r Run) TokenName() string {
	if r.Speculative {
		return fmt.Sprint(audit.SpeculativePrefix, r.Chain, "/", r.Instance, "/", r.Number)
	}
	return fmt.Sprint(RunNames(r.Chain, r.Instance), r.Number)
}

// IssueForRun adds a run's token to change. It returns the token, and the hash by which DeleteRunToken knows it.
func IssueForRun(change *store.Change, run Run, grants []acl.Grant, now time.Time) (value, hash string) {
	return issue(change, run.TokenName(), run, grants, now)
}

// IssueForLocalRun is IssueForRun for a run on the user's own machine. What that token does is in the user's name.
func IssueForLocalRun(change *store.Change, user Caller, run Run, now time.Time) (value, hash string) {
	run.Holder = HeldByUser
	return issue(change, user.Name, run, nil, now)
}

func issue(change *store.Change, name string, run Run, grants []acl.Grant, now time.Time) (value, hash string) {
	value = newTokenValue()
	record := tokenRecord{
		Name:    name,
		Hash:    hashOf(value),
		Grants:  formatGrants(grants),
		Created: now,
		Expires: now.Add(runTokenLifetime),
		Run:     &run,
	}
	change.Put(byHashPrefix+record.Hash, record)
	return value, record.Hash
}

// LetRunWrite adds to change what lets the run's token with this hash write one more state.
func LetRunWrite(ctx context.Context, kv *store.Store, change *store.Change, hash, state string) error {
	stored, err := store.Get[tokenRecord](ctx, kv, byHashPrefix+hash)
	if err != nil {
		return err
	}
	if stored.Value.Run == nil {
		return ErrRunEnded
	}
	stored.Value.Run.Passed = append(stored.Value.Run.Passed, state)
	change.IfUnchanged(byHashPrefix+hash, stored.Rev)
	change.Put(byHashPrefix+hash, stored.Value)
	return nil
}

// IsStagedRun reports whether the caller is a run that the server moves through its stages.
func (c Caller) IsStagedRun() bool { return c.Run != nil && c.Run.Staged }

// RequirePassed fails if the caller is a run in which the plan for this state has not passed.
func (c Caller) RequirePassed(state string) error {
	if !c.IsStagedRun() || slices.Contains(c.Run.Passed, state) {
		return nil
	}
	return problem.New(problem.Forbidden, "this run may not write %s, since no plan for it has passed", state).
		Hint("a module's state is written only while its plan is applied")
}

// DeleteRunToken adds the removal of a run's token to change. The token has lost its grants long before,
// when the run's leased key went; see Tokens.asRun.
func DeleteRunToken(change *store.Change, hash string) { change.Delete(byHashPrefix + hash) }

// asRun marks the caller as a run, and takes its grants away if the run has ended.
func (t *Tokens) asRun(ctx context.Context, caller Caller, run *Run, opts ...clientv3.OpOption) (Caller, error) {
	live, err := t.kv.Read(ctx, clientv3.OpGet(run.LiveKey, append(opts, clientv3.WithCountOnly())...))
	if err != nil {
		return Caller{}, err
	}
	caller.Run = run
	if live.Count(0) == 0 {
		return caller.WithoutGrants(), nil
	}
	return caller, nil
}

// WorksOn reports whether the caller is the worker of one of the instance's runs.
func (c Caller) WorksOn(chain, instance string) bool {
	return c.Run != nil && c.Run.Holder == HeldByWorker && c.Run.Chain == chain && c.Run.Instance == instance
}

// Generates reports whether the caller is a run, and the secret is one of those that its instance generates.
func (c Caller) Generates(secret string) bool {
	isWorker := c.Run != nil && c.Run.Holder == HeldByWorker && !c.Run.Speculative
	isOfChain := isWorker && !api.InstanceID{Chain: c.Run.Chain, Instance: c.Run.Instance}.IsWorkspace()
	return isOfChain && strings.HasPrefix(secret, "chains/"+c.Run.Chain+"/"+c.Run.Instance+"/")
}

// SubmitGrants lists the grants by which the caller could have a worker execute code: admin:*, and submit on a pool.
// They are stored with each source that the caller uploads, for MayRun to check later.
// A run counts as the person who submitted its chain.
func (c Caller) SubmitGrants() []string {
	held := c.Grants
	if c.Run != nil {
		held = []acl.Grant{c.Run.submittedWith()}
	}
	var grants []string
	for _, grant := range held {
		if grant == acl.Everything || grant.Right == acl.Submit {
			grants = append(grants, grant.String())
		}
	}
	return grants
}

func (r *Run) submittedWith() acl.Grant {
	if r.ByAdmin {
		return acl.Everything
	}
	return acl.Grant{Right: acl.Submit, Pattern: r.Pool}
}

// MayRun reports whether the caller may execute a source that was stored by someone with these grants.
// A worker executes only what someone with submit on its pool has stored.
// Otherwise write on a chain would be enough to run code there.
// A worker inside a member executes only what someone with admin:* has stored.
// Callers that are not runs may execute any source.
func (c Caller) MayRun(uploaderGrants []string) bool {
	if c.Run == nil {
		return true
	}
	return slices.ContainsFunc(uploaderGrants, func(text string) bool {
		grant, err := acl.ParseGrant(text)
		if err != nil {
			return false
		}
		if c.Run.InMember {
			return grant == acl.Everything
		}
		return grant.Allows(acl.Submit, c.Run.Pool)
	})
}
