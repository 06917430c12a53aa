package cluster

import (
	"sync"
)

// phase is how far a member has got. Members tell each other theirs.
type phase string

const (
	// phaseEmpty is a member without data, which waits to join or to found a cluster.
	phaseEmpty phase = "empty"
	// phaseStarting is a member that has data, or is about to, and does not run etcd yet.
	phaseStarting phase = "starting"
	phaseLearner  phase = "learner"
	phaseVoter    phase = "voter"
	// phaseOut is a member that has stood down.
	phaseOut phase = "out"
)

// lifecycle is the state that all parts of a member share: its phase, and the etcd that it runs now.
type lifecycle struct {
	// Each of these is closed once. Member's methods of the same names say when.
	voting, serving, stoodDown, done chan struct{}

	mu    sync.Mutex
	phase phase
	node  *node // nil unless the phase is that of a learner or a voter
	// idleReason is why an empty member has not joined yet, why a member cannot start, or why it has stood down.
	idleReason error
	// forming is set from when this process founds the cluster until all listed members vote.
	forming bool
}

func newLifecycle() *lifecycle {
	return &lifecycle{
		phase:     phaseEmpty,
		voting:    make(chan struct{}),
		serving:   make(chan struct{}),
		stoodDown: make(chan struct{}),
		done:      make(chan struct{}),
	}
}

func (l *lifecycle) enter(next phase, n *node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase = next
	l.node = n
}

// enterOut takes the node away from all parts, so that nothing more is served.
func (l *lifecycle) enterOut(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idleReason = why
	l.phase = phaseOut
	l.node = nil
}

// enterForming notes that this process has just founded the cluster.
func (l *lifecycle) enterForming() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.phase = phaseStarting
	l.forming = true
	l.idleReason = nil
}

// stillForming reports whether this process has founded the cluster, and fewer than the listed members have come to vote.
// Once it has seen them all vote it stays false, even if one is lost later.
func (l *lifecycle) stillForming(listed int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.node != nil && countVoters(l.node.members()) >= listed {
		l.forming = false
	}
	return l.forming
}

func (l *lifecycle) current() (phase, *node) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.phase, l.node
}

func (l *lifecycle) currentPhase() phase {
	current, _ := l.current()
	return current
}

// currentNode returns nil while etcd is not running.
func (l *lifecycle) currentNode() *node {
	_, n := l.current()
	return n
}

func (l *lifecycle) setIdleReason(why error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.idleReason = why
}

// whyIdle returns why the member is still empty, cannot start or has stood down. It returns nil while etcd runs.
func (l *lifecycle) whyIdle() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.node == nil {
		return l.idleReason
	}
	return nil
}

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
