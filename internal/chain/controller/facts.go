package controller

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/problem"
)

// facts is all that a decision depends on, besides the record.
type facts struct {
	now     time.Time
	sources sourceFacts
	// secrets lists the versions of the spec's secrets, as input to specHash.
	secrets string
	// statesChanged is set if a state has changed since the stored plan was made.
	statesChanged bool
}

// sourceFacts is what is known of an instance's repositories.
type sourceFacts struct {
	// answered is set if all have been polled since the record last asked for that. Otherwise the rest means nothing.
	answered bool
	// commits are by the name of the module.
	commits map[string]string
	problem *sourceProblem
}

// factReader gathers facts from this member's copy of the store.
// It reads each secret, state and workspace at most once, and only if some record needs it.
type factReader struct {
	now      time.Time
	secrets  func() (map[string]api.Secret, error)
	states   stateRevisions
	isRemote func(workspace api.StateName) (bool, error)
}

func (s *Service) newFactReader(ctx context.Context) factReader {
	remote := map[api.StateName]bool{}
	return factReader{
		now:     s.Now().UTC(),
		secrets: sync.OnceValues(func() (map[string]api.Secret, error) { return s.Secrets.CurrentVersions(ctx) }),
		states:  s.newStateRevisions(ctx),
		isRemote: func(workspace api.StateName) (bool, error) {
			if isRemote, known := remote[workspace]; known {
				return isRemote, nil
			}
			isRemote, err := s.IsRemote(ctx, workspace)
			if err == nil {
				remote[workspace] = isRemote
			}
			return isRemote, err
		},
	}
}

// about returns the facts about a record, except for its sources, which only the controller polls.
func (r factReader) about(rec instanceRecord) (facts, error) {
	secrets, err := r.secretVersions(rec.Spec)
	if err != nil {
		return facts{}, err
	}
	known := facts{now: r.now, secrets: secrets}
	if !rec.hasWaitingPlan() {
		return known, nil
	}
	known.statesChanged, err = r.states.changedFor(rec, rec.Plan.Began, rec.Plan.Ended)
	return known, err
}

func (r instanceRecord) hasWaitingPlan() bool { return r.Plan != nil && !r.busy() }

// secretVersions returns a text that changes whenever one of the spec's secrets does. It is part of the stored specHash.
func (r factReader) secretVersions(of spec) (string, error) {
	if len(of.Inputs)+len(of.Generated) == 0 {
		return "", nil
	}
	versions, err := r.secrets()
	if err != nil {
		return "", err
	}
	var text strings.Builder
	add := func(name string) {
		fmt.Fprintf(&text, "%q %d %d\n", name, versions[name].Version, versions[name].Updated.UnixNano())
	}
	for _, name := range of.Inputs {
		add(name)
	}
	// A run makes the first version of a generated secret, which must not cause another run. Only a rotation counts.
	for _, name := range of.Generated {
		if versions[name].Version > 1 {
			add(name)
		}
	}
	return text.String(), nil
}

// pollRequest is a value of instanceRecord.PollsRequested, and when this controller first saw it.
type pollRequest struct {
	number uint64
	seen   time.Time
}

// pollRequestedAt returns the time after which a poll must have begun to answer the record's open request.
// It is zero if there is no such request.
func (c *controller) pollRequestedAt(key string, rec instanceRecord) time.Time {
	if rec.PollsRequested == rec.PollsDone {
		return time.Time{}
	}
	if c.pollRequests[key].number != rec.PollsRequested {
		c.pollRequests[key] = pollRequest{number: rec.PollsRequested, seen: time.Now()}
	}
	return c.pollRequests[key].seen
}

// pollSources returns what is known of the instance's repositories, and starts the polls that are due.
// The repositories of an instance that is paused or being deleted are not polled.
func (c *controller) pollSources(ctx context.Context, key string, rec instanceRecord) sourceFacts {
	since := c.pollRequestedAt(key, rec)
	sources := c.pollFile(ctx, rec, since)
	for _, module := range rec.Spec.Modules {
		if module.Repo == "" {
			continue
		}
		if rec.Paused || rec.Deleting != nil {
			return sourceFacts{}
		}
		commit, fresh, err := c.commitOf(ctx, rec, module, since)
		switch {
		case !fresh:
			sources.answered = false
		case err != nil && sources.problem == nil:
			sources.problem = newSourceProblem(module.Name, chain.InModule(module.Name, module.Path, err))
		case sources.commits == nil:
			sources.commits = map[string]string{module.Name: commit}
		default:
			sources.commits[module.Name] = commit
		}
	}
	return sources
}

func (c *controller) commitOf(ctx context.Context, rec instanceRecord, module specModule, since time.Time) (commit string, fresh bool, err error) {
	if module.WithFile {
		return rec.Following.Commit, true, nil
	}
	return c.poller.latest(ctx, rec.Spec.By, c.branchOf(module), rec.Spec.Policy.PollInterval, since)
}

// newSourceProblem takes no module for a followed file.
func newSourceProblem(module string, err error) *sourceProblem {
	return &sourceProblem{Module: module, Message: clipMessage(err.Error()), Unreachable: problem.KindOf(err) == problem.Unavailable}
}

func (c *controller) branchOf(module specModule) branch {
	target := branch{url: module.Repo, ref: module.Ref, credentials: module.Credentials, hostKey: module.HostKey}
	if module.Credentials != "" {
		versions, _ := c.facts.secrets() // after a failure the time is zero, which only causes another poll
		target.credentialsTime = versions[module.Credentials].Updated.UnixNano()
	}
	return target
}
