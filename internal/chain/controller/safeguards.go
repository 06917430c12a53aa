package controller

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
)

// This file closes the ways around an approval: a changed spec, a deletion, and the submitter's own approval.

// maxOverride limits the reason for an override, in bytes.
const maxOverride = 500

// isGuarded reports whether the chain file keeps people who may write from doing as they like.
func isGuarded(p chain.Policy) bool { return p.Protected || p.NoSelfApproval }

// weakening words the change from one policy to the next that takes an administrator, or returns "".
func weakening(old, next chain.Policy) string {
	switch {
	case old.Protected != next.Protected:
		return "changing `protected`"
	case !isGuarded(old):
		return ""
	}
	return loosening(old, next)
}

// loosening words the change from one policy to the next that no commit may make without an approval, or returns "".
func loosening(old, next chain.Policy) string {
	switch {
	case old.Protected && !next.Protected:
		return "removing `protected`"
	case old.NoSelfApproval && !next.NoSelfApproval:
		return "allowing `selfApproval`"
	case old.NeedsApproval(false) && !next.NeedsApproval(false), old.NeedsApproval(true) && !next.NeedsApproval(true):
		return "weakening `approval`"
	case isGuarded(old) && old.Pool != next.Pool:
		return "changing `pool`" // a worker reports what a plan does, and the submitter may have one of their own there
	}
	return ""
}

// requireAdminFor fails unless the caller administers the instance. What words the change, and is "" if there is none.
func requireAdminFor(what string, caller auth.Caller, id api.InstanceID) error {
	if what == "" {
		return nil
	}
	if err := requireManager(caller, id, acl.Admin); err != nil {
		return fmt.Errorf("%s takes an administrator of %s: %w", what, id, err)
	}
	return nil
}

// checkOverride fails unless the caller may override the policies for this reason. An empty one asks for nothing.
func checkOverride(caller auth.Caller, id api.InstanceID, reason string) error {
	if reason == "" {
		return nil
	}
	if strings.TrimSpace(reason) == "" || len(reason) > maxOverride {
		return problem.New(problem.Invalid, "an override needs a reason, of up to %d bytes", maxOverride)
	}
	return requireAdminFor("overriding a policy", caller, id)
}

// requireMayDelete fails unless the caller may begin a deletion with this override, or begin it again.
func (r instanceRecord) requireMayDelete(caller auth.Caller, override string) error {
	if isGuarded(r.Spec.Policy) {
		return requireAdminFor("deleting a chain that has `protected` or `selfApproval: false`", caller, r.id())
	}
	return checkOverride(caller, r.id(), override)
}

func (s spec) submitter() person {
	return person{Name: s.By, Owner: cmp.Or(s.Owner, auth.OwnerOfName(s.By))}
}

// requireOtherPerson fails if the chain forbids self-approval, and the caller may be who submitted it or started its run.
func (r instanceRecord) requireOtherPerson(caller auth.Caller) error {
	if !r.Spec.Policy.NoSelfApproval {
		return nil
	}
	submitters := append([]person{r.Spec.submitter()}, r.SubmittedBefore...)
	submitter := slices.IndexFunc(submitters, func(p person) bool { return caller.MayBe(p.Owner) })
	var who string
	switch {
	case submitter >= 0:
		who = submitters[submitter].Name + " submitted it"
	case r.RetriedBy.Name != "" && caller.MayBe(r.RetriedBy.Owner):
		who = r.RetriedBy.Name + " started its run"
	default:
		return nil
	}
	return problem.New(problem.Forbidden, "%s has `selfApproval: false`, and %s, so %s cannot approve it", r.id(), who, caller.Name).
		Hint("ask someone else; a token counts as the person who made it, so give each person one that was made with admin.token, and submit with that")
}
