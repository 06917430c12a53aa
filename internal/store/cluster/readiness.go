package cluster

import (
	"context"
	"errors"

	"tfstate/internal/problem"
)

// errDefragmenting is worded to follow a member's name.
var errDefragmenting = errors.New("is defragmenting its database")

// Readiness tells whether this member can serve a request now, and why not.
type Readiness struct {
	cfg       *Config
	life      *lifecycle
	database  *Database
	selfCheck *selfCheck
}

// WhyNotServing returns why this member must not serve: it is empty, has stood down, or its data is in doubt.
// It returns nil if a request has at most to wait for a leader. It makes no network call.
func (r *Readiness) WhyNotServing() error {
	if n := r.life.currentNode(); n != nil {
		return r.selfCheck.requireTrusted(n)
	}
	return r.life.whyIdle()
}

// MayActAsLeader reports whether this member is to do the leader's work, such as pruning.
// That acts on all members by what this one has, so its data must be beyond doubt.
func (r *Readiness) MayActAsLeader() bool {
	n := r.life.currentNode()
	return n != nil && n.leading() && isClosed(r.life.serving) && r.selfCheck.requireTrusted(n) == nil
}

// Ready fails unless this member can serve a write now. Lack of space gives an error of kind NoSpace: reads still work.
func (r *Readiness) Ready(ctx context.Context) error {
	n, err := r.nodeInQuorum(ctx)
	if err != nil {
		return err
	}
	return r.checkWritable(n)
}

// StartingError is the error for a request that has to wait until this member serves.
func (r *Readiness) StartingError() error {
	return problem.New(problem.Unavailable, "member %s is starting", r.cfg.Name)
}

// checkWritable fails if anything but the lack of a quorum keeps this member from serving a write.
func (r *Readiness) checkWritable(n *node) error {
	if err := r.selfCheck.requireTrusted(n); err != nil {
		return err
	}
	if !isClosed(r.life.serving) {
		return r.StartingError()
	}
	if n.full() {
		return problem.New(problem.NoSpace, "the database is full, and takes no writes").Hint("see `tfstate cluster status`")
	}
	return r.database.checkDiskRoom()
}

// nodeInQuorum returns the node if it votes and a majority answers it now.
func (r *Readiness) nodeInQuorum(ctx context.Context) (*node, error) {
	if err := r.life.whyIdle(); err != nil {
		return nil, err
	}
	current, n := r.life.current()
	if current == phaseStarting {
		return nil, r.StartingError()
	}
	if r.database.defragmenting.Load() {
		return nil, problem.New(problem.Unavailable, "member %s %w", r.cfg.Name, errDefragmenting)
	}
	if current != phaseVoter {
		return nil, problem.New(problem.Unavailable, "member %s is joining the cluster and has not caught up", r.cfg.Name)
	}
	if !n.hasLeader() {
		return nil, r.noMajority()
	}
	ctx, cancel := context.WithTimeout(ctx, r.cfg.ElectionTimeout)
	defer cancel()
	if err := n.sync(ctx); err != nil {
		return nil, r.noMajority()
	}
	return n, nil
}

func (r *Readiness) noMajority() error {
	return problem.New(problem.Unavailable, "member %s cannot reach a majority of the cluster", r.cfg.Name).
		Hint("`tfstate cluster status` shows which members are missing")
}
