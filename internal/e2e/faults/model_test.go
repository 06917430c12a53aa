package faults

import (
	"fmt"
	"math"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

type operationKind string

const (
	opRead   operationKind = "read"
	opLock   operationKind = "lock"
	opUnlock operationKind = "unlock"
	// opWrite is a write under a lock, and opPush one that replaces whatever is there.
	opWrite operationKind = "write"
	opPush  operationKind = "push"
)

// unnamedHolder stands for any other lock. The protocol of the cloud block does not say which is in the way.
const unnamedHolder = "(unnamed)"

// operation is what one client saw. Versions are told apart by value, which is 0 for "no state".
type operation struct {
	kind    operationKind
	state   string
	lockID  string
	value   uint64
	refused bool
	// holder is the lock that a refused opLock was told of, or unnamedHolder.
	holder string
	// unknown marks a request that got no definite answer. It may take effect at any later time, or never.
	unknown  bool
	client   int
	protocol string
	// called and returned are nanoseconds since the traffic began.
	called, returned int64
}

func (op operation) String() string {
	return fmt.Sprintf("%s %s through %s lock=%s value=%d refused=%t holder=%s unknown=%t", op.kind, op.state, op.protocol,
		op.lockID, op.value, op.refused, op.holder, op.unknown)
}

// modelState is all that the model knows of one state: its current version, and the ID of its lock.
type modelState struct {
	value  uint64
	holder string
}

// step reports whether a client may see this operation's outcome in this state, and returns the state after it.
func (s modelState) step(op operation) (legal bool, next modelState) {
	switch op.kind {
	case opRead:
		return s.value == op.value, s
	case opPush:
		return true, modelState{value: op.value, holder: s.holder}
	case opWrite:
		// It is only ever sent by a client that was granted the lock, and has not released it.
		return !op.refused && s.holder == op.lockID, modelState{value: op.value, holder: s.holder}
	case opUnlock:
		return !op.refused && s.holder == op.lockID, modelState{value: s.value}
	default: // opLock
		if op.refused {
			heldByAnother := s.holder != "" && s.holder != op.lockID
			return heldByAnother && (s.holder == op.holder || op.holder == unnamedHolder), s
		}
		return s.holder == "", modelState{value: s.value, holder: op.lockID}
	}
}

var model = porcupine.Model{
	Init:              func() any { return modelState{} },
	Step:              func(state, input, _ any) (bool, any) { return state.(modelState).step(input.(operation)) },
	DescribeOperation: func(input, _ any) string { return input.(operation).String() },
}

// porcupineHistory turns one state's ops into porcupine's. An unknown push that no read
// saw might as well never have happened; one that was seen happened before that read ended.
func porcupineHistory(ops []operation) (history []porcupine.Operation) {
	firstSeen := map[uint64]int64{}
	for _, op := range ops {
		if op.kind != opRead {
			continue
		}
		at, seen := firstSeen[op.value]
		if !seen || op.returned < at {
			firstSeen[op.value] = op.returned
		}
	}
	for _, op := range ops {
		if op.unknown {
			at, seen := firstSeen[op.value]
			if !seen {
				continue
			}
			op.returned = max(at, op.called)
		}
		history = append(history, porcupine.Operation{ClientId: op.client, Input: op, Call: op.called, Return: op.returned})
	}
	return history
}

// The model accepts what a correct store may do, and rejects lost writes and locks with two holders.
func TestTheModelAcceptsOnlyLegalHistories(t *testing.T) {
	t.Parallel()
	push := func(value uint64) operation { return operation{kind: opPush, value: value} }
	maybe := func(value uint64) operation { return operation{kind: opPush, value: value, unknown: true} }
	read := func(value uint64) operation { return operation{kind: opRead, value: value} }
	lock := operation{kind: opLock, lockID: "a"}
	unlock := operation{kind: opUnlock, lockID: "a"}
	for name, history := range map[string]struct {
		ops   []operation
		legal bool
	}{
		"locked write": {[]operation{
			lock, {kind: opLock, lockID: "b", refused: true, holder: "a"}, {kind: opWrite, lockID: "a", value: 1},
			unlock, read(1),
		}, true},
		"unknown never lands":     {[]operation{push(1), maybe(2), read(1)}, true},
		"unknown lands late":      {[]operation{maybe(1), push(2), read(2), read(1)}, true},
		"unknown lands twice":     {[]operation{maybe(1), read(1), push(2), read(1)}, false},
		"lost write":              {[]operation{push(1), push(2), read(1)}, false},
		"false no state":          {[]operation{push(1), read(0)}, false},
		"two holders":             {[]operation{lock, {kind: opLock, lockID: "b"}}, false},
		"lock lost under write":   {[]operation{lock, {kind: opWrite, lockID: "a", value: 1, refused: true}}, false},
		"refused by its own lock": {[]operation{lock, {kind: opLock, lockID: "a", refused: true, holder: unnamedHolder}}, false},
		"refused for nothing":     {[]operation{lock, unlock, {kind: opLock, lockID: "b", refused: true, holder: "a"}}, false},
	} {
		for i := range history.ops {
			history.ops[i].called = int64(2 * i)
			history.ops[i].returned = int64(2*i + 1)
			if history.ops[i].unknown {
				history.ops[i].returned = math.MaxInt64
			}
		}
		require.Equal(t, history.legal, porcupine.CheckOperations(model, porcupineHistory(history.ops)), name)
	}
}
