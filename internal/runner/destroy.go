package runner

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/source"
	"tfstate/internal/tfconfig"
)

// Destroy destroys an instance's modules in reverse, from what their last applies stored.
// Of the chain it needs only the name; its modules, if it has any, serve as a check.
func (r *Runner) Destroy(ctx context.Context, c *chain.Chain, opts Options) ([]api.ModuleResult, error) {
	return r.locked(ctx, c.ID, opts, "destroy", func(ctx context.Context, r *run) ([]api.ModuleResult, error) {
		names := slices.Sorted(maps.Keys(r.records))
		if err := cmp.Or(r.checkGuess(c), r.checkOnly(slices.Concat(names, c.Names()))); err != nil {
			return nil, err
		}
		for _, m := range c.Modules {
			if last, stored := r.known(m.Name); last.Name == "" && stored.Resources != nil && holdsResources(stored) {
				return nil, problem.New(problem.Conflict, "%s holds resources, but module %s has never been applied by this chain", stored.Name, m.Name).
					Hint("apply the chain first, so that its source is stored; or let go of them with `tfstate state rm %s`", r.id.State(m.Name).Arg())
			}
		}
		names = slices.DeleteFunc(names, func(name string) bool { return !r.wanted(name) })
		order, users := reverseOrder(r.records)
		for _, name := range names {
			if err := requireFree(name, users[name], names); err != nil {
				return nil, err
			}
		}
		r.emit(api.Event{Type: api.EventStart, Modules: slices.DeleteFunc(order, func(name string) bool { return !r.wanted(name) })})
		return r.destroyAll(ctx, names, nil), nil
	})
}

// reverseOrder returns the modules with each before those it stands on, and for each those that stand on it.
// Records of different ages may contradict each other. The newer then wins, and a present need over a former one.
func reverseOrder(records map[string]api.AppliedModule) (order []string, users map[string][]string) {
	users = map[string][]string{}
	var reaches func(from, to string, seen map[string]bool) bool
	reaches = func(from, to string, seen map[string]bool) bool {
		seen[from] = true
		return from == to || slices.ContainsFunc(users[from], func(next string) bool { return !seen[next] && reaches(next, to, seen) })
	}
	newest := slices.SortedFunc(maps.Values(records), func(a, b api.AppliedModule) int {
		return cmp.Or(b.Time.Compare(a.Time), strings.Compare(a.Name, b.Name))
	})
	for _, former := range []bool{false, true} {
		for _, m := range newest {
			needs := m.Needs
			if former {
				needs = m.FormerNeeds
			}
			for _, need := range needs {
				if _, recorded := records[need]; recorded && !reaches(m.Name, need, map[string]bool{}) {
					users[need] = append(users[need], m.Name)
				}
			}
		}
	}
	var place func(name string)
	place = func(name string) {
		if !slices.Contains(order, name) {
			for _, user := range users[name] {
				place(user)
			}
			order = append(order, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(records)) {
		place(name)
	}
	return order, users
}

// requireFree fails if one of a module's users is not among those that go too.
func requireFree(module string, users, going []string) error {
	staying := slices.DeleteFunc(slices.Clone(users), func(user string) bool { return slices.Contains(going, user) })
	if len(staying) == 0 {
		return nil
	}
	return problem.New(problem.Conflict, "module %s cannot be destroyed while %s still stands on it", module, strings.Join(staying, ", ")).
		Hint("destroy that too, or first apply it without %s", module)
}

// destroyAll destroys the named modules. Those in moved no longer stand on any of them, whatever is on record.
func (r *run) destroyAll(ctx context.Context, names, moved []string) []api.ModuleResult {
	order, users := reverseOrder(r.records)
	order = slices.DeleteFunc(order, func(name string) bool { return !slices.Contains(names, name) })
	jobs, errs := map[string]*job{}, map[string]error{}
	for _, name := range order {
		jobs[name] = r.newJob(name)
		if errs[name] = requireFree(name, users[name], slices.Concat(names, moved)); errs[name] == nil && !jobs[name].nothingLeft() {
			errs[name] = jobs[name].recallInputs(ctx)
		}
	}
	return r.walk(ctx, order, users, func(ctx context.Context, name string) api.ModuleResult {
		j, err := jobs[name], errs[name]
		if err == nil {
			err = j.destroy(ctx)
		}
		return j.conclude(ctx, err)
	})
}

// nothingLeft reports whether the module has no state, so that no engine is needed to destroy it.
func (j *job) nothingLeft() bool { return !j.last.OwnBackend && j.state.Version == 0 }

func (j *job) recallInputs(ctx context.Context) error {
	text, err := j.Client.Part(ctx, j.id, j.name, api.PartInputs)
	if err != nil {
		return err
	}
	if json.Unmarshal(text, &j.inputs) != nil || j.inputs.Format != inputsFormat {
		return problem.New(problem.Invalid, "its stored inputs have format %d, and this tfstate reads %d", j.inputs.Format, inputsFormat).Hint("run the newer tfstate that applied it")
	}
	j.inputs.Secrets = slices.DeleteFunc(j.inputs.Secrets, func(s chain.Secret) bool { _, given := j.Vars[s.Variable]; return given })
	return j.loadSecrets(ctx, j.inputs.Secrets, j.inputs.Env)
}

// recall sets the job up as the last apply was, but with today's kubeconfig and the values of --var.
func (j *job) recall(ctx context.Context) error {
	j.step = api.StepFetch
	packed, err := j.Client.Part(ctx, j.id, j.name, api.PartSource)
	if err != nil {
		return err
	}
	if j.snapshot, err = source.Unpack(packed); err != nil {
		return err
	}
	if j.config, err = tfconfig.Read(j.snapshot.Files, j.snapshot.Dir, j.last.Engine); err != nil {
		return err
	}
	j.step, j.record = api.StepInputs, j.last
	if j.inputs.Values == nil {
		j.inputs.Values = map[string]json.RawMessage{}
	}
	for name, text := range j.Vars {
		if v, declared := j.config.Variables[name]; declared {
			if j.inputs.Values[name], err = chain.FromText(v, text); err != nil {
				return fmt.Errorf("--var %s: %w", name, err)
			}
			if v.Sensitive || v.Ephemeral {
				j.inputs.Sensitive = append(j.inputs.Sensitive, name)
			}
		}
	}
	if k := j.inputs.Kubeconfig; k != nil {
		outputs, err := j.storedOutputs(ctx, k.Module)
		if err != nil {
			return err
		}
		if out, ok := outputs[k.Output]; ok {
			k.Contents = out.Value
		}
	}
	err = j.resolve()
	j.record.Fingerprint = j.last.Fingerprint // the stored inputs stay those of the apply
	return err
}

func (j *job) destroy(ctx context.Context) error {
	j.result.Status = api.ModuleDestroyed
	if j.PlanOnly {
		j.result.Status = api.ModulePlanned
	}
	if j.nothingLeft() {
		if j.last.StateVersion != 0 {
			j.result.Message = "its state had been deleted, so nothing was destroyed"
		}
	} else {
		if err := j.recall(ctx); err != nil {
			return err
		}
		// Aimed at some resources only, a destroy would leave the others behind.
		j.inputs.PlanArguments = slices.DeleteFunc(j.inputs.PlanArguments, func(flag string) bool {
			return strings.HasPrefix(flag, "-target") || strings.HasPrefix(flag, "-replace")
		})
		flags := []string{"-destroy"}
		if !j.config.Manages && !j.last.OwnBackend {
			flags = append(flags, "-refresh=false") // what it looked up may be gone
		}
		plan, err := j.plan(ctx, flags...)
		if j.result.Changes = plan.Changes; err == nil && plan.Changed && !j.PlanOnly {
			err = j.carryOut(ctx, plan, true)
		}
		if err != nil {
			return err
		}
	}
	if j.PlanOnly {
		return nil
	}
	return j.Client.ForgetModule(context.WithoutCancel(ctx), j.id, j.lockID, j.name)
}
