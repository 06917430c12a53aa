package controller

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"reflect"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/chain/notify"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

const (
	// tickInterval is how often the controller checks whether anything has changed, unless it is woken sooner.
	tickInterval = 200 * time.Millisecond
	// idleInterval is how often it goes through the instances even if nothing has, since runs also fall due with time.
	idleInterval = time.Second
)

var errReplaced = errors.New("another controller has taken over")

// controller decides on runs for as long as this member leads. A member that leads again makes a new one.
type controller struct {
	*Service
	poller   *poller
	follower follower
	sender   *notify.Sender

	// fence is the revision at which this controller put controllerKey, or 0 before it has.
	// Every commit requires that key to be unchanged, so none succeeds after another controller has taken over.
	fence int64

	// passRev and passTime are the store's revision and the time at the start of the last pass.
	passRev  int64
	passTime time.Time

	// facts is reused for as long as the store stays at the revision factsRev.
	facts    factReader
	factsRev int64

	// pollRequests and settled are by the key of an instance, without submittedPrefix.
	pollRequests map[string]pollRequest
	settled      map[string]settledDecision
}

// settledDecision is a decision that left a record as it was, with the record's revision and the facts that it went by.
type settledDecision struct {
	rev   int64
	facts facts
}

func (s *Service) newController() *controller {
	return &controller{
		Service:  s,
		poller:   newPoller(s.Secrets.ForServer, s.resolveAllowed, s.workChanged.Notify),
		follower: follower{tries: map[string]*commitTry{}, requests: map[string]followRequest{}},
		sender: &notify.Sender{
			Store: s.Store, Allowed: s.NotifyHosts, Secret: s.Secrets.ForServer, Count: s.metrics.countNotification, Log: s.Log,
		},
		pollRequests: map[string]pollRequest{},
		settled:      map[string]settledDecision{},
	}
}

// NeedsController reports whether there is a chain to look after, or a notification to deliver.
func (s *Service) NeedsController(ctx context.Context) bool {
	count := func(prefix string) clientv3.Op {
		return clientv3.OpGet(prefix, clientv3.WithPrefix(), clientv3.WithCountOnly())
	}
	got, err := s.Store.Read(ctx, count(submittedPrefix), count(notify.KeyPrefix), count(followedPrefix), count(remotePrefix))
	if err != nil {
		return false
	}
	return got.Count(0)+got.Count(1)+got.Count(2)+got.Count(3) > 0
}

// Control decides on runs and delivers notifications whenever this member leads, until ctx ends.
func (s *Service) Control(ctx context.Context, leading func() bool) {
	var failure problem.Latest
	var watches sync.WaitGroup
	defer watches.Wait()
	watches.Go(func() { s.Store.Watch(ctx, &s.workChanged, submittedPrefix, queuePrefix, remotePrefix, pushPrefix) })
	watches.Go(func() { s.Store.Watch(ctx, &s.runsChanged, runPrefix) })
	for wait.For(ctx, tickInterval) {
		if leading() {
			s.newController().lead(ctx, leading, &failure)
		}
	}
}

// lead works until ctx ends, this member stops leading, or another controller takes over.
func (c *controller) lead(ctx context.Context, leading func() bool, failure *problem.Latest) {
	ctx, cancel := context.WithCancel(ctx)
	defer func() {
		cancel()
		c.poller.wait()
		c.follower.running.Wait()
		c.sender.Wait()
	}()
	for {
		changed := c.workChanged.Next()
		err := c.tick(ctx)
		if errors.Is(err, errReplaced) || ctx.Err() != nil {
			return
		}
		// A tick without an error is not recorded: most ticks do nothing, so it does not show that a failure has ended.
		if err != nil && failure.IsNew(err) {
			c.Log.Warn("the controller of submitted chains will try again", "error", err, "hint", problem.HintOf(err))
		}
		if !wait.AtMost(ctx, changed, tickInterval) || !leading() {
			return
		}
	}
}

// tick makes a pass and starts deliveries, unless nothing has happened since the last pass and that was recent.
func (c *controller) tick(ctx context.Context) error {
	rev, err := c.Store.LocalRevision(ctx)
	if err != nil {
		return err
	}
	idle := rev == c.passRev && !c.poller.takeNews()
	if idle && time.Since(c.passTime) < idleInterval {
		return nil
	}
	c.passRev = rev
	c.passTime = time.Now()
	passErr := c.pass(ctx)
	sendErr := c.sender.SendDue(ctx)
	return errors.Join(passErr, sendErr)
}

// takeOver makes the commits of the controller before fail, since its idea of a branch may be older than ours.
func (c *controller) takeOver(ctx context.Context) error {
	if c.fence != 0 {
		return nil
	}
	marker := rand.Text()
	change := c.Store.Change()
	change.Put(controllerKey, marker)
	if _, err := change.Commit(ctx); err != nil {
		return err
	}
	stored, err := store.Get[string](ctx, c.Store, controllerKey)
	if err != nil {
		return err
	}
	if stored.Value != marker {
		return errReplaced
	}
	c.fence = stored.Rev
	return nil
}

// transientKeys is what a pass reads besides the records.
type transientKeys struct {
	rev int64
	// live has the liveKey of every run whose worker still sends heartbeats.
	live   map[string]bool
	pushes []*store.KeyValue
}

// readTransientKeys reads this member's copy of the store. It fails with errReplaced if another controller has taken over.
func (c *controller) readTransientKeys(ctx context.Context) (transientKeys, error) {
	keysOnly, local := clientv3.WithKeysOnly(), clientv3.WithSerializable()
	got, err := c.Store.Read(ctx,
		clientv3.OpGet(runningPrefix, clientv3.WithPrefix(), keysOnly, local),
		clientv3.OpGet(pushPrefix, clientv3.WithPrefix(), keysOnly, local, clientv3.WithLimit(store.MaxOps/2)),
		clientv3.OpGet(controllerKey, keysOnly, local))
	if err != nil {
		return transientKeys{}, err
	}
	if got.First(2).GetModRevision() != c.fence {
		return transientKeys{}, errReplaced
	}
	keys := transientKeys{rev: got.Revision(), live: map[string]bool{}, pushes: got.All(1)}
	for _, kv := range got.All(0) {
		keys.live[string(kv.Key)] = true
	}
	return keys, nil
}

// pass takes one step for every instance that needs one, and returns the first failure.
// An instance that fails does not hold up the others.
func (c *controller) pass(ctx context.Context) error {
	records, err := c.records.Local(ctx)
	if err != nil {
		return err
	}
	followed, err := c.followed.Local(ctx)
	if err != nil {
		return err
	}
	remotes, err := c.remotes.Local(ctx)
	if err != nil || len(records)+len(followed)+len(remotes) == 0 {
		return err
	}
	if err := c.takeOver(ctx); err != nil {
		return err
	}
	keys, err := c.readTransientKeys(ctx)
	if err != nil {
		return err
	}
	firstErr := c.takePushes(ctx, keys.pushes)
	if c.factsRev != keys.rev {
		c.facts = c.newFactReader(ctx)
		c.factsRev = keys.rev
		firstErr = cmp.Or(firstErr, c.facts.states.loadForPlans(records, remotes))
	}
	c.facts.now = c.Now().UTC()
	c.followFiles(ctx, followed, records)
	if err := c.settleRemotes(ctx, remotes, keys.live); err != nil {
		firstErr = cmp.Or(firstErr, err)
		c.factsRev = 0 // the reader may have cached this failure
	}
	for key, stored := range records {
		err := c.step(ctx, key, stored, keys.live)
		if err == nil {
			continue
		}
		firstErr = cmp.Or(firstErr, err)
		c.factsRev = 0 // the reader may have cached this failure
		if store.Interrupted(err) {
			return firstErr
		}
	}
	c.forgetUnused(records)
	return firstErr
}

// forgetUnused frees what the controller remembers about records that have changed or gone.
func (c *controller) forgetUnused(records map[string]storedInstance) {
	maps.DeleteFunc(c.pollRequests, func(key string, _ pollRequest) bool {
		return records[key].Value.PollsRequested == records[key].Value.PollsDone
	})
	maps.DeleteFunc(c.settled, func(key string, decision settledDecision) bool { return records[key].Rev != decision.rev })
	c.poller.forgetUnused()
}

// step commits at most one change to an instance.
func (c *controller) step(ctx context.Context, key string, old storedInstance, live map[string]bool) error {
	rec := old.Value
	if rec.Active != nil && !live[rec.liveKey()] {
		return c.endLostRun(ctx, old)
	}
	if rec.readyToDrop() {
		return c.commit(ctx, c.drop(old))
	}
	known, err := c.facts.about(rec)
	if err != nil {
		return err
	}
	known.sources = c.pollSources(ctx, key, rec)
	last := c.settled[key]
	if last.rev == old.Rev && stillSettled(rec, last.facts, known) {
		return nil
	}
	next := decide(rec, known)
	if reflect.DeepEqual(next, rec) {
		c.settled[key] = settledDecision{rev: old.Rev, facts: known}
		return nil
	}
	change := c.replace(old, next)
	if rec.Plan != nil && next.Plan == nil {
		if err := c.addReview(ctx, change, rec, planReview{Result: api.RunVoid, Why: next.whyVoid(rec)}); err != nil {
			return err
		}
	}
	newProblem := next.SourceProblem != nil && next.SourceProblem != rec.SourceProblem
	if newProblem && !next.SourceProblem.Unreachable {
		c.addNotifications(change, next, api.Notification{Event: api.NotifyFailed}, "cannot get the source of a module")
	}
	return c.commit(ctx, change)
}

// commit ignores a condition that fails: whatever has happened instead, the next pass sees it.
func (c *controller) commit(ctx context.Context, change *store.Change) error {
	change.IfUnchanged(controllerKey, c.fence)
	_, err := change.Commit(ctx)
	return err
}

// endLostRun ends a run whose heartbeats have stopped. One that has logged nothing has done nothing, so it is tried again.
func (c *controller) endLostRun(ctx context.Context, old storedInstance) error {
	active := old.Value.Active
	run, err := c.loadRun(ctx, old.Value.id(), active.Number)
	if err != nil {
		return err
	}
	outcome := api.RunOutcome{Result: api.RunFailed, Message: "worker " + active.Worker + " stopped answering"}
	if run.Value.Batches == 0 {
		outcome.Result = api.RunDeferred
	}
	fenced := c.Store.Change()
	fenced.IfUnchanged(controllerKey, c.fence)
	_, err = c.endRun(ctx, endRequest{by: audit.System, instance: old, run: run, outcome: outcome, extra: fenced})
	return err
}
