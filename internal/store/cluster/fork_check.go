package cluster

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/cluster/etcdfile"
	"tfstate/internal/store/cluster/history"
)

// startedTogether is how far apart the starts of members may be that are meant to start together.
const startedTogether = 2 * time.Second

// forkCheck keeps raft away from logs that have forked, and does what package history decides.
type forkCheck struct {
	cfg       *Config
	life      *lifecycle
	peers     *peerClient
	selfCheck *selfCheck
	history   *historyKeeper

	logged problem.Latest
	// checkedTerm is the term in which the running member last compared its history.
	checkedTerm uint64
}

// awaitStart returns nil once etcd may be started on the data, or else the reason why it must not be.
func (f *forkCheck) awaitStart(ctx context.Context, data *etcdfile.Data) error {
	defer f.life.setIdleReason(nil)
	began := time.Now()
	announced := false
	for {
		own, _ := f.history.current()
		results, err := f.selfCheck.beforeStart(ctx, data)
		if err != nil {
			return err
		}
		if own == nil || own.Voters == 0 {
			return nil // it has never run, so it has nothing to compare
		}
		others := f.membersOfCluster(own, results)
		decision := history.Decide(f.self(own), others)
		action := f.giveUpWaiting(decision.Action, time.Since(began))
		switch {
		case action == history.Start && (announced || anyInQuorum(results)):
			return nil
		case action == history.Start:
			// Of two members that decide at the same time, at least one sees the other's announcement when it asks again.
			f.history.setRunning(true)
			announced = true
			continue
		case action == history.Rejoin:
			return reasonOutdated
		case isLearner(data) && (action == history.SaveAndRejoin || action == history.SaveUnsaved):
			return reasonOutdated // To save its data, etcd would have to run alone, which a learner cannot. The data is set aside.
		}
		f.history.setRunning(false)
		announced = false
		if err := f.saveOrWait(ctx, decision, data); err != nil {
			return err
		}
	}
}

// giveUpWaiting turns a wait that has lasted too long into a start. The gate then still keeps forked logs apart.
func (f *forkCheck) giveUpWaiting(action history.Action, waited time.Duration) history.Action {
	limits := map[history.Action]time.Duration{
		history.AwaitSilent: startedTogether + f.cfg.ElectionTimeout,
		history.AwaitTurn:   10 * f.cfg.callTimeout(),
	}
	limit, isLimited := limits[action]
	if isLimited && waited > limit {
		return history.Start
	}
	return action
}

// saveOrWait carries out a decision after which the member decides again, unless it returns an error.
func (f *forkCheck) saveOrWait(ctx context.Context, decision history.Decision, data *etcdfile.Data) error {
	// The random part separates two members that wait for each other.
	pause := f.cfg.heartbeat() + rand.N(2*f.cfg.heartbeat()) //nolint:gosec // it is no secret
	switch decision.Action {
	case history.SaveAndRejoin:
		err := f.save(ctx, decision.Shared)
		if err == nil {
			return reasonForked
		}
		f.explainWait(problem.New(problem.Unavailable, "member %s has writes that the cluster lacks, and cannot save them: %w", f.cfg.Name, err).
			Hint("keep its data directory, and free enough space there for two more copies of the database; it tries again"))
		pause = 10 * f.cfg.callTimeout()
	case history.SaveUnsaved:
		// Nearly always, nobody was told that these entries are stored. So they are no reason for the member to stay down.
		err := f.save(ctx, decision.Shared)
		if err != nil && ctx.Err() == nil {
			f.cfg.Log.Error("cannot save the writes that were under way when this member stopped", "error", err)
		}
		if ctx.Err() == nil {
			f.history.noteSaved(data.Log.LastWithContent())
		}
	case history.AwaitMajority:
		f.explainWait(problem.New(problem.Unavailable, "member %s waits, since it or another member has been put back to a snapshot", f.cfg.Name).
			Hint("start all the other members, and they sort it out; if one is gone for good, see docs/operate/forks.md"))
		pause += f.cfg.ElectionTimeout / 2
	default:
		f.life.setIdleReason(nil)
		logIfNew(f.cfg.Log, &f.logged, slog.LevelInfo, "waiting for the other members, so that the one with the newest data takes part", "")
	}
	if !wait.For(ctx, pause) {
		return ctx.Err()
	}
	return nil
}

func (f *forkCheck) explainWait(why error) {
	f.life.setIdleReason(why)
	logIfNew(f.cfg.Log, &f.logged, slog.LevelError, why.Error(), problem.HintOf(why))
}

// save passes the data to Config.SaveFork, with the whole raft log applied. It works on a copy.
func (f *forkCheck) save(ctx context.Context, shared int64) error {
	if f.cfg.SaveFork == nil {
		return errors.New("there is nowhere to save them")
	}
	staging := f.cfg.Dir.Staging()
	defer func() { _ = os.RemoveAll(string(staging)) }()
	if err := clearStaging(staging); err != nil {
		return err
	}
	if err := copyForRecovery(f.cfg, staging); err != nil {
		return err
	}
	_, err := runAlone(ctx, stagingConfig(*f.cfg), nodeOptions{dropOthers: true}, func(backend store.Backend) (store.Identity, error) {
		return store.Identity{}, f.cfg.SaveFork(ctx, backend, shared)
	})
	return err
}

// whileRunning returns ErrStartOver if the member has to stop raft to deal with a fork. That can be so after a partition,
// or if the others have started since. A member that has kept its leader since the last comparison has none.
func (f *forkCheck) whileRunning(ctx context.Context, n *node) error {
	term := n.server.Term()
	if n.hasLeader() && term == f.checkedTerm {
		return nil
	}
	own, _ := f.history.current()
	if own == nil {
		return nil
	}
	// Only a probe shows who has a majority. Without a leader, nobody's probe takes long.
	results := f.peers.askAll(ctx, helloRequest{Probe: true, History: true}, f.cfg.listedAddresses())
	f.checkedTerm = term
	if f.inQuorum(results) {
		return nil
	}
	switch history.Decide(f.self(own), f.membersOfCluster(own, results)).Action {
	case history.SaveAndRejoin, history.SaveUnsaved, history.AwaitMajority:
		f.cfg.Log.Warn("this member's raft log contradicts another member's, so it starts over to sort that out")
		return ErrStartOver
	default:
		return nil
	}
}

func (f *forkCheck) self(own *history.History) history.Member {
	return history.Member{Name: f.cfg.Name, Address: f.cfg.peerAddress(), Boot: f.peers.boot, History: own}
}

// inQuorum reports whether this member's own answer says that it has a majority.
func (f *forkCheck) inQuorum(results []helloResult) bool {
	return slices.ContainsFunc(results, func(result helloResult) bool { return result.InQuorum && result.Boot == f.peers.boot })
}

func anyInQuorum(results []helloResult) bool {
	return slices.ContainsFunc(results, func(result helloResult) bool { return result.InQuorum })
}

// membersOfCluster returns the other members that have answered. One that has the data of another cluster,
// or from before a recovery, counts as having none.
func (f *forkCheck) membersOfCluster(own *history.History, results []helloResult) (members []history.Member) {
	epoch := f.selfCheck.ownData().epoch
	for _, result := range results {
		if result.err != nil || result.Boot == f.peers.boot {
			continue
		}
		member := history.Member{Name: result.Name, Boot: result.Boot, Checking: result.Checking}
		clusterID := result.ClusterID
		if result.History != nil {
			clusterID = result.History.ClusterID
		}
		if clusterID == own.ClusterID && result.Epoch >= epoch {
			member.History = result.History
			member.InQuorum = result.InQuorum
			member.Applied = result.Applied
			member.Acknowledged = result.Acknowledged
		}
		members = append(members, member)
	}
	return members
}
