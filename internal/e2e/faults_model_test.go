package e2e

import (
	"fmt"
	"math"
	"testing"

	"github.com/anishathalye/porcupine"
	"github.com/stretchr/testify/require"
)

type opKind string

const (
	opRead   opKind = "read"
	opLock   opKind = "lock"
	opUnlock opKind = "unlock"
	// opWrite is a write under a lock, and opPush one that replaces whatever is there.
	opWrite opKind = "write"
	opPush  opKind = "push"
)

// op is what one client saw. Versions are told apart by value, which is 0 for "no state".
type op struct {
	kind    opKind
	state   string
	lockID  string
	value   uint64
	refused bool
	// holder is the lock that a refused opLock was told of.
	holder string
	// unknown marks a request that got no definite answer. It may take effect at any later time, or never.
	unknown   bool
	client    int
	call, ret int64
}

func (o op) String() string {
	return fmt.Sprintf("%s %s lock=%s value=%d refused=%t holder=%s unknown=%t", o.kind, o.state, o.lockID, o.value, o.refused, o.holder, o.unknown)
}

// cell is the model of one state.
type cell struct {
	value  uint64
	holder string
}

var model = porcupine.Model{
	Init: func() any { return cell{} },
	Step: func(state, input, _ any) (bool, any) {
		switch c, o := state.(cell), input.(op); o.kind {
		case opRead:
			return c.value == o.value, c
		case opPush:
			return true, cell{o.value, c.holder}
		case opWrite: // only ever sent by a client that was granted the lock, and has not released it
			return !o.refused && c.holder == o.lockID, cell{o.value, c.holder}
		case opUnlock:
			return !o.refused && c.holder == o.lockID, cell{value: c.value}
		default:
			if o.refused {
				return c.holder != "" && c.holder == o.holder && o.holder != o.lockID, c
			}
			return c.holder == "", cell{c.value, o.lockID}
		}
	},
	DescribeOperation: func(input, _ any) string { return input.(op).String() },
}

// judgeable turns one state's ops into porcupine's. An unknown push that no read
// saw might as well never have happened; one that was seen happened before that read ended.
func judgeable(ops []op) (history []porcupine.Operation) {
	firstSeen := map[uint64]int64{}
	for _, o := range ops {
		if at, seen := firstSeen[o.value]; o.kind == opRead && (!seen || o.ret < at) {
			firstSeen[o.value] = o.ret
		}
	}
	for _, o := range ops {
		if o.unknown {
			at, seen := firstSeen[o.value]
			if !seen {
				continue
			}
			o.ret = max(at, o.call)
		}
		history = append(history, porcupine.Operation{ClientId: o.client, Input: o, Call: o.call, Return: o.ret})
	}
	return history
}

func TestTheJudgeKnowsRightFromWrong(t *testing.T) {
	t.Parallel()
	push := func(v uint64) op { return op{kind: opPush, value: v} }
	maybe := func(v uint64) op { return op{kind: opPush, value: v, unknown: true} }
	read := func(v uint64) op { return op{kind: opRead, value: v} }
	lock, unlock := op{kind: opLock, lockID: "a"}, op{kind: opUnlock, lockID: "a"}
	for name, c := range map[string]struct {
		ops   []op
		legal bool
	}{
		"locked write":          {[]op{lock, {kind: opLock, lockID: "b", refused: true, holder: "a"}, {kind: opWrite, lockID: "a", value: 1}, unlock, read(1)}, true},
		"unknown never lands":   {[]op{push(1), maybe(2), read(1)}, true},
		"unknown lands late":    {[]op{maybe(1), push(2), read(2), read(1)}, true},
		"unknown lands twice":   {[]op{maybe(1), read(1), push(2), read(1)}, false},
		"lost write":            {[]op{push(1), push(2), read(1)}, false},
		"false no state":        {[]op{push(1), read(0)}, false},
		"two holders":           {[]op{lock, {kind: opLock, lockID: "b"}}, false},
		"lock lost under write": {[]op{lock, {kind: opWrite, lockID: "a", value: 1, refused: true}}, false},
		"refused for nothing":   {[]op{lock, unlock, {kind: opLock, lockID: "b", refused: true, holder: "a"}}, false},
	} {
		for i := range c.ops {
			c.ops[i].call, c.ops[i].ret = int64(2*i), int64(2*i+1)
			if c.ops[i].unknown {
				c.ops[i].ret = math.MaxInt64
			}
		}
		require.Equal(t, c.legal, porcupine.CheckOperations(model, judgeable(c.ops)), name)
	}
}
