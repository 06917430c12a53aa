package submitted

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

// A run goes on when the leader dies. It is not started twice, and its log can still be followed.
func TestARunOutlivesTheLeader(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3)
	project := harness.NewProject(t).WriteGatedChain("tofu")
	for _, member := range cluster.Members {
		member.Env = slices.Concat(project.Env, []string{
			"HOME=" + member.Home, "TFSTATE_WORKER_PASS_ENV=GATE", "TFSTATE_WORKER_POOL=" + member.Name,
		})
		member.Args = append(member.Args, "--worker")
	}
	cluster.Form()
	leader := cluster.WaitHealthy()
	busy := cluster.Without(leader)[0]
	third := cluster.Without(leader)[1]
	token := leader.CreateToken("ci", "admin:*")
	project.Env = append(project.Env, harness.RemoteEnv(token, leader, busy, third)...)
	chain := project.Instance(cluster.API(token), "c")
	chainFile := string(harness.ReadFile(t, filepath.Join(project.Dir, "chain.yaml")))
	project.Write("chain.yaml", chainFile+"pool: "+busy.Name)
	project.OK("chain", "submit", ".")
	project.WaitAtGate()
	follow := harness.Start(t, project.Command("chain", "logs", "c", "--follow", "--run", "1"))
	harness.Eventually(t, func() error {
		return harness.Check(strings.Contains(third.OK("chain", "logs", "c"), "held: Creating"), "the log is not live")
	})

	leader.Kill()
	// A change during the run shows that a new controller is at work, and gets one more run afterwards.
	project.Write("next/main.tf", harness.Resource("changed"))
	project.OK("chain", "submit", ".")
	status := chain.WaitUntil(func(s api.ChainStatus) bool { return s.ObservedGeneration == 2 })
	applying := api.ModuleResult{Name: "held", Status: api.ModuleRunning, Step: api.StepApply}
	require.Equal(t, applying, harness.At(t, status.Modules, 0))
	project.OpenGate()
	chain.WaitForPhase(api.PhaseSucceeded, "applied (+1 ~0 -1)")
	require.Equal(t, []string{"apply succeeded", "apply succeeded"}, chain.Runs())
	calls := string(harness.ReadFile(t, filepath.Join(project.Home, "calls")))
	require.Equal(t, 1, strings.Count(calls, " held apply "))
	require.Equal(t, 1, strings.Count(harness.RequireSuccess(t, follow()), "terraform_data.held: Creation complete"))
}

// The run of a killed or frozen worker fails and loses its locks. What a thawed worker writes is kept aside.
func TestRunsOfSilentWorkersFail(t *testing.T) {
	t.Parallel()
	member := harness.StartMember(t, "TFSTATE_WORKER_ENABLED=false")
	apiClient := member.API(member.AdminToken())
	workers := harness.RemoteEnv(member.CreateToken("worker", "work:*"), member)
	begin := func(name string) (harness.Instance, *harness.Worker) {
		project := member.Project().Write("chain.yaml", harness.ChainFile("terraform", "name: m, path: m")+"pool: "+name,
			"m/main.tf", harness.HeldResource)
		worker := project.StartWorker(name, workers, "--pool", name)
		project.OK("chain", "submit", ".", "--instance", name)
		project.WaitAtGate()
		return project.Instance(apiClient, "c/"+name), worker
	}
	killed, toKill := begin("killed")
	frozen, toFreeze := begin("frozen")
	member.Admin().Want(200, "LOCK", "/states/bystander", harness.LockJSON("bystander"))
	toKill.Kill()
	toFreeze.Signal(syscall.SIGSTOP)
	frozen.OpenGate() // its engine goes on, up to the write that nobody takes
	killed.WaitForPhase(api.PhaseFailed, "worker killed stopped answering")
	status := frozen.WaitForPhase(api.PhaseFailed, "worker frozen stopped answering")
	require.Equal(t, api.ModuleInterrupted, harness.At(t, status.Modules, 0).Status)
	member.WaitForLocks(1)
	require.Equal(t, "bystander", harness.At(t, member.Locks(), 0).ID)
	require.Equal(t, []string{"apply failed"}, killed.Runs())

	// It is replaced, and then thaws.
	frozen.StartWorker("spare", workers, "--pool", "frozen")
	frozen.OK("chain", "retry", "c/frozen", "--wait")
	current := member.OK("state", "pull", "chains/c/frozen/m")
	toFreeze.Signal(syscall.SIGCONT)
	harness.Eventually(t, func() error {
		return harness.Check(strings.Contains(toFreeze.Log(), "did not take the end of the run"), "%s", toFreeze.Log())
	})
	late := member.NewestVersion("chains/c/frozen/m")
	require.Equal(t, api.StatusRefused, late.Status)
	require.Contains(t, member.OK("state", "pull", "chains/c/frozen/m", "--version", fmt.Sprint(late.Version)), `"held"`)
	require.Equal(t, current, member.OK("state", "pull", "chains/c/frozen/m"))
	require.Equal(t, []string{"apply failed", "apply succeeded"}, frozen.Runs())
}

// However a run is stopped, its engine is interrupted at most once, its state is saved and its locks are released.
func TestStoppingARunSavesItsState(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t, "TFSTATE_WORKER_DRAIN=0s")
	workers := harness.RemoteEnv(member.CreateToken("worker", "work:outside"), member)
	startWorker := func(drain string) func() {
		worker := project.StartWorker("w", workers, "--pool", "outside", "--drain", drain)
		return func() {
			worker.Signal(syscall.SIGTERM)
			if drain != "0s" {
				harness.Eventually(t, func() error {
					return harness.Check(strings.Contains(worker.Log(), "waiting for its runs"), "it has not noticed")
				})
				project.OpenGate()
			}
			worker.WaitExit()
		}
	}
	for _, way := range []struct {
		name, pool, phase, message string
		// prepare runs before the chain is submitted, and stop once its apply is at the gate.
		prepare func() (stop func())
	}{
		{
			name: "cancel", pool: "default", phase: api.PhaseFailed, message: "cancelled by admin@a",
			prepare: func() func() { return func() { member.OK("chain", "cancel", "c/cancel") } },
		},
		{
			name: "member", pool: "default", phase: api.PhaseFailed, message: "the worker was stopped",
			prepare: func() func() { return member.Restart },
		},
		{
			name: "worker", pool: "outside", phase: api.PhaseFailed, message: "the worker was stopped",
			prepare: func() func() { return startWorker("0s") },
		},
		{
			name: "drained", pool: "outside", phase: api.PhaseSucceeded, message: "applied",
			prepare: func() func() { return startWorker("2m") },
		},
	} {
		stop := way.prepare()
		_ = os.Remove(filepath.Join(project.Home, "started"))
		project.Write("chain.yaml", harness.ChainFile("tofu", "name: m, path: m")+"pool: "+way.pool, "m/main.tf",
			harness.HeldResource)
		project.OK("chain", "submit", ".", "--instance", way.name)
		project.WaitAtGate()
		stop()
		project.Instance(member.API(member.AdminToken()), "c/"+way.name).WaitForPhase(way.phase, way.message)
		log := member.OK("chain", "logs", "c/"+way.name)
		interrupts := 0
		if way.phase == api.PhaseFailed {
			interrupts = 1
		}
		require.Equal(t, interrupts, strings.Count(log, "Interrupt received"), way.name)
		require.NotContains(t, log, "Two interrupts")
		require.Contains(t, member.OK("state", "pull", "chains/c/"+way.name+"/m"), `"held"`)
		require.Empty(t, member.Locks())
	}
	require.Contains(t, member.OK("audit", "--action", "chain.cancel"), "chains/c/cancel")
}

// A worker takes no more runs than its concurrency allows, and ends one that outlasts its timeout.
func TestWorkersKeepToTheirLimits(t *testing.T) {
	t.Parallel()
	member, project := startMemberWithWorker(t, "TFSTATE_WORKER_CONCURRENCY=1")
	apiClient := member.API(member.AdminToken())
	project.Write("chain.yaml", harness.ChainFile("terraform", "name: m, path: m"), "m/main.tf", harness.HeldResource)
	project.OK("chain", "submit", ".")
	project.WaitAtGate()
	project.OK("chain", "submit", ".", "--instance", "second")
	second := project.Instance(apiClient, "c/second")
	second.WaitForPhase(api.PhasePending, "a run is due")

	// Another worker takes it, and gives up on it.
	project.StartWorker("hasty", harness.RemoteEnv(member.CreateToken("worker", "work:default"), member), "--run-timeout", "1s")
	second.WaitForPhase(api.PhaseFailed, "longer than the worker's limit of 1s")
	project.OpenGate()
	project.Instance(apiClient, "c").WaitForPhase(api.PhaseSucceeded, "")
}
