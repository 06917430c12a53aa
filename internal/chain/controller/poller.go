package controller

import (
	"context"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/auth/fair"
	"tfstate/internal/terraform/source/git"
)

const (
	pollsAtOnce = 16
	pollTimeout = 5 * time.Minute
	// slowPoll is when a poll may be stopped, if its submitter has more than a share of the polls.
	slowPoll = 10 * time.Second
	// minCommitLength is the length of the shortest ref that is taken for a commit.
	minCommitLength = 7
)

// branch is a ref of a repository, and the way to reach it. Modules with equal branches share one poll.
type branch struct {
	url, ref, hostKey string
	// credentials names a secret. credentialsTime is when that last changed, so a rotation makes this another branch.
	credentials     string
	credentialsTime int64
}

// poller remembers which commit each branch is at. It stores nothing, so a new controller polls them all again.
type poller struct {
	readSecret func(ctx context.Context, name string) (string, error)
	resolveRef func(ctx context.Context, repo git.Repo) (commit string, err error)
	slots      *fair.Queue
	// news is set when a poll ends.
	news    atomic.Bool
	polling sync.WaitGroup
	// wake has the controller look at the news at once.
	wake func()

	mu    sync.Mutex
	polls map[branch]*pollState
	// credentials caches the values of the secrets, since each read of one is an entry in the audit log.
	credentials map[branch]string
}

// pollState is what is known of one branch.
type pollState struct {
	// commit, err, began and ended are those of the last poll that has finished.
	commit       string
	err          error
	began, ended time.Time
	// failures counts the polls that have failed in a row.
	failures int
	// pushed is when a webhook last told of a push.
	pushed time.Time
	// busy is set while a poll is under way.
	busy bool
	// used is set if someone has asked for the branch since the last forgetUnused.
	used bool
}

func newPoller(
	readSecret func(context.Context, string) (string, error), resolveRef func(context.Context, git.Repo) (string, error), wake func(),
) *poller {
	return &poller{
		readSecret:  readSecret,
		resolveRef:  resolveRef,
		wake:        wake,
		slots:       fair.New(fair.Config{What: "polls of repositories", Slots: pollsAtOnce, SlowAfter: slowPoll}),
		polls:       map[branch]*pollState{},
		credentials: map[branch]string{},
	}
}

// latest returns the result of the branch's last poll, which is fresh if that poll began after since.
// It never waits. If another poll is due, it starts that in the background, within the submitter's share of the polls.
func (p *poller) latest(
	ctx context.Context, submitter string, target branch, interval time.Duration, since time.Time,
) (commit string, fresh bool, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state := p.polls[target]
	if state == nil {
		state = &pollState{}
		p.polls[target] = state
	}
	state.used = true
	fresh = state.began.After(since)
	due := !fresh || state.isDue(target.ref, interval)
	if due && !state.busy {
		state.busy = true
		p.polling.Go(func() { p.poll(ctx, submitter, target, state) })
	}
	return state.commit, fresh, state.err
}

// isDue reports whether a push, or the time that has passed, calls for another poll.
func (s *pollState) isDue(ref string, interval time.Duration) bool {
	if len(ref) >= minCommitLength && strings.HasPrefix(s.commit, strings.ToLower(ref)) {
		return false // the ref is a commit, which cannot move
	}
	if s.err != nil {
		interval = backoff(s.failures - 1)
	}
	return s.pushed.After(s.began) || time.Since(s.ended) >= interval
}

func (p *poller) poll(ctx context.Context, submitter string, target branch, state *pollState) {
	var commit string
	held, release, err := p.slots.Acquire(ctx, fair.Request{Owner: submitter, MaxWait: time.Hour})
	began := time.Now()
	if err == nil {
		commit, err = p.resolve(held, target)
		release()
	}

	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		state.failures = 0
	} else {
		state.failures++
	}
	state.commit = commit
	state.err = err
	state.began = began
	state.ended = time.Now()
	state.busy = false
	p.noteNews()
}

func (p *poller) noteNews() {
	p.news.Store(true)
	p.wake()
}

// resolve asks the repository which commit the branch is at.
func (p *poller) resolve(ctx context.Context, target branch) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	credentials, err := p.credentialsOf(ctx, target)
	if err != nil {
		return "", err
	}
	return p.resolveRef(ctx, git.Repo{URL: target.url, Ref: target.ref, Credentials: credentials, HostKey: target.hostKey})
}

// credentialsOf returns the value of the branch's secret, or "" if it has none.
func (p *poller) credentialsOf(ctx context.Context, target branch) (string, error) {
	if target.credentials == "" {
		return "", nil
	}
	p.mu.Lock()
	value := p.credentials[target]
	p.mu.Unlock()
	if value != "" {
		return value, nil
	}
	value, err := p.readSecret(ctx, target.credentials)
	if err != nil {
		return "", err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.credentials[target] = value
	return value, nil
}

// notePush makes a poll due for the branches of a repository.
func (p *poller) notePush(repository string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for target, state := range p.polls {
		if pushConcerns(repository, target.url) {
			state.pushed = time.Now()
		}
	}
}

// takeNews reports whether a poll has ended since the last call.
func (p *poller) takeNews() bool { return p.news.Swap(false) }

// forgetUnused drops the branches that nobody has asked for since the last call.
func (p *poller) forgetUnused() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for target, state := range p.polls {
		if !state.used && !state.busy {
			delete(p.polls, target)
		}
		state.used = false
	}
	maps.DeleteFunc(p.credentials, func(target branch, _ string) bool { return p.polls[target] == nil })
}

// wait returns when no poll is under way.
func (p *poller) wait() { p.polling.Wait() }
