package cluster

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

// initTimeout bounds the wait for all members to vote.
const initTimeout = 2 * time.Minute

// cannotInit begins the message of a refused Init.
const cannotInit = "cannot initialize the cluster"

var errOtherList = problem.New(problem.Conflict, "its member list differs").Hint("give every member the same --members")

// Founder makes a new cluster.
type Founder struct {
	cfg     *Config
	life    *lifecycle
	record  *RecordFile
	peers   *peerClient
	monitor *Monitor

	// requests passes each request to found, as a channel for its result, to joiner.awaitCluster.
	// Only that loop starts etcd on an empty member, so the member cannot both join and found.
	requests chan chan error
	founded  atomic.Bool
}

// Founded reports whether this process made the cluster, as opposed to resuming or joining it.
func (f *Founder) Founded() bool { return f.founded.Load() }

// Init makes a cluster of the listed members, and returns when all of them vote.
//
// Whichever member is asked, the first in the list does the founding, and only
// once. That is why any number of these at the same time make one cluster.
func (f *Founder) Init(ctx context.Context) (api.ClusterStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, initTimeout)
	defer cancel()
	if err := f.askFirstMember(ctx); err != nil {
		return api.ClusterStatus{}, err
	}
	for {
		status := f.monitor.Status(ctx)
		i := slices.IndexFunc(status.Members, func(member api.Member) bool { return !member.Healthy })
		if i < 0 {
			return status, nil
		}
		if !wait.For(ctx, f.cfg.ElectionTimeout/10) {
			late := status.Members[i]
			return status, problem.New(problem.Unavailable,
				"the cluster was founded, but member %s does not vote yet: %s", late.Name, late.Problem).
				Hint("it keeps trying; watch `tfstate cluster status`")
		}
	}
}

// askFirstMember has the first member of the list found the cluster.
func (f *Founder) askFirstMember(ctx context.Context) error {
	req := foundRequest{List: f.cfg.memberList()}
	if f.cfg.lone() || f.cfg.Members[0].Name == f.cfg.Name {
		_, err := f.handleFound(ctx, req)
		return err
	}
	first := f.cfg.Members[0]
	_, err := call[nothing](ctx, f.peers.port, first.PeerAddress(), foundPath, req)
	if err != nil && !strings.HasPrefix(err.Error(), cannotInit) {
		return initRefusal(first.Name, err)
	}
	return err
}

func (f *Founder) handleFound(ctx context.Context, req foundRequest) (nothing, error) {
	if req.List != f.cfg.memberList() {
		return nothing{}, errOtherList
	}
	result := make(chan error, 1)
	for {
		// The phase is read first, so that a founding between the two reads is not mistaken for an older cluster.
		current := f.life.currentPhase()
		if f.life.stillForming(len(f.cfg.Members)) {
			return nothing{}, nil // a further Init counts as part of the first
		}
		if current != phaseEmpty {
			return nothing{}, alreadyExists(f.cfg.Name)
		}
		select {
		case f.requests <- result:
			return nothing{}, <-result
		case <-f.life.done:
			return nothing{}, problem.New(problem.Unavailable, "it is stopping")
		case <-ctx.Done():
			return nothing{}, problem.New(problem.Unavailable, "it is busy: %w", ctx.Err())
		case <-time.After(f.cfg.ElectionTimeout / 10):
		}
	}
}

// found starts a new cluster with this member as its only one. The others then join as any empty member does.
func (f *Founder) found() (*node, error) {
	if err := f.record.replace(record{}); err != nil {
		return nil, err
	}
	if err := discardUnvotedData(f.cfg.Dir); err != nil {
		return nil, fmt.Errorf("clear an unfinished start: %w", err)
	}
	f.founded.Store(true)
	return startNode(f.cfg, f.peers.port, nodeOptions{})
}

// requireAllEmpty fails unless every listed member answers, agrees on the list and holds nothing.
// The results are in the order of the member list.
func requireAllEmpty(cfg *Config, results []helloResult) error {
	for i, result := range results {
		listed := cfg.Members[i].Name
		switch {
		case result.err != nil:
			return initRefusal(listed, result.err)
		case result.Name != listed:
			return initRefusal(listed, problem.New(problem.Conflict, "the member at its address calls itself %s", result.Name).
				Hint("give each member its own --name"))
		case result.List != cfg.memberList():
			return initRefusal(listed, errOtherList)
		case result.Phase != phaseEmpty:
			return alreadyExists(listed)
		}
	}
	return nil
}

func initRefusal(member string, why error) error {
	return problem.New(problem.Conflict, "%s: member %s: %w", cannotInit, member, why)
}

func alreadyExists(member string) error {
	return problem.New(problem.Conflict, "%s: it already exists, since member %s holds data", cannotInit, member).
		Hint("nothing was changed; empty members join by themselves, and `tfstate cluster status` shows them")
}
