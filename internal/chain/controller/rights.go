package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/chain"
	"tfstate/internal/chain/notify"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source/git"
)

// This file makes sure that a run gets no right which the person who asked for it does not have.

// right is the one that the run's worker has over the instance's states.
func (a *activeRun) right() acl.Right {
	if a.Kind == api.RunApply || a.Kind == api.RunDestroy {
		return acl.Write
	}
	return acl.Plan
}

// runGrants lists what a token of the active run allows. The names of instances, secrets and named states cannot hold a *,
// so the only patterns that the submitter chose are the policy's reads, and checkSpec has checked those.
func (r instanceRecord) runGrants(right acl.Right) []acl.Grant {
	if r.Active.Kind == api.RunDestroy {
		return r.grantsOn(right, r.Deleting.States, r.Deleting.Readable)
	}
	return r.grantsOn(right, r.Spec.States, slices.Concat(r.Spec.Readable, r.Spec.Generated))
}

// grantsOn gives a right over the instance's own states and the named ones, and lets the secrets be read.
func (r instanceRecord) grantsOn(right acl.Right, states, secrets []string) []acl.Grant {
	grants := append(r.readGrants(), acl.Grant{Right: right, Pattern: string(r.id().State("*"))})
	for _, name := range states {
		grants = append(grants, acl.Grant{Right: right, Pattern: name})
	}
	for _, name := range secrets {
		grants = append(grants, acl.Grant{Right: acl.Read, Pattern: acl.SecretPrefix + name})
	}
	return grants
}

// readGrants allow reading the outputs of the states that the policy names under reads.
func (r instanceRecord) readGrants() []acl.Grant {
	var grants []acl.Grant
	for _, pattern := range r.Spec.Policy.Reads {
		grants = append(grants, acl.Grant{Right: acl.Outputs, Pattern: pattern})
	}
	return grants
}

// requireManager fails unless the caller has the right over all the states of an instance.
// A run's token may write the instance's states, but must not be able to approve its own plan.
func requireManager(caller auth.Caller, id api.InstanceID, right acl.Right) error {
	if caller.Run != nil {
		return problem.New(problem.Forbidden, "a run's token cannot manage chains")
	}
	return caller.RequireAll(right, string(id.State("*")))
}

// checkSpec fails unless the caller may submit the spec, and the spec can be stored and run.
func (s *Service) checkSpec(ctx context.Context, caller auth.Caller, id api.InstanceID, next spec) error {
	if err := caller.Require(acl.Submit, next.Policy.Pool); err != nil {
		return err
	}
	if err := requireWriteOn(caller, next.States); err != nil {
		return err
	}
	for _, module := range next.Modules {
		if git.IsFileURL(module.Repo) && !next.ByAdmin {
			return fmt.Errorf("module %s is read from the disks of the members and workers: %w", module.Name, caller.RequireAdmin())
		}
		if module.Repo == "" {
			continue
		}
		if err := s.checkGitHost(module.Repo); err != nil {
			return fmt.Errorf("module %s: %w", module.Name, err)
		}
	}
	for _, pattern := range next.Policy.Reads {
		if err := caller.RequireAll(acl.Outputs, pattern); err != nil {
			return err
		}
	}
	for _, webhook := range next.Policy.Notify {
		if err := s.checkWebhook(ctx, caller, webhook); err != nil {
			return err
		}
	}
	if err := next.checkSize(); err != nil {
		return err
	}
	return s.requireSecrets(ctx, caller, id, slices.Concat(next.Readable, next.Generated))
}

func (s *Service) checkWebhook(ctx context.Context, caller auth.Caller, webhook chain.Notification) error {
	if err := s.requireStoredSecret(ctx, caller, webhook.Secret, "sign notifications"); err != nil {
		return err
	}
	if webhook.URLFrom == "" {
		return notify.CheckAddress(s.NotifyHosts, webhook.URL)
	}
	if err := s.requireStoredSecret(ctx, caller, webhook.URLFrom, "send notifications"); err != nil {
		return err
	}
	var refusal error
	_, err := s.Secrets.Verify(ctx, webhook.URLFrom, func(address string) bool {
		refusal = notify.CheckAddress(s.NotifyHosts, strings.TrimSpace(address))
		return true
	})
	if err != nil || refusal == nil {
		return err
	}
	// The refusal names the host, and this error may end up in a comment on a pull request.
	return problem.New(problem.KindOf(refusal), "notifications may not go to the address in the secret %s", webhook.URLFrom).
		Hint("its host must be under notify.allowed_hosts in the configuration of every member")
}

// requireStoredSecret fails unless the named secret exists and the caller may read it. An empty name passes.
func (s *Service) requireStoredSecret(ctx context.Context, caller auth.Caller, name, purpose string) error {
	if name == "" {
		return nil
	}
	if err := caller.Require(acl.Read, acl.SecretPrefix+name); err != nil {
		return err
	}
	exists, err := s.Secrets.Verify(ctx, name, func(string) bool { return true })
	if err != nil {
		return err
	}
	if !exists {
		return problem.New(problem.Invalid, "there is no secret named %s to %s with", name, purpose).
			Hint("`tfstate secret ensure %s` makes one, and `tfstate secret set %[1]s` stores yours", problem.Arg(name))
	}
	return nil
}

// requireSecrets fails unless the caller may read the named secrets. No grant is needed for a secret that the
// instance's own runs have generated or have yet to generate, since its value is in the instance's states anyway.
func (s *Service) requireSecrets(ctx context.Context, caller auth.Caller, id api.InstanceID, names []string) error {
	if err := s.catchUp(ctx); err != nil {
		return err
	}
	versions, err := s.Secrets.CurrentVersions(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		version, exists := versions[name]
		ownName := strings.HasPrefix(name, string(id.State("")))
		setByOwnRun := strings.HasPrefix(version.UpdatedBy, auth.RunNames(id.Chain, id.Instance))
		if ownName && (!exists || setByOwnRun) {
			continue
		}
		if err := caller.Require(acl.Read, acl.SecretPrefix+name); err != nil {
			return err
		}
	}
	return nil
}

// usedSecrets names the secrets that the applied modules, and the active run if there is one, were given.
func usedSecrets(rec instanceRecord, modules []api.AppliedModule) []string {
	var names []string
	for _, module := range modules {
		names = append(names, module.Secrets...)
	}
	if rec.Active != nil {
		names = slices.Concat(names, rec.Spec.Inputs, rec.Spec.Generated)
	}
	return sortedSet(names)
}

// formerSecrets names the secrets of earlier applies that the caller may read. The runs of a new spec read them to mask
// them in plans. A prune also needs them to destroy modules, so it is refused if the caller may not read them all.
func (s *Service) formerSecrets(ctx context.Context, caller auth.Caller, rec instanceRecord, prune bool) ([]string, error) {
	instance, err := s.Instances.Describe(ctx, caller, rec.id())
	if err != nil {
		return nil, err
	}
	var readable []string
	for _, name := range usedSecrets(rec, instance.Modules) {
		denied := s.requireSecrets(ctx, caller, rec.id(), []string{name})
		switch {
		case denied == nil:
			readable = append(readable, name)
		case prune:
			return nil, fmt.Errorf("a prune needs the secrets of the last apply: %w", denied)
		}
	}
	return readable, nil
}

// sortedSet sorts names in place, and removes duplicates and the empty name.
func sortedSet(names []string) []string {
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" })
}
