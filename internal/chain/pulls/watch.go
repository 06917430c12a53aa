package pulls

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"tfstate/internal/chain/controller"
	"tfstate/internal/chain/forge"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	// tickInterval is how often the store is checked for a change.
	tickInterval = 100 * time.Millisecond
	firstBackoff = 250 * time.Millisecond
	maxBackoff   = 5 * time.Minute
	// quietFailures is how many failures in a row may be only passing ones, and so stay out of the status.
	quietFailures = 4
)

// login is a repository on a forge, and the name of the secret that opens it. Chains with equal logins share one watch.
type login struct {
	repo  forge.Repo
	token string
}

// watch is the leader's work on one repository. One goroutine at a time does that work.
type watch struct {
	// Service.mu guards these.
	cloneURLs    []string
	busy, pushed bool
	// doneRev is the store's revision at the start of the last round, and due when a round is needed even if that stays.
	doneRev int64
	due     time.Time

	client *forge.Client
	// chains names those that the open pull requests were last listed for.
	chains []string
	// listing is the polling for pull requests. reports is by the chain's name.
	listing retry
	reports map[string][]failedReport
	// limitedUntil is when the forge takes requests again.
	limitedUntil time.Time
}

// retry is something that is tried again later and later.
type retry struct {
	err      error
	failures int
	next     time.Time
}

// failedReport waits for its next try by itself, so that it holds up no other pull request, and no later commit of its own.
type failedReport struct {
	subject
	retry
}

// note takes the result of a try. The next comes after the interval, or sooner if this one has failed.
func (r *retry) note(err error, interval time.Duration) {
	if err == nil {
		*r = retry{next: time.Now().Add(interval)}
		return
	}
	r.err = err
	r.next = time.Now().Add(wait.Backoff(firstBackoff, interval, r.failures))
	r.failures++
}

// problem returns a failure that a person should know of, or nil.
func (r *retry) problem() error {
	_, isLimited := errors.AsType[forge.RateLimited](r.err)
	if r.failures <= quietFailures && controller.MayPass(r.err) && !isLimited {
		return nil
	}
	return r.err
}

// Run works whenever this member leads, until ctx ends.
func (s *Service) Run(ctx context.Context, leading func() bool) {
	ticks := time.Tick(tickInterval)
	await := func() bool {
		select {
		case <-ctx.Done():
			return false
		case <-ticks:
		case <-s.wake:
		case <-s.Chains.RunsChanged():
		}
		return true
	}
	for await() {
		if leading() {
			s.lead(ctx, func() bool { return await() && leading() })
		}
	}
}

// lead makes passes for as long as goOn returns true, and then stops all work and forgets it.
func (s *Service) lead(ctx context.Context, goOn func() bool) {
	ctx, cancel := context.WithCancel(ctx)
	var rounds sync.WaitGroup
	var failure problem.Latest
	var known chainsAt
	for more := true; more; more = goOn() {
		err := s.refresh(ctx, &known)
		if failure.IsNew(err) && ctx.Err() == nil {
			s.Log.Warn("pull requests will be looked at again", "error", err)
		}
		if err == nil {
			s.startRounds(ctx, &rounds, known)
		}
	}
	cancel()
	rounds.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.watches)
	clear(s.records)
}

// chainsAt has the chains with pull requests, as of a revision of the store.
type chainsAt struct {
	rev     int64
	byLogin map[login][]controller.WithForge
}

func (s *Service) refresh(ctx context.Context, known *chainsAt) error {
	rev, err := s.Store.LocalRevision(ctx)
	if err != nil || rev == known.rev {
		return err
	}
	chains, err := s.Chains.WithForges(ctx)
	if err != nil {
		return err
	}
	s.keepCachesOf(chains)
	byLogin := map[login][]controller.WithForge{}
	for _, chain := range chains {
		if chain.NoRepo != nil {
			err = cmp.Or(err, s.Chains.NoteForgeProblem(ctx, chain, chain.NoRepo.Error()))
			continue
		}
		byLogin[loginOf(chain)] = append(byLogin[loginOf(chain)], chain)
	}
	*known = chainsAt{rev: rev, byLogin: byLogin}
	return err
}

func loginOf(chain controller.WithForge) login { return login{repo: chain.Repo, token: chain.Token} }

// startRounds starts a round for each repository that may have something to do.
func (s *Service) startRounds(ctx context.Context, rounds *sync.WaitGroup, known chainsAt) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.watches, func(to login, w *watch) bool { return known.byLogin[to] == nil && !w.busy })
	for to := range s.watches {
		if known.byLogin[to] == nil {
			return // Its last round would take the records of a chain's new repository for those of a former one.
		}
	}
	for to, chains := range known.byLogin {
		if s.watches[to] == nil {
			s.watches[to] = &watch{reports: map[string][]failedReport{}}
		}
		w := s.watches[to]
		if w.busy || !w.pushed && w.doneRev == known.rev && time.Now().Before(w.due) {
			continue
		}
		pushed := w.pushed
		w.busy = true
		w.pushed = false
		w.cloneURLs = fieldOf(chains, func(chain controller.WithForge) string { return chain.File.Repo })
		rounds.Go(func() {
			due := s.round(ctx, to, w, chains, pushed)
			s.mu.Lock()
			defer s.mu.Unlock()
			w.busy = false
			w.doneRev = known.rev
			w.due = due
			s.wakeUp() // A run may have ended during the round.
		})
	}
}

// fieldOf returns the distinct values that the chains have in a field.
func fieldOf(chains []controller.WithForge, field func(controller.WithForge) string) (values []string) {
	for _, chain := range chains {
		values = append(values, field(chain))
	}
	slices.Sort(values)
	return slices.Compact(values)
}

// NotePush has the pull requests of a repository listed at once.
func (s *Service) NotePush(concerns func(repository string) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, w := range s.watches {
		w.pushed = w.pushed || slices.ContainsFunc(w.cloneURLs, concerns)
	}
	s.wakeUp()
}

func (s *Service) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// round lists the repository's pull requests if that is due, and reports on them. It returns when the next round is due.
func (s *Service) round(ctx context.Context, to login, w *watch, chains []controller.WithForge, pushed bool) (due time.Time) {
	names := fieldOf(chains, func(chain controller.WithForge) string { return chain.Name + "/" + chain.File.Ref })
	if pushed || !slices.Equal(names, w.chains) {
		w.listing.next = time.Time{}
		w.chains = names
	}
	interval := slices.MinFunc(chains, func(a, b controller.WithForge) int { return cmp.Compare(a.PollInterval, b.PollInterval) }).PollInterval
	s.attempt(ctx, to, w, &w.listing, interval, func() error { return s.syncAll(ctx, w.client, chains) })
	due = w.listing.next
	for _, chain := range chains {
		w.reports[chain.Name] = s.reportAll(ctx, to, w, chain)
		failure := w.listing.problem()
		for _, failed := range w.reports[chain.Name] {
			due = slices.MinFunc([]time.Time{due, failed.next}, time.Time.Compare)
			failure = cmp.Or(failure, failed.problem())
		}
		var message string
		if failure != nil {
			message = failure.Error()
		}
		if ctx.Err() == nil {
			_ = s.Chains.NoteForgeProblem(ctx, chain, message) // The next round tries again.
		}
	}
	return slices.MaxFunc([]time.Time{due, w.limitedUntil}, time.Time.Compare)
}

// attemptEach calls work for each subject that is not waiting after a failure. It returns those that are then.
func (s *Service) attemptEach(ctx context.Context, to login, w *watch, all []subject, before []failedReport, work func(subject) error) (failed []failedReport) {
	for _, one := range all {
		report := failedReport{subject: one}
		if i := slices.IndexFunc(before, func(earlier failedReport) bool { return earlier.subject == one }); i >= 0 {
			report = before[i]
		}
		s.attempt(ctx, to, w, &report.retry, maxBackoff, func() error { return work(one) })
		if report.err != nil {
			failed = append(failed, report)
		}
	}
	return failed
}

// attempt calls work with the watch's client ready, unless the forge or an earlier try calls for a wait.
func (s *Service) attempt(ctx context.Context, to login, w *watch, try *retry, interval time.Duration, work func() error) {
	if ctx.Err() != nil || time.Now().Before(try.next) || time.Now().Before(w.limitedUntil) {
		return
	}
	var err error
	if w.client == nil {
		w.client, err = s.connect(ctx, to)
	}
	if err == nil {
		err = work()
	}
	if limited, ok := errors.AsType[forge.RateLimited](err); ok {
		w.limitedUntil = time.Now().Add(limited.Wait)
	}
	if err != nil && !controller.MayPass(err) {
		w.client = nil // The token may have been rotated.
	}
	try.note(err, interval)
}
