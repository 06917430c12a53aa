package reconcile

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/audit"
	"tfstate/internal/auth"
	"tfstate/internal/chain"
	"tfstate/internal/instance"
	"tfstate/internal/problem"
	"tfstate/internal/source"
	"tfstate/internal/store"
)

// maxSpec keeps a record, with its copies of the commits, within one etcd request.
const maxSpec = 256 << 10

// requireManager is for what changes a submitted chain. A run's token may write its states, but must not approve its own plan.
func requireManager(caller auth.Caller, id instance.ID) error {
	if caller.Run != nil {
		return problem.New(problem.Forbidden, "a run's token cannot manage chains")
	}
	return caller.Require(auth.Write, string(id.State("*")))
}

// Submit makes a chain the desired state of its instance. If it is refused, the spec before it stays.
func (s *Service) Submit(ctx context.Context, caller auth.Caller, id instance.ID, sub api.Submission) (api.ChainStatus, error) {
	if err := requireManager(caller, id); err != nil {
		return api.ChainStatus{}, err
	}
	c, err := chain.FromSubmission(id, sub)
	if err != nil {
		return api.ChainStatus{}, err
	}
	next, err := s.specOf(caller, c, sub)
	if err != nil {
		return api.ChainStatus{}, err
	}
	for done := false; !done; {
		if done, err = s.trySubmit(ctx, caller, c, sub, next); err != nil {
			return api.ChainStatus{}, err
		}
	}
	return s.Status(ctx, caller, id)
}

// specOf checks that the caller has every right that the chain's runs will have.
func (s *Service) specOf(caller auth.Caller, c *chain.Chain, sub api.Submission) (spec, error) {
	out := spec{PlanOnly: sub.PlanOnly, Policy: c.Policy, ByAdmin: caller.RequireAdmin() == nil, By: caller.Name, Time: s.Now().UTC()}
	errs := []error{caller.Require(auth.Submit, c.Policy.Pool)}
	for _, m := range c.Modules {
		out.Modules = append(out.Modules, module{Name: m.Name, Origin: c.Origin(m), Ref: m.Ref, Credentials: m.Credentials, HostKey: m.HostKey})
		out.Secrets = append(out.Secrets, m.Credentials)
		for _, used := range m.Secrets {
			if used.Recipe != nil {
				out.Generated = append(out.Generated, used.Name)
			} else {
				out.Secrets = append(out.Secrets, used.Name)
			}
		}
		for _, e := range m.Env {
			out.Secrets = append(out.Secrets, e.From)
		}
		switch {
		case m.Repo == "" && sub.Sources == "":
			errs = append(errs, problem.New(problem.Invalid, "module %s has no repo, and no sources were uploaded", m.Name))
		case source.IsFileURL(m.Repo) && !out.ByAdmin:
			errs = append(errs, fmt.Errorf("module %s is read from the disks of the members and workers: %w", m.Name, caller.RequireAdmin()))
		}
	}
	slices.Sort(out.Secrets)
	out.Secrets = slices.DeleteFunc(slices.Compact(out.Secrets), func(name string) bool { return name == "" || slices.Contains(out.Generated, name) })
	for _, name := range out.Secrets {
		errs = append(errs, caller.Require(auth.Read, auth.SecretPrefix+name))
	}
	// Taken as a name, a pattern matches only a grant that covers all that it does.
	for _, pattern := range c.Policy.Reads {
		errs = append(errs, caller.Require(auth.Outputs, pattern))
	}
	for _, n := range c.Policy.Notify {
		if errs = append(errs, s.NotifyHosts.Check(n.URL)); n.Secret != "" {
			errs = append(errs, caller.Require(auth.Read, auth.SecretPrefix+n.Secret))
		}
	}
	if text, _ := json.Marshal(out); len(text) > maxSpec {
		errs = append(errs, problem.New(problem.TooLarge, "the names of the chain's repositories and secrets take more than %d KiB", maxSpec>>10))
	}
	return out, cmp.Or(errs...)
}

func (s *Service) trySubmit(ctx context.Context, caller auth.Caller, c *chain.Chain, sub api.Submission, next spec) (done bool, err error) {
	old, err := s.load(ctx, c.ID)
	if err != nil {
		return false, err
	}
	r, err := s.revive(ctx, c, old)
	if err != nil {
		return false, err
	}
	claims := s.Store.Change()
	if sub.Sources != "" && sub.Sources == r.Spec.Sources.ID {
		next.Sources = r.Spec.Sources // a repeat of a request whose answer was lost
	} else if sub.Sources != "" {
		if next.Sources, err = s.Instances.Claim(ctx, claims, caller, c.ID, sub.Sources); err != nil {
			return false, err
		}
	}
	vars, _ := json.Marshal(sub.Vars) // strings cannot fail
	next.Digest = fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, c.Digest(), next.Sources.Digest, string(vars), sub.PlanOnly, sub.Prune)))

	detail := "unchanged"
	if next.Digest != r.Spec.Digest || !reflect.DeepEqual(next.Policy, r.Spec.Policy) || next.ByAdmin && !r.Spec.ByAdmin {
		document, _ := json.Marshal(sub) // as above
		upload, err := s.Instances.Upload(ctx, caller, c.ID, bytes.NewReader(document))
		if err != nil {
			return false, err
		}
		if next.Document, err = s.Instances.Claim(ctx, claims, caller, c.ID, upload.ID); err != nil {
			return false, err
		}
		next.Generation, detail = r.Spec.Generation+1, "changed"
		r.Spec, r.Queued = next, nil
	} else {
		claims = s.Store.Change() // the upload runs out by itself
	}
	r.Asked, r.Deferred = r.Asked+1, deferral{}
	change := s.replace(old, r)
	change.Join(claims)
	return s.Audit.Commit(ctx, change, caller.Actor, audit.Event{Action: "chain.submit", Target: string(c.Name()), Version: r.Spec.Generation, Detail: detail})
}

// revive returns the record to build on: a new one, or the stored one with any deletion called off.
func (s *Service) revive(ctx context.Context, c *chain.Chain, old store.Record[record]) (r record, err error) {
	r = old.Value
	origins := map[string]chain.Origin{}
	for _, m := range r.Spec.Modules {
		origins[m.Name] = m.Origin
	}
	switch {
	case !old.Exists():
		r.ID = c.ID
		err = store.Each(ctx, s.Store, store.Range{Prefix: runPrefix + c.Key(), PageSize: 1}, func(_ string, newest store.Record[run]) bool {
			r.Runs = newest.Value.Number
			return false
		})
	case r.Active != nil && r.Active.Kind == api.RunDestroy:
		return r, problem.New(problem.Conflict, "%s is being destroyed", c.ID).Hint("wait until it is gone, or cancel that first")
	case r.Deleting != nil:
		r.Deleting, r.Queued, r.Retry = nil, nil, true
	}
	return r, cmp.Or(err, c.CheckGuess(origins))
}
