package bench

import (
	"testing"
	"time"

	"tfstate/internal/e2e/harness"
)

// These benchmarks have this build and the first release do the same work, turn by turn. They fail where this build is slower.

// asFast allows for noise: two clusters of one build differ by up to 6%.
const asFast = 0.93

func goalAgainstRelease(float64) float64 { return asFast }

// release is a cluster of one build, a member of it that follows, and a token for all states.
type release struct {
	cluster  *harness.Cluster
	follower *harness.Member
	token    string
}

func startBothReleases(b *testing.B) (both [2]release) {
	for who, binary := range [2]string{harness.Binary(b), harness.FirstRelease(b)} {
		cluster := harness.NewCluster(b, 3)
		for _, member := range cluster.Members {
			member.Program = []string{binary}
		}
		cluster.Form()
		follower := cluster.Without(cluster.WaitHealthy())[0]
		both[who] = release{cluster: cluster, follower: follower, token: follower.CreateToken("bench", "write:*")}
	}
	return both
}

func targetsOf(b *testing.B, both [2]release) (targets [2]target) {
	for who, started := range both {
		targets[who] = ourTarget(b, started.follower, started.token)
	}
	return targets
}

func BenchmarkReleaseRequests(b *testing.B) {
	compareRequests(b, targetsOf(b, startBothReleases(b)), goalAgainstRelease)
}

func BenchmarkReleaseCrowd(b *testing.B) {
	both := startBothReleases(b)
	reportMemory := func(line, unit string) {
		report(b, largestMemory(both[ours].cluster, line), unit)
		report(b, largestMemory(both[other].cluster, line), unit+"-other")
	}
	time.Sleep(untilSettled)
	reportMemory("VmRSS", "MiB-idle")
	reportMemory("RssAnon", "MiB-idle-own")
	compareCrowds(b, targetsOf(b, both), goalAgainstRelease)
	reportMemory("VmHWM", "MiB-peak")
}

func BenchmarkReleaseLine(b *testing.B) {
	var appliers [2]applier
	for who, started := range startBothReleases(b) {
		appliers[who] = chainApplier(b, started.follower, started.token)
	}
	times := compareApplies(b, appliers, lineOfFive, 15)
	times.first.requireSpeedup(b, "first-apply", asFast)
	times.again.requireSpeedup(b, "again", asFast)
	times.unedited.requireSpeedup(b, "none-changed", asFast)
	times.edited.requireSpeedup(b, "changed", asFast)
}
