package controller

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// A remote run is what `plan` or `apply` on a user's machine asks for, in a workspace whose execution is remote.
// It is one run that plans and, after an approval, a second that applies that plan. Both go through the stages of any other run.
//
// This file queues a remote run. remote_queue.go gives it to a worker, remote_finish.go ends each of its two runs,
// remote_approve.go has what people decide, and remote_view.go what they see.

// configurationTTL is how long an uploaded archive waits for its run. The upload itself expires after the same time.
const configurationTTL = time.Hour

// RemoteRequest asks for a remote run.
type RemoteRequest struct {
	Workspace api.Workspace
	// Configuration is the name that the archive was uploaded under.
	Configuration          string
	Speculative, AutoApply bool
	// Spec need not have the workspace's settings.
	Spec api.RemoteSpec
}

// RequireMayQueue fails unless the caller may have a worker run their code in the workspace.
// As for a speculative run of a chain, that takes no right to the secrets.
func RequireMayQueue(caller auth.Caller, workspace api.Workspace, speculative bool) error {
	right := acl.Write
	if speculative {
		right = acl.Plan
	}
	if err := requireManager(caller, api.InstanceOfWorkspace(workspace.Name), right); err != nil {
		return err
	}
	if workspace.Execution != api.ExecutionRemote {
		return problem.New(problem.Conflict, "the workspace %s has local execution", workspace.Name).
			Hint("`tfstate workspace set %s --execution remote` changes that", workspace.Name.Arg())
	}
	_, name := workspace.Name.Workspace()
	if err := chain.CheckWorkspace(name); err != nil {
		return fmt.Errorf("for a remote run, %w", err)
	}
	return caller.Require(acl.Submit, workspace.Pool)
}

// UploadConfiguration stores the archive for a remote run under a name. It checks no right. A repeat changes nothing.
func (s *Service) UploadConfiguration(ctx context.Context, by auth.Caller, id api.InstanceID, name string, archive io.Reader) error {
	isThere, err := s.HasConfiguration(ctx, id, name)
	if err != nil || isThere {
		return err
	}
	ctx = space.NewWork(ctx)
	upload, err := s.Instances.Receive(ctx, by, id, "", archive)
	if err != nil {
		return err
	}
	lease, err := s.Store.Grant(ctx, configurationTTL)
	if err != nil {
		return err
	}
	change := s.Store.Change()
	change.IfUnchanged(configurationKey(id, name), 0)
	change.Put(configurationKey(id, name), configurationRecord{ID: storedID(id), Upload: upload.ID, By: by.Name, Lease: lease}, clientv3.WithLease(lease))
	_, err = change.Commit(ctx) // If another try of this request was first, this upload expires.
	return err
}

// HasConfiguration reports whether an archive has been uploaded under the name. It checks no right.
func (s *Service) HasConfiguration(ctx context.Context, id api.InstanceID, name string) (bool, error) {
	stored, err := store.Get[configurationRecord](ctx, s.Store, configurationKey(id, name))
	return stored.Exists(), err
}

// QueueRemote queues a remote run. A repeat of the request returns the same run.
func (s *Service) QueueRemote(ctx context.Context, caller auth.Caller, request RemoteRequest) (RemoteRun, error) {
	if err := RequireMayQueue(caller, request.Workspace, request.Speculative); err != nil {
		return RemoteRun{}, err
	}
	if err := s.requireNoOwner(ctx, request.Workspace.Name); err != nil {
		return RemoteRun{}, err
	}
	if err := chain.CheckOptions(request.Spec.RunOptions(), []string{api.RootModule}); err != nil {
		return RemoteRun{}, err
	}
	id := api.InstanceOfWorkspace(request.Workspace.Name)
	document, err := s.Instances.Receive(space.NewWork(ctx), caller, id, "", bytes.NewReader(request.document()))
	if err != nil {
		return RemoteRun{}, err
	}
	number, err := store.Update(s.Store, "the queue of "+id.Instance, func() (uint64, error) {
		return s.tryQueueRemote(ctx, caller, request, document)
	})
	if err != nil {
		return RemoteRun{}, err
	}
	return s.DescribeRemote(ctx, caller, id, fmt.Sprint(number))
}

// document returns the spec with the workspace's settings, as it is stored.
func (r RemoteRequest) document() []byte {
	document := remoteDocument(r.Spec)
	document.WorkingDirectory = r.Workspace.WorkingDirectory
	document.Vars = r.Workspace.Vars
	document.Env = r.Workspace.Env
	text, _ := json.Marshal(document) // none of its fields can fail
	return text
}

func (r RemoteRequest) mode() remoteMode {
	mode := remoteMode{Speculative: r.Speculative, Destroy: r.Spec.Destroy, RefreshOnly: r.Spec.RefreshOnly}
	mode.Saved = r.Spec.Saved && !r.Speculative
	mode.AutoApply = r.AutoApply && !r.Speculative && !r.Spec.Saved
	return mode
}

// tryQueueRemote is one try of store.Update. It returns the number of the run.
func (s *Service) tryQueueRemote(ctx context.Context, caller auth.Caller, request RemoteRequest, document api.Upload) (uint64, error) {
	id := api.InstanceOfWorkspace(request.Workspace.Name)
	key := configurationKey(id, request.Configuration)
	configuration, err := store.Get[configurationRecord](ctx, s.Store, key)
	if err != nil {
		return 0, err
	}
	digest := fmt.Sprintf("%x", sha256.Sum256(fmt.Appendln(nil, request.mode(), request.Spec)))
	switch {
	case !configuration.Exists() || configuration.Value.By != caller.Name:
		return 0, problem.New(problem.Invalid, "you have uploaded nothing to that configuration version in the last hour")
	case configuration.Value.Request == digest:
		return configuration.Value.Run, nil
	case configuration.Value.Run != 0:
		return 0, problem.New(problem.Invalid, "run %d has used that configuration version", configuration.Value.Run).Hint("upload one for each run")
	}
	if err := s.requireRoomInQueue(ctx, id, request.Speculative); err != nil {
		return 0, err
	}
	change, number, err := s.takeRunNumber(ctx, id, storedInstance{})
	if err != nil {
		return 0, err
	}
	queued := request.newQueued(caller, number, s.Now().UTC())
	if queued.CredentialKey, err = caller.KeyUntilRevoked(ctx, s.Store); err != nil {
		return 0, err
	}
	if queued.Source, err = s.Instances.Claim(ctx, change, caller, id, configuration.Value.Upload); err != nil {
		return 0, err
	}
	if queued.Document, err = s.Instances.Claim(ctx, change, caller, id, document.ID); err != nil {
		return 0, err
	}
	if err := s.RaiseFormat(ctx, change); err != nil {
		return 0, err
	}
	run := queued.newRun(request.command(), caller.Name)
	run.Remote.Open = true
	change.IfUnchanged(runKey(id, number), 0)
	change.Put(runKey(id, number), run)
	change.Put(queued.key(), queued)

	configuration.Value.Run = number
	configuration.Value.Request = digest
	change.IfUnchanged(key, configuration.Rev)
	change.Put(key, configuration.Value, clientv3.WithLease(configuration.Value.Lease))
	event := audit.Event{Action: "workspace.queue", Target: id.Instance, Detail: run.Name + ", " + run.Reason}
	return number, store.Committed(s.Audit.Commit(space.NewWork(ctx), change, caller.Actor, event))
}

// requireRoomInQueue keeps half of the queue from plain plans, which take only the right to plan.
func (s *Service) requireRoomInQueue(ctx context.Context, id api.InstanceID, speculative bool) error {
	queue, err := s.queueOf(ctx, id)
	if err != nil {
		return err
	}
	limit := maxOpenRemote
	if speculative {
		limit = maxOpenRemote / 2
	}
	if len(queue) >= limit {
		return problem.New(problem.Conflict, "%s has %d runs and plans that are waiting already", id.Instance, len(queue)).
			Hint("`tfstate workspace runs %s` lists them", id.Name().Arg())
	}
	return nil
}

func (r RemoteRequest) newQueued(caller auth.Caller, number uint64, now time.Time) queuedRemote {
	return queuedRemote{
		ID: storedID(api.InstanceOfWorkspace(r.Workspace.Name)), Number: number, Current: number,
		remoteMode: r.mode(), Phase: remoteQueued, Since: now,
		By: caller.Name, ByAdmin: caller.RequireAdmin() == nil, Pool: r.Workspace.Pool,
		Secrets: sortedSet(slices.Collect(maps.Values(r.Workspace.Env))), Reads: readsOf(caller),
	}
}

// readsOf returns grants for all the states and outputs that the caller could read on their own machine.
func readsOf(caller auth.Caller) []string {
	var reads []string
	for _, grant := range caller.Grants {
		if reading, ok := grant.ToReadStates(); ok {
			reads = append(reads, reading.String())
		}
	}
	return reads
}

// newRun returns the record of the run that is queued.
func (q queuedRemote) newRun(reason, startedBy string) runRecord {
	run := runRecord{
		Name: newRunName(q.Current), Number: q.Current, Kind: api.RunApply, Reason: clipMessage(reason), Result: api.RunQueued,
		Started: q.Since, Modules: []moduleResult{}, ID: q.ID, StartedBy: startedBy, Remote: &remoteInfo{remoteMode: q.remoteMode},
	}
	if q.Speculative {
		run.Kind = api.RunPlan
	}
	return run
}

// command spells what the user has typed, as far as it holds no value.
func (r RemoteRequest) command() string {
	mode := r.mode()
	words := []string{r.Spec.Engine, "apply"}
	if mode.Speculative || mode.Saved {
		words[1] = "plan"
	}
	add := func(flag string, given bool) {
		if given {
			words = append(words, flag)
		}
	}
	add("-out", mode.Saved)
	add("-auto-approve", mode.AutoApply)
	add("-destroy", mode.Destroy)
	add("-refresh-only", mode.RefreshOnly)
	add("-refresh=false", r.Spec.NoRefresh)
	for _, address := range r.Spec.Targets {
		words = append(words, problem.Arg("-target="+address))
	}
	for _, address := range r.Spec.Replace {
		words = append(words, problem.Arg("-replace="+address))
	}
	return strings.Join(words, " ")
}
