// Package applied remembers what was applied in each instance of a chain, so that it can be destroyed later.
//
// A run uploads the parts of a module, which are its source, its inputs and its outputs. It then calls Record, which
// claims those uploads for the module's record. The controller keeps submissions and plans as such uploads too.
// Begin with Record, and see uploads.go for the life of an upload.
package applied

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// partRights has the right that reading each part takes. Inputs take more, since they may hold what no state shows.
var partRights = map[string]acl.Right{api.PartSource: acl.Read, api.PartInputs: acl.Write, api.PartOutputs: acl.Read}

// Service has the operations on applied modules. The IDs given to its methods must have passed api.InstanceID.Check.
type Service struct {
	kv          *store.Store
	blobs       *blob.Store
	states      *state.Service
	audit       *audit.Log
	now         func() time.Time
	uploadSlots *fair.Queue
	uploadTime  time.Duration
	parseSlots  *fair.Queue
}

// New returns the service for the applied modules in kv.
// Its uploads have the same limits as those of states, but are counted apart from them.
func New(kv *store.Store, blobs *blob.Store, states *state.Service, log *audit.Log, limits state.Limits, now func() time.Time) *Service {
	return &Service{
		kv: kv, blobs: blobs, states: states, audit: log, now: now,
		uploadSlots: limits.NewUploadSlots(), uploadTime: limits.UploadTime, parseSlots: newParseSlots(),
	}
}

// runnableBy reports whether the caller may execute the stored source and inputs. A worker executes only what someone
// with submit on its pool has stored; otherwise write on a chain would be enough to run code there.
func (r moduleRecord) runnableBy(caller auth.Caller) bool {
	return caller.MayRun(r.SubmitGrants[api.PartSource]) && caller.MayRun(r.SubmitGrants[api.PartInputs])
}

// Describe lists an instance's applied modules by name. An instance that was never applied has none.
func (s *Service) Describe(ctx context.Context, caller auth.Caller, id api.InstanceID) (api.Instance, error) {
	if err := caller.Require(acl.Read, string(id.Name())); err != nil {
		return api.Instance{}, err
	}
	got, err := s.kv.Read(ctx, clientv3.OpGet(appliedPrefix+id.Key(), clientv3.WithPrefix()))
	if err != nil {
		return api.Instance{}, err
	}
	modules := []api.AppliedModule{}
	for _, kv := range got.All(0) {
		stored, err := store.Decode[moduleRecord](s.kv, kv)
		if err != nil {
			return api.Instance{}, err
		}
		module := api.AppliedModule(stored.Value.Module)
		if !stored.Value.runnableBy(caller) {
			// Without these the module looks changed, so the caller's apply stores parts of its own.
			module.SourceDigest = api.WithoutDigest(module.SourceDigest)
			module.Fingerprint = ""
		}
		modules = append(modules, module)
	}
	return api.Instance{Store: s.kv.Identity().ID, Engine: lastEngine(modules), Modules: modules}, nil
}

func (m moduleInfo) hasNewLayout() bool {
	return strings.HasPrefix(m.SourceDigest, api.NewLayoutPrefix)
}

// HasNewLayout reports whether any of an instance's modules was applied in the new layout. It checks no right.
func (s *Service) HasNewLayout(ctx context.Context, id api.InstanceID) (found bool, err error) {
	err = store.Each(ctx, s.kv, store.Range{Prefix: appliedPrefix + id.Key()}, func(_ string, stored store.Record[moduleRecord]) bool {
		found = stored.Value.Module.hasNewLayout()
		return !found
	})
	return found, err
}

// lastEngine returns the engine of the newest record, or "" if there is none.
func lastEngine(modules []api.AppliedModule) string {
	if len(modules) == 0 {
		return ""
	}
	return slices.MaxFunc(modules, func(a, b api.AppliedModule) int { return a.Time.Compare(b.Time) }).Engine
}

// Record stores a module's apply, while lockID holds the instance's lock.
// Each of the module's parts is a new upload, or the one that is already recorded.
func (s *Service) Record(
	ctx context.Context, caller auth.Caller, id api.InstanceID, lockID string, module api.AppliedModule,
) (api.Done, error) {
	if err := checkModule(caller, module); err != nil {
		return api.Done{}, err
	}
	if err := s.requireWriter(ctx, caller, id, module.Name); err != nil {
		return api.Done{}, err
	}
	module.Time = s.now().UTC()
	module.Actor = caller.Name
	return store.Update(s.kv, "module "+module.Name, func() (api.Done, error) {
		change, old, err := s.startChange(ctx, id, module.Name, lockID)
		if err != nil {
			return api.Done{}, err
		}
		if old.Value.Module.hasNewLayout() && !moduleInfo(module).hasNewLayout() {
			return api.Done{}, problem.New(problem.Conflict, "module %s was applied in the new layout, and this run has the old one, with other paths", module.Name).
				Hint("upgrade the tfstate that runs it; if the chain is submitted, submit it again with that")
		}
		next := old.Value.succeededBy(change, id, moduleInfo(module))
		if err := s.claimNewParts(ctx, change, caller, id, next); err != nil {
			return api.Done{}, err
		}
		if err := s.claimState(ctx, change, id, old.Value.Module, next.Module); err != nil {
			return api.Done{}, err
		}
		change.Put(moduleKey(id, module.Name), next)
		event := audit.Event{Action: "chain.record", Target: string(id.Name()), Detail: module.Name + " " + module.Progress}
		committed, err := s.audit.Commit(ctx, change, caller.Actor, event)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// checkModule fails for a module that is incomplete, or that names a secret which the caller may not read.
// A later destroy is allowed to read the secrets that are named here.
func checkModule(caller auth.Caller, module api.AppliedModule) error {
	if !validParts(module.Parts) {
		return problem.New(problem.Invalid, "a module's parts are source, inputs and optionally outputs")
	}
	validProgress := slices.Contains([]string{api.ProgressBegun, api.ProgressFailed, api.ProgressDone}, module.Progress)
	validEngine := module.Engine == "terraform" || module.Engine == "tofu"
	if !validProgress || !validEngine {
		return problem.New(problem.Invalid, "a module's progress is begun, failed or done, and its engine terraform or tofu")
	}
	if err := checkNamedState(caller, module.State); err != nil {
		return err
	}
	for _, name := range module.Secrets {
		if _, err := api.ParseSecretName(name); err != nil {
			return err
		}
		if err := caller.Require(acl.Read, acl.SecretPrefix+name); err != nil {
			return err
		}
	}
	return nil
}

// checkNamedState fails unless the caller may have a module take over the state. An empty name passes.
func checkNamedState(caller auth.Caller, name api.StateName) error {
	if name == "" {
		return nil
	}
	parsed, err := api.ParseStateName(string(name))
	if err != nil {
		return err
	}
	if parsed != name {
		return problem.New(problem.Invalid, "write the state %q as %s", name, parsed)
	}
	return cmp.Or(chain.CheckNamedState(name), caller.Require(acl.Write, string(name)))
}

// claimState makes a module the owner of the state that its next record names, and of no other.
func (s *Service) claimState(ctx context.Context, change *store.Change, id api.InstanceID, old, next moduleInfo) error {
	if old.State != "" && old.State != next.State {
		state.Disown(change, old.State)
	}
	if next.State == "" {
		return nil
	}
	return s.states.Claim(ctx, change, next.State, state.OwnerIn(id, next.Name))
}

func validParts(parts map[string]string) bool {
	for part := range parts {
		if partRights[part] == "" {
			return false
		}
	}
	return parts[api.PartSource] != "" && parts[api.PartInputs] != ""
}

// requireWriter fails unless the caller may write both the instance and the module's state.
func (s *Service) requireWriter(ctx context.Context, caller auth.Caller, id api.InstanceID, module string) error {
	if err := caller.Require(acl.Write, string(id.Name())); err != nil {
		return err
	}
	if err := api.CheckName("a module", module); err != nil {
		return err
	}
	if err := caller.Require(acl.Write, string(id.State(module))); err != nil {
		return err
	}
	return s.states.RequireUnprotected(ctx, caller, id)
}

// startChange reads a module's record. The change that it returns requires that the record is unchanged,
// and that lockID still holds the instance's lock.
func (s *Service) startChange(
	ctx context.Context, id api.InstanceID, module, lockID string,
) (change *store.Change, old store.Record[moduleRecord], err error) {
	change = s.kv.Change()
	if err := s.states.UnderLock(ctx, change, id.Name(), lockID); err != nil {
		return nil, old, err
	}
	old, err = store.Get[moduleRecord](ctx, s.kv, moduleKey(id, module))
	if err != nil {
		return nil, old, err
	}
	change.IfUnchanged(moduleKey(id, module), old.Rev)
	return change, old, nil
}

// succeededBy returns the record for module, with those of r's uploads that module still names.
// It makes change remove the others.
func (r moduleRecord) succeededBy(change *store.Change, id api.InstanceID, module moduleInfo) moduleRecord {
	next := moduleRecord{Module: module, Blobs: map[string]blob.Ref{}, SubmitGrants: map[string][]string{}}
	for part, ref := range r.Blobs {
		if ref.ID != module.Parts[part] {
			Drop(change, id, ref)
			continue
		}
		next.Blobs[part] = ref
		next.SubmitGrants[part] = r.SubmitGrants[part]
	}
	return next
}

// claimNewParts adds to the maps of next the uploads that its module names and that it does not have yet.
func (s *Service) claimNewParts(ctx context.Context, change *store.Change, caller auth.Caller, id api.InstanceID, next moduleRecord) error {
	for part, upload := range next.Module.Parts {
		if _, kept := next.Blobs[part]; kept {
			continue
		}
		ref, err := s.Claim(ctx, change, caller, id, upload)
		if err != nil {
			return err
		}
		next.Blobs[part] = ref
		next.SubmitGrants[part] = caller.SubmitGrants()
	}
	return nil
}

// Forget removes the record of a module that has been destroyed or is let go, while lockID holds the instance's lock.
// The module's state and its secrets stay.
func (s *Service) Forget(ctx context.Context, caller auth.Caller, id api.InstanceID, lockID, module string) (api.Done, error) {
	if err := s.requireWriter(ctx, caller, id, module); err != nil {
		return api.Done{}, err
	}
	return store.Update(s.kv, "module "+module, func() (api.Done, error) {
		change, old, err := s.startChange(ctx, id, module, lockID)
		if err != nil {
			return api.Done{}, err
		}
		if !old.Exists() {
			return api.Done{}, nil
		}
		for _, ref := range old.Value.Blobs {
			Drop(change, id, ref)
		}
		if named := old.Value.Module.State; named != "" {
			state.Disown(change, named)
		}
		change.Delete(moduleKey(id, module))
		event := audit.Event{Action: "chain.forget", Target: string(id.Name()), Detail: module}
		committed, err := s.audit.CommitDeletes(ctx, change, caller.Actor, event)
		return api.Done{Changed: committed}, store.Committed(committed, err)
	})
}

// Part opens one part of an applied module.
func (s *Service) Part(ctx context.Context, caller auth.Caller, id api.InstanceID, module, part string) (Content, error) {
	if partRights[part] == "" {
		return Content{}, problem.New(problem.Invalid, "the part must be source, inputs or outputs")
	}
	if err := api.CheckName("a module", module); err != nil {
		return Content{}, err
	}
	right := partRights[part]
	// A run that only plans needs the inputs too: to plan a module's removal, and to mask its former values.
	if caller.WorksOn(id.Chain, id.Instance) {
		right = acl.Read
	}
	if err := caller.Require(right, string(id.State(module))); err != nil {
		return Content{}, err
	}
	stored, err := store.Get[moduleRecord](ctx, s.kv, moduleKey(id, module))
	if err != nil {
		return Content{}, err
	}
	if stored.Exists() && part == api.PartSource && !stored.Value.runnableBy(caller) {
		return Content{}, problem.New(problem.Forbidden,
			"it was last applied by %s, who may not have code run on this worker", stored.Value.Module.Actor).
			Hint("destroy it from the command line, or submit the chain again first")
	}
	// In the new layout, the source may hold the other modules' files, and what those have written.
	if part == api.PartSource && stored.Value.Module.hasNewLayout() {
		if err := caller.Require(acl.Read, string(id.Name())); err != nil {
			return Content{}, err
		}
	}
	named := stored.Value.Module.State
	if named != "" && part != api.PartSource {
		if err := caller.Require(right, string(named)); err != nil {
			return Content{}, err
		}
	}
	ref, ok := stored.Value.Blobs[part]
	if !ok {
		return Content{}, problem.New(problem.NotFound, "nothing is stored as the %s of %s", part, id.State(module))
	}
	return s.Open(ctx, id, ref, stored.Rev)
}
