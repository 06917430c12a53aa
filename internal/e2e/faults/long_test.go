//go:build faults && linux

package faults

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

var (
	faultCount   = flag.Int("faults.count", 272, "how many faults the long run injects, over all its seeds")
	onlyFaults   = flag.String("faults.only", "", "inject only the faults whose names match this `pattern`")
	firstRelease = flag.Bool("faults.first-release", false, "test the first release, without slow disks and clocks that jump")
)

// faultsPerSeed is four of each kind. Each seed has a new cluster, since all history is kept and makes every start slower.
const faultsPerSeed = 68

// Faults of every kind break no promise to the clients. The seeds run side by side, as many as -parallel allows.
func TestFaultsLong(t *testing.T) {
	var binary string
	switch {
	case harness.HasOwnNamespaces(): // this is one seed's process, which has been handed its binary
		binary = harness.Binary(t)
	case *firstRelease:
		binary = harness.FirstRelease(t)
	default:
		binary = buildWithMachineFaults(t)
	}
	for done := 0; done < *faultCount; done += faultsPerSeed {
		seed := *faultSeed + uint64(done/faultsPerSeed)
		t.Run(fmt.Sprint("seed-", seed), func(t *testing.T) {
			t.Parallel()
			if !harness.InOwnNamespacesWith(t, binary) {
				return
			}
			cluster, links := startClusterOnHosts(t, faultEnv...)
			protocols := bothProtocols
			if *firstRelease {
				protocols = firstProtocol
			}
			r := startRunWith(t, cluster, seed, light, protocols)
			r.inject(chosenFaults(t, links), min(faultsPerSeed, *faultCount-done))
			require.Empty(t, r.finish())
		})
	}
}

func chosenFaults(t *testing.T, links network) map[string]fault {
	faults := links.faults()
	maps.Copy(faults, processFaults)
	maps.Copy(faults, fileFaults)
	if !*firstRelease {
		maps.Copy(faults, machineFaults)
	}
	wanted, err := regexp.Compile(*onlyFaults)
	require.NoError(t, err)
	maps.DeleteFunc(faults, func(name string, _ fault) bool { return !wanted.MatchString(name) })
	require.NotEmpty(t, faults, "no fault matches -faults.only")
	return faults
}

// The suite is worth something only if it can fail. So it must catch a build whose commit checks nothing.
func TestFaultsCatchACommitWithoutItsCondition(t *testing.T) {
	source := harness.RepoPath("internal/state/snapshot.go")
	conditions := regexp.MustCompile(`(?m)^\tchange\.IfUnchanged\(.*\n`)
	require.Len(t, conditions.FindAll(harness.ReadFile(t, source), -1), 3)
	broken := harness.BuildWithOverlay(t, map[string][]byte{source: conditions.ReplaceAll(harness.ReadFile(t, source), nil)})

	cluster := harness.NewCluster(t, 3, faultEnv...)
	for _, member := range cluster.Members {
		member.Program = []string{broken}
	}
	cluster.Form()
	r := startRun(t, cluster, *faultSeed, contended)
	r.inject(processFaults, 2*len(processFaults))
	violations := r.finish()
	report := strings.Join(violations, "\n")
	t.Logf("%d violations, as there should be:\n%.1500s", len(violations), report)
	require.Contains(t, report, "is not linearizable (Illegal)")
}

// It must also catch the first release, which a flipped key made answer "no state", and which damage and forks crashed.
func TestFaultsCatchTheFirstRelease(t *testing.T) {
	harness.FirstRelease(t)
	for name, expected := range map[string]struct {
		count   int
		failure string
	}{
		"flip when idle":  {1, `locked-0 is not linearizable \(Illegal\)`},
		"unusable files":  {5, `member . has exited`},
		"fork at a start": {10, `member . has exited|member . does not answer|serves nothing|before a fork, and not listed`},
		"short fork":      {3, `member . has exited`},
		"long fork":       {1, `member . does not answer`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The long run ends its test when a member exits, so it gets a process of its own.
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestFaultsLong$", "-faults.first-release",
				"-faults.only="+name, fmt.Sprint("-faults.count=", expected.count))
			cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir())
			harness.DieWithParent(cmd)
			output, err := cmd.CombinedOutput()
			require.Error(t, err, "the run has passed")
			found := regexp.MustCompile(expected.failure).Find(output)
			require.NotEmpty(t, found, "the run has failed for another reason:\n%s", output)
			t.Logf("as it should, the run fails: %s", found)
		})
	}
}
