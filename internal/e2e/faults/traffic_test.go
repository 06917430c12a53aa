package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// attemptTimeout is when a client turns to another member. What it sent may still arrive.
const attemptTimeout = 2 * time.Second

// pace is the longest that a client waits between two requests.
type pace time.Duration

const (
	// contended keeps several requests for one state in flight at most times.
	contended = pace(40 * time.Millisecond)
	// light leaves the processor to several runs side by side.
	light = pace(300 * time.Millisecond)
)

// traffic is clients that use every member at once, and the record of what they saw.
type traffic struct {
	pace  pace
	began time.Time
	// ctx ends the clients at once. stopping ends them after their current round.
	ctx      context.Context
	stopping atomic.Bool
	clients  sync.WaitGroup
	// Each client holds a read lock on rounds during a round.
	rounds sync.RWMutex
	// damaged is set while a member has damaged files, and so may answer 500.
	damaged atomic.Bool
	// values numbers the writes, and acknowledged counts those under a lock that succeeded.
	values, acknowledged atomic.Uint64

	mu         sync.Mutex
	ops        map[string][]operation
	violations []string
}

// contentOf gives each value its own bytes. Values that are close share chunks, and some need several raft entries.
func contentOf(value uint64) []byte {
	size := 4 << 10
	switch {
	case value%64 == 0:
		size = 600 << 10
	case value%8 == 0:
		size = 100 << 10
	}
	return fixture.Noise("L", value, value/32%32, size)
}

const (
	clientCount = 8
	pushedState = "acme/pushed"
)

// startTraffic has three clients contend for the lock of each of two states, and two push to and read a third.
// The clients of each state take turns at the protocols.
func startTraffic(ctx context.Context, servers []harness.HTTPClient, seed uint64, pace pace, protocols []protocol) *traffic {
	run := &traffic{pace: pace, began: time.Now(), ctx: ctx, ops: map[string][]operation{}}
	for id := range clientCount {
		client := &trafficClient{traffic: run, servers: servers, id: id, random: rand.New(rand.NewPCG(seed, uint64(id)))}
		client.state = pushedState
		client.protocol = protocols[id%len(protocols)]
		round := client.pushOrRead
		if id < 6 {
			client.state = fmt.Sprint("acme/locked-", id/3)
			round = client.lockedUpdate
		}
		run.clients.Go(func() {
			for !run.stopping.Load() && ctx.Err() == nil {
				run.rounds.RLock()
				round()
				run.rounds.RUnlock()
				client.pause()
			}
		})
	}
	return run
}

// suspend returns once every client has ended its round, and so holds no lock. None begins another until resume is called.
func (t *traffic) suspend() (resume func()) {
	t.rounds.Lock()
	return t.rounds.Unlock
}

// clientOf returns a further client, which asks one member about one state.
func (t *traffic) clientOf(server harness.HTTPClient, state string, protocol protocol) *trafficClient {
	return &trafficClient{
		traffic: t, servers: []harness.HTTPClient{server}, id: clientCount, state: state, protocol: protocol,
		random: rand.New(rand.NewPCG(0, 0)),
	}
}

func (t *traffic) now() int64 { return int64(time.Since(t.began)) }

func (t *traffic) violation(format string, args ...any) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.violations = append(t.violations, fmt.Sprintf(format, args...))
}

type trafficClient struct {
	traffic  *traffic
	servers  []harness.HTTPClient
	id       int
	state    string
	protocol protocol
	random   *rand.Rand
	locks    int
}

func (c *trafficClient) pause() { time.Sleep(time.Duration(c.random.Int64N(int64(c.traffic.pace)))) }

func (c *trafficClient) record(op operation, call int64) {
	op.state = c.state
	op.client = c.id
	op.protocol = c.protocol.String()
	op.called = call
	op.returned = c.traffic.now()
	if op.kind == opWrite && !op.refused {
		c.traffic.acknowledged.Add(1)
	}
	c.traffic.mu.Lock()
	defer c.traffic.mu.Unlock()
	c.traffic.ops[c.state] = append(c.traffic.ops[c.state], op)
}

func succeeded(reply harness.Response) bool { return reply.Status == 200 || reply.Status == 201 }

// once asks any member, and reports whether the answer is definite.
func (c *trafficClient) once(req request) (harness.Response, bool) {
	ctx, cancel := context.WithTimeout(c.traffic.ctx, attemptTimeout)
	defer cancel()
	server := c.servers[c.random.IntN(len(c.servers))]
	damaged := c.traffic.damaged.Load()
	reply, err := server.Try(ctx, req.method, req.path, req.body, "Terraform-Version", "1.15.5")
	damaged = damaged || c.traffic.damaged.Load()
	switch {
	case err != nil || reply.Status == 503:
		return reply, false
	case reply.Status == 500 && damaged:
		return reply, false
	case !slices.Contains([]int{200, 201, 404, 409, 423}, reply.Status):
		c.traffic.violation("%s %s was answered %d: %s", req.method, req.path, reply.Status, reply.Body)
		return reply, false
	}
	return reply, true
}

// retry repeats a request, as Terraform does, until the answer is definite. All tries count as one operation.
func (c *trafficClient) retry(req request) (harness.Response, bool) {
	for c.traffic.ctx.Err() == nil {
		if reply, definite := c.once(req); definite {
			return reply, true
		}
		c.pause()
	}
	return harness.Response{}, false
}

// read reports whether it got a definite answer.
func (c *trafficClient) read() bool {
	call := c.traffic.now()
	reply, definite := c.protocol.read(c)
	if !definite {
		return false
	}
	if reply.Status == 404 {
		c.record(operation{kind: opRead}, call)
		return true
	}
	var doc struct{ Serial uint64 }
	err := json.Unmarshal(reply.Body, &doc)
	if err != nil || !bytes.Equal(reply.Body, contentOf(doc.Serial)) {
		c.traffic.violation("torn read of %s: status %d, %d bytes: %.80s", c.state, reply.Status, len(reply.Body), reply.Body)
		return true
	}
	c.record(operation{kind: opRead, value: doc.Serial}, call)
	return true
}

func (c *trafficClient) pushOrRead() {
	if c.random.IntN(2) == 0 {
		c.read()
		return
	}
	value := c.traffic.values.Add(1)
	call := c.traffic.now()
	reply, definite := c.once(c.protocol.push(c.state, contentOf(value)))
	if definite && !succeeded(reply) {
		c.traffic.violation("a forced push was answered %d: %s", reply.Status, reply.Body)
	}
	c.record(operation{kind: opPush, value: value, unknown: !definite}, call)
}

func (c *trafficClient) lockedUpdate() {
	id, began := c.protocol.begin(c)
	if !began || !c.lock(id) {
		return
	}
	c.read()
	for range 1 + c.random.IntN(2) {
		value := c.traffic.values.Add(1)
		call := c.traffic.now()
		if reply, definite := c.retry(c.protocol.write(c.state, id, contentOf(value))); definite {
			c.record(operation{kind: opWrite, lockID: id, value: value, refused: !succeeded(reply)}, call)
		}
	}
	call := c.traffic.now()
	if reply, definite := c.retry(c.protocol.unlock(c.state, id)); definite {
		c.record(operation{kind: opUnlock, lockID: id, refused: !succeeded(reply)}, call)
	}
}

// lock waits for the lock under one ID, as -lock-timeout does. A try without an
// answer may take the lock at any later time, so the operation begins with the first such try.
func (c *trafficClient) lock(id string) bool {
	earliest := int64(-1)
	for ; c.traffic.ctx.Err() == nil; c.pause() {
		call := c.traffic.now()
		reply, definite := c.once(c.protocol.lock(c.state, id))
		if earliest < 0 && (!definite || reply.Status == 200) {
			earliest = call
		}
		if !definite {
			continue
		}
		if reply.Status == 200 {
			c.record(operation{kind: opLock, lockID: id}, earliest)
			return true
		}
		holder := c.protocol.holder(reply)
		c.record(operation{kind: opLock, lockID: id, refused: true, holder: holder}, call)
		if holder == "" {
			return false // told that its ID has ended, which the model will not accept
		}
		c.read()
	}
	return false
}
