// Package cluster runs the embedded etcd member: it founds, joins, watches and leaves a cluster.
//
// The data directory decides what a start means. With data, the member resumes.
// Without, it joins the cluster that the listed members have, as a learner under
// a new ID, or waits for Init. Only a lone member with no key file given founds
// a cluster by itself.
package cluster

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/config"
	"tfstate/internal/datadir"
	"tfstate/internal/keyring"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// Config describes a member.
type Config struct {
	Name    string
	Version string
	Dir     datadir.Dir
	Ring    *keyring.Ring
	// Members is sorted by name. It is empty for a lone member, which opens no port.
	Members    []config.Member
	PeerListen string
	// FoundAlone lets an empty data directory become a cluster without Init.
	FoundAlone bool

	ElectionTimeout time.Duration
	Hold            time.Duration
	// JoinTimeout is how long a learner may be silent before it is evicted.
	JoinTimeout  time.Duration
	CertLifetime time.Duration
	CompactEvery time.Duration
	Quota        int64
	Log          *slog.Logger
}

// phase is how far a member has got. Members tell each other theirs.
type phase string

const (
	phaseEmpty phase = "empty"
	// phaseStarting has data, or is about to, and no node yet.
	phaseStarting phase = "starting"
	phaseLearner  phase = "learner"
	phaseVoter    phase = "voter"
	phaseRemoved  phase = "removed"
)

// Member is this process's part of the cluster.
type Member struct {
	cfg Config
	log *slog.Logger
	// boot tells this process from any other that claims the same name.
	boot   string
	peers  *peerPort // nil for a lone member
	record record

	foundings chan chan error
	founded   atomic.Bool
	// reconfigure makes this member's changes to the membership one at a time.
	reconfigure sync.Mutex

	mu    sync.Mutex
	phase phase
	node  *node
	// waiting is why an empty member has not joined yet.
	waiting error
	forming bool
	// notes holds the last thing logged about each subject.
	notes map[string]string

	voting, serving, done chan struct{}
	stop                  context.CancelFunc
	err                   error
}

// Start checks the data directory, opens the peer port and sets the member going.
func Start(cfg Config) (*Member, error) {
	m := &Member{
		cfg: cfg, log: cfg.Log, boot: rand.Text(), phase: phaseEmpty, foundings: make(chan chan error), notes: map[string]string{},
		voting: make(chan struct{}), serving: make(chan struct{}), done: make(chan struct{}),
	}
	if err := m.loadRecord(); err != nil {
		return nil, err
	}
	if HasData(cfg.Dir) || cfg.FoundAlone {
		m.phase = phaseStarting
	}
	if len(cfg.Members) > 0 {
		var err error
		if m.peers, err = openPeerPort(cfg, m.peerRoutes()); err != nil {
			return nil, err
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	go func() {
		defer close(m.done)
		if err := m.run(ctx); ctx.Err() == nil {
			m.err = err
		}
	}()
	return m, nil
}

// errRemoved ends a node that the cluster no longer counts as a member.
var errRemoved = errors.New("removed from the cluster")

func (m *Member) run(ctx context.Context) error {
	for !m.record.Removed {
		n, err := m.obtainNode(ctx)
		if err != nil {
			return err
		}
		err = m.supervise(ctx, n)
		n.close()
		if !errors.Is(err, errRemoved) {
			return err
		}
		if m.record.Voted {
			m.record.Removed = true
			err = m.saveRecord()
		} else {
			m.log.Warn("this member was evicted before it had caught up, and joins afresh")
			m.enter(phaseEmpty, nil)
			err = m.discardUnvotedData()
		}
		if err != nil {
			return err
		}
	}
	// Exiting would only make a supervisor start the process again.
	m.enter(phaseRemoved, nil)
	reason := m.removed()
	m.log.Error(reason.Error(), "hint", problem.HintOf(reason))
	<-ctx.Done()
	return nil
}

func (m *Member) obtainNode(ctx context.Context) (*node, error) {
	switch {
	case HasData(m.cfg.Dir):
		return m.resume()
	case m.cfg.FoundAlone:
		return m.found()
	}
	return m.awaitCluster(ctx)
}

func (m *Member) enter(p phase, n *node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.phase, m.node = p, n
}

func (m *Member) current() (phase, *node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.phase, m.node
}

// note logs a message unless it is the same as the last one on that subject.
func (m *Member) note(subject string, level slog.Level, message, hint string) {
	m.mu.Lock()
	repeat := m.notes[subject] == message
	m.notes[subject] = message
	m.mu.Unlock()
	switch {
	case repeat:
	case hint == "":
		m.log.Log(context.Background(), level, message)
	default:
		m.log.Log(context.Background(), level, message, "hint", hint)
	}
}

func (m *Member) removed() error {
	return problem.New(problem.Unavailable, "member %s was removed from the cluster, and serves nothing", m.cfg.Name).
		Hint("switch it off; or, to join again, stop it, move %s away, and start it", m.cfg.Dir.Etcd())
}

// Voting is closed once this member has a vote. From then on, Backend may be used for local reads.
func (m *Member) Voting() <-chan struct{} { return m.voting }

// Serving is closed once this member votes and has committed something since it started.
// Before that, a lone member's reads may miss the last writes before a crash.
func (m *Member) Serving() <-chan struct{} { return m.serving }

// Done is closed when the member has failed or been stopped.
func (m *Member) Done() <-chan struct{} { return m.done }

// Backend returns the member as a place to store in. Voting must have been closed.
func (m *Member) Backend() (store.Backend, error) {
	_, n := m.current()
	if n == nil {
		return store.Backend{}, m.removed()
	}
	return store.Backend{
		KV: n.client.KV, Lease: n.client.Lease, LeaderChanged: n.server.LeaderChangedNotify,
		Patience: 2 * m.cfg.ElectionTimeout, Hold: m.cfg.Hold,
	}, nil
}

// Leading reports whether this member is the leader, as far as it knows.
func (m *Member) Leading() bool {
	_, n := m.current()
	return n != nil && n.leading()
}

// HasLeader reports whether this member knows of a leader.
func (m *Member) HasLeader() bool {
	_, n := m.current()
	return n != nil && n.server.Lead() != 0
}

// Standstill returns why this member will not serve without someone's help, or nil if it is only a matter of time.
func (m *Member) Standstill() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch m.phase {
	case phaseRemoved:
		return m.removed()
	case phaseEmpty:
		return m.waiting
	default:
		return nil
	}
}

// Ready fails unless this member can serve a write now.
func (m *Member) Ready(ctx context.Context) error {
	n, err := m.inQuorum(ctx)
	if err != nil {
		return err
	}
	return m.fitToWrite(n)
}

func (m *Member) fitToWrite(n *node) error {
	select {
	case <-m.serving:
	default:
		return problem.New(problem.Unavailable, "member %s is starting", m.cfg.Name)
	}
	if alarms := n.server.Alarms(); len(alarms) > 0 {
		return problem.New(problem.Unavailable, "the database has raised the alarm %s", alarms[0].GetAlarm())
	}
	return nil
}

// inQuorum returns the node if it votes and a majority answers it now.
func (m *Member) inQuorum(ctx context.Context) (*node, error) {
	if err := m.Standstill(); err != nil {
		return nil, err
	}
	p, n := m.current()
	if p == phaseStarting {
		return nil, problem.New(problem.Unavailable, "member %s is starting", m.cfg.Name)
	}
	if p != phaseVoter {
		return nil, problem.New(problem.Unavailable, "member %s is joining the cluster and has not caught up", m.cfg.Name)
	}
	ctx, cancel := context.WithTimeout(ctx, m.cfg.ElectionTimeout)
	defer cancel()
	if n.server.Lead() == 0 || n.sync(ctx) != nil {
		return nil, problem.New(problem.Unavailable, "member %s cannot reach a majority of the cluster", m.cfg.Name).
			Hint("`tfstate cluster status` shows which members are missing")
	}
	return n, nil
}

// Stop hands over leadership, stops the member and returns what made it fail, if anything did.
func (m *Member) Stop() error {
	m.HandOver()
	m.stop()
	<-m.done
	if m.peers != nil {
		m.peers.close()
	}
	if m.err != nil {
		return fmt.Errorf("member %s: %w", m.cfg.Name, m.err)
	}
	return nil
}

// pause waits for d, and reports false if ctx ended first.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
