package controller

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"tfstate/internal/store"
)

// This file has the controller notice that a followed branch has moved, and take the new commit in the background.

// retakeAfter is when a refused commit is looked at again. It may have lacked only a secret, or have met a destroy.
const retakeAfter = time.Minute

// follower remembers the last try at each chain's commit. It stores nothing.
type follower struct {
	mu      sync.Mutex
	tries   map[string]*commitTry
	running sync.WaitGroup
	// requests is by the chain's name. Only the controller's own goroutine uses it.
	requests map[string]followRequest
}

// followRequest is a followedRecord's Request, and when this controller first saw it. An older poll may have an older commit.
type followRequest struct {
	id   string
	seen time.Time
}

func (f *follower) requestSeenAt(followed followedRecord) time.Time {
	if f.requests[followed.Chain].id != followed.Request {
		f.requests[followed.Chain] = followRequest{id: followed.Request, seen: time.Now()}
	}
	return f.requests[followed.Chain].seen
}

// commitTry is the work on one commit of one followed file.
type commitTry struct {
	commit string
	// rev is that of the followedRecord.
	rev      int64
	busy     bool
	failures int
	// err is that of the last try, if it could not decide on the commit. next is when the next try may begin.
	err  error
	next time.Time
}

// followFiles starts a try for each chain that has an instance which is behind its branch.
func (c *controller) followFiles(ctx context.Context, followed map[string]store.Record[followedRecord], records map[string]storedInstance) {
	instances := map[string][]instanceRecord{}
	for _, stored := range records {
		if stored.Value.isFollowed() {
			instances[stored.Value.ID.Chain] = append(instances[stored.Value.ID.Chain], stored.Value)
		}
	}
	for _, stored := range followed {
		own := instances[stored.Value.Chain]
		allPaused := len(own) > 0 && !slices.ContainsFunc(own, func(rec instanceRecord) bool { return !rec.Paused })
		if allPaused {
			continue
		}
		// The instances ask for the polls, each at its own interval.
		commit, known, err := c.poller.latest(ctx, stored.Value.By.Name, c.branchOfFile(stored.Value.git()), time.Hour, c.follower.requestSeenAt(stored.Value))
		isBehind := func(rec instanceRecord) bool { return rec.Following.isBehind(stored.Value, commit) }
		if known && err == nil && (len(own) == 0 || slices.ContainsFunc(own, isBehind)) {
			c.startTry(ctx, stored, commit)
		}
	}
	c.follower.forgetBut(followed)
}

// isBehind reports whether a try at the commit may change anything.
func (f *following) isBehind(followed followedRecord, commit string) bool {
	switch {
	case f.Newest != commit || f.Request != followed.Request:
		return true
	case f.Held:
		return followed.Approved == commit
	}
	return f.Problem != ""
}

// startTry does nothing while another try of the chain is under way, or while the wait after one at this commit lasts.
func (c *controller) startTry(ctx context.Context, followed store.Record[followedRecord], commit string) {
	f := &c.follower
	f.mu.Lock()
	defer f.mu.Unlock()
	try := f.tries[followed.Value.Chain]
	if try != nil && try.busy {
		return
	}
	if try == nil || try.commit != commit || try.rev != followed.Rev {
		try = &commitTry{commit: commit, rev: followed.Rev}
		f.tries[followed.Value.Chain] = try
	}
	if c.Now().Before(try.next) {
		return
	}
	try.busy = true
	f.running.Go(func() {
		taken, err := c.takeCommit(ctx, taking{followed: followed, commit: commit, fence: c.fence})
		f.mu.Lock()
		defer f.mu.Unlock()
		try.busy = false
		try.err = err
		switch {
		case err != nil:
			try.next = c.Now().Add(backoff(try.failures))
			try.failures++
		case !taken:
			try.next = c.Now().Add(retakeAfter)
		}
		c.poller.noteNews()
	})
}

// failureAt says why the last try at a chain's commit could not decide on it, or returns nil.
func (f *follower) failureAt(chain, commit string) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	try := f.tries[chain]
	if try != nil && try.commit == commit {
		return try.err
	}
	return nil
}

func (f *follower) forgetBut(followed map[string]store.Record[followedRecord]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.requests, func(chain string, _ followRequest) bool { return !followed[chain+"/"].Exists() })
	maps.DeleteFunc(f.tries, func(chain string, try *commitTry) bool { return !try.busy && !followed[chain+"/"].Exists() })
}

func (c *controller) branchOfFile(file gitFile) branch {
	module := specModule{Ref: file.Ref, Credentials: file.Credentials, HostKey: file.HostKey}
	module.Repo = file.Repo
	return c.branchOf(module)
}

// pollFile is the part of pollSources for a followed file. That is not answered until the newest commit has been looked at.
func (c *controller) pollFile(ctx context.Context, rec instanceRecord, since time.Time) sourceFacts {
	if !rec.isFollowed() {
		return sourceFacts{answered: true}
	}
	if rec.Paused {
		return sourceFacts{}
	}
	commit, fresh, err := c.poller.latest(ctx, rec.Spec.By, c.branchOfFile(rec.Following.Git), rec.Spec.Policy.PollInterval, since)
	isSeen := commit == rec.Following.Newest
	if err == nil && !isSeen {
		err = c.follower.failureAt(rec.ID.Chain, commit)
	}
	if err != nil {
		return sourceFacts{answered: fresh, problem: newSourceProblem("", fmt.Errorf("the chain file: %w", err))}
	}
	return sourceFacts{answered: fresh && isSeen}
}
