package space

import (
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/problem"
)

// Kind is what some bytes are. The API shows these values.
type Kind string

// The kinds of bytes. The table below explains them.
const (
	History         Kind = "history"
	Newest          Kind = "newest_versions"
	NewestEncrypted Kind = "newest_encrypted_versions"
	Deleted         Kind = "deleted_states"
	Refused         Kind = "refused_writes"
	Locks           Kind = "locks"
	Audit           Kind = "audit_log"
	Tokens          Kind = "tokens"
	Sessions        Kind = "sessions"
	Secrets         Kind = "secrets"
	Chains          Kind = "chains"
	Runs            Kind = "runs"
	Policies        Kind = "policies"
	Workspaces      Kind = "workspaces"
	Modules         Kind = "modules"
	Mirror          Kind = "mirror_index"
	Unfinished      Kind = "unfinished"
)

// kinds words each kind for a refusal. In a remedy, NAME stands for the state, the chain or the secret.
var kinds = map[Kind]struct{ what, remedy string }{
	History: {"older versions", "those are being pruned, so try again"},
	Newest: {"the newest 10 versions of states, which are never pruned",
		"remove states that you no longer need, as with `tfstate state rm NAME --purge`"},
	NewestEncrypted: {"the newest 10 versions of encrypted states, which are never pruned and each take their full size",
		"remove states, as with `tfstate state rm NAME --purge`, or leave the encryption to tfstate, which then stores only what changes"},
	Deleted: {"deleted states, which are kept so that they can be restored",
		"remove them for good, as with `tfstate state rm NAME --purge`"},
	Refused: {"refused writes, which are never pruned until they are resolved",
		"dismiss those that you do not want, as with `tfstate state dismiss NAME`"},
	Locks:      {"locks, held or ended", "end those that `tfstate state locks` shows; the ended ones are being pruned"},
	Audit:      {"entries of the audit log", "the oldest are being pruned, so send fewer requests"},
	Tokens:     {"tokens", "revoke those that you no longer need, with `tfstate token revoke`"},
	Sessions:   {"sessions", "end those that you no longer need, with `tfstate session revoke`"},
	Secrets:    {"secrets", "remove those that you no longer need, as with `tfstate secret rm NAME`"},
	Chains:     {"the sources, inputs and plans of chains", "delete the chains that you no longer need; an upload that is not used expires in an hour"},
	Runs:       {"runs and their logs", "the older ones are being pruned, so try again"},
	Policies:   {"policies", "remove those that you no longer need, as with `tfstate policy rm NAME`"},
	Workspaces: {"the settings of workspaces", "remove those that you no longer need, as with `tfstate workspace rm NAME`"},
	Modules:    {"published modules", "remove versions that nobody uses, as with `tfstate module rm NAME VERSION`"},
	Mirror:     {"the index of the mirror", "remove what nobody uses, with `tfstate mirror rm`"},
	Unfinished: {"uploads that are running or have failed, and replaced values", "those are being removed, so try again"},
}

// describe says what the holder's bytes mostly are, and what frees them.
// Only the holder itself and administrators may see the names of its states.
func (h Holder) describe(withNames bool) (what, remedy string) {
	most := h.Parts[0]
	words := kinds[most.Kind]
	what = fmt.Sprintf("holds %s, mostly in %s", problem.Size(h.Bytes), words.what)
	if !withNames || most.Largest == "" {
		return what, words.remedy
	}
	names := most.Largest
	if most.Names > 1 {
		names += fmt.Sprintf(" and %d more", most.Names-1)
	}
	return what + " (" + names + ")", strings.Replace(words.remedy, "NAME", problem.Arg(most.Largest), 1)
}

const otherRemedies = "or raise cluster.quota; `tfstate cluster space` shows who holds what"

func (u Usage) nearlyFull() string {
	return fmt.Sprintf("the database is nearly full (%s of %s)", problem.Size(u.InUse), problem.Size(u.Quota))
}

// refusalOf is the error for a credential that has more than its share.
func (u Usage) refusalOf(credential string) error {
	message := fmt.Sprintf("%s, and %s is growing beyond its share", u.nearlyFull(), credential)
	i := slices.IndexFunc(u.Holders, func(h Holder) bool { return h.Credential == credential })
	if i < 0 {
		return problem.New(problem.NoSpace, "%s", message).Hint("try again, " + otherRemedies)
	}
	what, remedy := u.Holders[i].describe(true)
	return problem.New(problem.NoSpace, "%s: it %s", message, what).Hint("%s, %s", remedy, otherRemedies)
}

// Explain adds to an error for lack of space who has grown most, and what helps. Viewer is the credential that gets the error.
func (u Usage) Explain(err error, viewer string) error {
	if len(u.Holders) == 0 || u.Holders[0].Growth == 0 {
		return err
	}
	top := u.Holders[0]
	what, remedy := top.describe(top.Credential == viewer)
	return problem.New(problem.NoSpace, "%w; %s has grown most, and %s", err, top.Credential, what).Hint("%s, %s", remedy, otherRemedies)
}
