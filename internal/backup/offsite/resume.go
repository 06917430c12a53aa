package offsite

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// commitWait is how long etcd gets to look up one commit. It stays silent if that revision changed only other programs' keys.
const commitWait = 5 * time.Second

// findPlace continues the newest sequence at the target if that is safe, and begins a new one otherwise.
// All that it goes by is at the target, so the store holds no record of what has been copied.
func (c *Copier) findPlace(ctx context.Context) (*session, error) {
	newest, err := c.listNewest(ctx)
	if problem.KindOf(err) == problem.Forbidden {
		return c.beginUnlisted(ctx)
	}
	if err != nil {
		return nil, err
	}
	c.setLastProof(newest.lastProof())
	s, diverged, err := c.continueSequence(ctx, newest)
	if s != nil || err != nil {
		return s, err
	}
	listed, err := list(ctx, c.Target, c.copy, "")
	if err != nil {
		return nil, err
	}
	head := catalogOf(c.copy, listed).head()
	rev, err := c.Store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	if diverged || head.rev > rev {
		c.Log.Warn("the off-site copy has changes that this store lacks, as after a revert to a snapshot; they stay until they are pruned",
			"url", c.URL, "hint", "`tfstate backup export URL DIR --at TIME` gets them")
		head.branch++
	}
	return c.beginSequence(ctx, head.branch)
}

// beginUnlisted is for a target that refuses a listing. The credentials may be for adding only.
func (c *Copier) beginUnlisted(ctx context.Context) (*session, error) {
	s, err := c.beginSequence(ctx, 0)
	if err == nil {
		s.unlisted = true
	}
	return s, err
}

// mustFindPlaceAgain reports whether a listing has become possible. The refusal was then a passing one,
// and the target may have a later branch, which every restore would prefer to this session's.
// It is called after each send that has succeeded, and asks the target only after the first.
func (s *session) mustFindPlaceAgain(ctx context.Context) bool {
	if s.unlisted {
		s.unlisted = false
		if _, err := s.listNewest(ctx); err == nil {
			return true
		}
	}
	return s.outranked.Load()
}

// listNewest lists the copy without the changes that its newest full copy has replaced.
func (c *Copier) listNewest(ctx context.Context) (*catalog, error) {
	fulls, err := list(ctx, c.Target, folderOf(c.copy, kindFull), "")
	if err != nil {
		return nil, err
	}
	p, found := catalogOf(c.copy, fulls).furthest(Newest)
	if !found {
		return catalogOf(c.copy, fulls), nil
	}
	changes, err := list(ctx, c.Target, folderOf(c.copy, kindChanges), namesFrom(c.copy, kindChanges, p.end.rev))
	if err != nil {
		return nil, err
	}
	proofs, err := list(ctx, c.Target, folderOf(c.copy, kindProof), "")
	return catalogOf(c.copy, slices.Concat(fulls, changes, proofs)), err
}

// continueSequence returns nil unless the last commit at the target is also in this store's history.
// Diverged is set if the store has another commit at that revision.
func (c *Copier) continueSequence(ctx context.Context, newest *catalog) (s *session, diverged bool, err error) {
	p, found := newest.furthest(Newest)
	if !found {
		return nil, false, nil
	}
	// This asks a quorum, so the member then has all that any earlier leader could have sent.
	rev, err := c.Store.Revision(ctx)
	if err != nil || rev < p.end.rev {
		return nil, false, err
	}
	copied, err := c.lastCopied(ctx, newest, p)
	if err != nil || len(copied.Writes) == 0 {
		return nil, false, err
	}
	stored := c.commitAt(ctx, p.end.rev)
	if len(stored.Writes) == 0 {
		return nil, false, nil
	}
	if !slices.EqualFunc(copied.Writes, stored.Writes, sameWrite) {
		return nil, true, nil
	}
	s = c.newSession(p.full.sequence, p.end.rev)
	s.queue.lastTime = copied.time
	s.full = fullState{time: p.full.until, size: sizeOf(p.parts), objectsSince: len(p.changes), bytesSince: sizeOf(p.changes)}
	return s, false, nil
}

func sameWrite(a, b store.Write) bool {
	return a.Key == b.Key && a.Deleted == b.Deleted && bytes.Equal(a.Value, b.Value)
}

// lastCopied returns the commit at the end of a plan. It has no writes if the target has no readable object with it.
func (c *Copier) lastCopied(ctx context.Context, newest *catalog, p plan) (commit, error) {
	changes := newest.changes[p.full.sequence]
	i := slices.IndexFunc(changes, func(o object) bool { return o.last == p.end.rev })
	if i < 0 {
		return commit{}, nil
	}
	r := &reader{target: c.Target, ring: c.Ring(), catalog: newest, identity: c.Store.Identity(), keys: c.Store.Keys()}
	body, err := r.bodyOf(changes[i], r.fetch(ctx, changes[i]))
	kind := problem.KindOf(err)
	if errors.Is(err, errUnreadable) || kind == problem.Forbidden || kind == problem.Invalid {
		return commit{}, nil
	}
	if err != nil {
		return commit{}, err
	}
	commits, err := decodeCommits(body)
	if len(commits) == 0 {
		return commit{}, err
	}
	return commits[len(commits)-1], nil
}

// commitAt returns the commit of a revision. It has no writes if etcd does not have it any more.
func (c *Copier) commitAt(ctx context.Context, rev int64) store.Commit {
	ctx, cancel := context.WithTimeout(ctx, commitWait)
	defer cancel()
	for found, err := range c.Store.Follow(ctx, rev) {
		if err == nil && found.Rev == rev {
			return found
		}
		break
	}
	return store.Commit{Rev: rev}
}

// beginSequence starts at the newest commit. Sending that shows that the target works, before a full copy is begun.
func (c *Copier) beginSequence(ctx context.Context, branch int64) (*session, error) {
	rev, err := c.Store.Revision(ctx)
	if err != nil {
		return nil, err
	}
	s := c.newSession(sequence{branch: branch, id: random()}, rev-1)
	s.queue.add(c.commitAt(ctx, rev), true)
	return s, nil
}
