//go:build faults

package faults

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/store/cluster/damagetest"
)

// fileFaults change a member's data directory behind its back.
var fileFaults = map[string]fault{
	"any damage":      func(r *faultRun, victim *harness.Member) { damageFiles(r, victim, damagetest.EtcdKinds()) },
	"unusable files":  func(r *faultRun, victim *harness.Member) { damageFiles(r, victim, damagetest.UnusableKinds()) },
	"flip when idle":  flipKeyWhenIdle,
	"revert":          revert,
	"fork at a start": func(r *faultRun, victim *harness.Member) { fork(r, victim, 0) },
	"short fork":      func(r *faultRun, victim *harness.Member) { fork(r, victim, 1) },
	"long fork":       func(r *faultRun, victim *harness.Member) { fork(r, victim, 60) },
}

// damageFiles does one of these kinds of damage to a member that was stopped or killed.
func damageFiles(r *faultRun, victim *harness.Member, kinds []damagetest.Kind) {
	if r.random.IntN(2) == 0 {
		victim.Stop()
	}
	victim.Kill()
	for {
		done, err := kinds[r.random.IntN(len(kinds))].Apply(victim.DataDir(), r.random)
		if !errors.Is(err, damagetest.ErrNoPlace) {
			require.NoError(r.t, err)
			r.note("%s", done)
			break
		}
	}
	r.traffic.damaged.Store(true)
	victim.Start()
	r.awaitRepair()
}

// awaitRepair waits until no copy is damaged. Otherwise the next faults could take away the sound ones.
func (r *faultRun) awaitRepair() {
	r.cluster.WaitSound()
	r.traffic.damaged.Store(false)
}

// flipKeyWhenIdle damages the key of a state in a cluster that has compacted all its revisions, so that etcd compares no hashes.
func flipKeyWhenIdle(r *faultRun, victim *harness.Member) {
	defer r.suspendTraffic()()
	r.cluster.WaitHealthy().WaitCompacted()
	victim.WaitCompacted()
	victim.Stop()
	const state = "acme/locked-0"
	kind := damagetest.Kind{Harm: damagetest.Flip, Place: damagetest.LiveKey("tfstate/state/" + state)}
	done, err := kind.Apply(victim.DataDir(), r.random)
	require.NoError(r.t, err)
	r.note("%s", done)
	r.traffic.damaged.Store(true)
	victim.Start()
	r.readThrough(victim, state)
	r.awaitRepair()
}

// suspendTraffic returns when no client has a request under way, and each state has been written.
func (r *faultRun) suspendTraffic() (resume func()) {
	harness.Eventually(r.t, func() error {
		_, err := harness.Get[api.State](r.servers[r.cluster.Members[0]], "/api/v1/state?name=acme/locked-0")
		return err
	})
	stuck := time.AfterFunc(harness.Timeout, r.abort)
	resume = r.traffic.suspend()
	if !stuck.Stop() {
		resume()
		r.t.Fatal("a client never got its lock or its answer")
	}
	return resume
}

// readThrough adds one member's answers about a state, in each protocol, to what the clients have seen.
func (r *faultRun) readThrough(member *harness.Member, state string) {
	r.t.Helper()
	for _, protocol := range r.protocols {
		reader := r.traffic.clientOf(r.servers[member], state, protocol)
		harness.Eventually(r.t, func() error {
			r.cluster.RequireRunning()
			return harness.Check(reader.read(), "member %s does not answer through %s", member.Name, protocol)
		})
	}
}

// revert makes a member forget writes that it has acknowledged. The other two have them, so the clients must notice nothing.
func revert(r *faultRun, victim *harness.Member) {
	putBack := victim.Snapshot()
	r.awaitWrites()
	r.hold()
	putBack()
	victim.Start()
}

// fork makes two members forget writes that the third has, while that is down. They then take other writes.
// No order of operations explains that. So the clients wait, and the fork's writes go to a state of their own.
// The promise here is that its history lists every one of them once the third member is back.
//
// If the two take no later writes, all three start together. If they take many, they have the longer log.
func fork(r *faultRun, a *harness.Member, later int) {
	defer r.suspendTraffic()()
	others := r.cluster.Without(a)
	r.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	b, c := others[0], others[1]
	// After these reads both have all that the clients wrote, so none of that is forgotten.
	r.readThrough(b, pushedState)
	r.readThrough(c, pushedState)

	state := fmt.Sprint("forked-", r.traffic.values.Add(1))
	putBack := b.Snapshot()
	c.Stop()
	written := r.push(a, state, 5+r.random.IntN(15))
	a.Kill()
	putBack()
	b.Start()
	c.Start()
	r.note("%s is reverted, and takes %d writes with %s; %d were made before", b.Name, later, c.Name, len(written))
	written = append(written, r.push(b, state, later)...)
	a.Start()

	r.readThrough(a, pushedState)
	r.cluster.WaitHealthy()
	harness.Eventually(r.t, func() error { return r.checkListed(state, written) })
}

// push has one member acknowledge new versions of a state, and returns their values.
func (r *faultRun) push(member *harness.Member, state string, count int) (values []uint64) {
	for range count {
		value := r.traffic.values.Add(1)
		harness.Eventually(r.t, func() error {
			member.RequireRunning()
			reply, err := r.servers[member].Try(r.t.Context(), "PUT", "/api/v1/state/content?force=true&name="+state, contentOf(value))
			return harness.Check(err == nil && reply.Status == 200, "push to %s: %d %s %v", member.Name, reply.Status, reply.Body, err)
		})
		values = append(values, value)
	}
	return values
}

// checkListed fails unless a state's history has each of these values, whole, as a version or as a refused write.
func (r *faultRun) checkListed(state string, values []uint64) error {
	r.cluster.RequireRunning()
	apiClient := r.cluster.API(r.token)
	versions, err := client.List(r.t.Context(), apiClient, api.ListVersions, api.ListVersionsParams{StateParams: api.OfState(state)}, 0)
	if err != nil {
		return fmt.Errorf("acknowledged before a fork, and not listed: %w", err)
	}
	for _, value := range values {
		at := slices.IndexFunc(versions, func(version api.Version) bool { return version.Serial == value })
		if at < 0 {
			return fmt.Errorf("acknowledged before a fork, and not listed: serial %d of %s", value, state)
		}
		params := api.VersionParams{StateParams: api.OfState(state), Version: versions[at].Version}
		content, err := client.Download(r.t.Context(), apiClient, api.PullState, params)
		if err != nil {
			return err
		}
		harness.RequireSameBytes(r.t, contentOf(value), content)
	}
	return nil
}
