package e2e

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

const emptyBackend = "terraform {\n  backend \"http\" {}\n}\n"

func (p *project) heldChain(engine string) *project {
	return p.write("chain.yaml", chainOf(engine, "name: held, path: held, secrets: {token: {prefix: planted-}}", "name: next, path: next"),
		"held/main.tf", heldResource+`variable "token" { sensitive = true }`, "next/main.tf", resource("next"))
}

var applyHere = []string{"chain", "apply", ".", "--auto-approve"}

func TestInterruptReachesTheEngineOnce(t *testing.T) {
	withEachClient(t, func(t *testing.T, engine string) {
		m := lone(t)
		for name, args := range map[string][]string{"chains/c/default/held": applyHere, "app": {"exec", "app", "--", engine, "apply", "-auto-approve"}} {
			p := m.project().heldChain(engine).write("main.tf", emptyBackend+heldResource)
			p.ok("exec", "app", "--", engine, "init")
			cmd, wait := p.upToGate(args...)
			// As a terminal or systemd would, and an impatient user.
			for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
				_ = syscall.Kill(-cmd.Process.Pid, sig)
			}
			r := wait()
			failedWith(t, r, "Interrupt received")
			require.NotContains(t, r.output(), "Two interrupts")
			require.Contains(t, m.ok("state", "pull", name), `"first"`)
			require.Empty(t, m.locks())
		}
		p := m.project().heldChain(engine)
		p.proceed()
		require.Regexp(t, `(?m)^next +applied`, p.apply())
	})
}

// By default systemd signals every process of a unit.
func TestSignalToEveryProcessIsOneInterrupt(t *testing.T) {
	t.Parallel()
	m := lone(t)
	p := m.project().write("chain.yaml", chainOf("terraform", "name: m, path: m"), "m/main.tf", heldResource)
	cmd, wait := p.upToGate(applyHere...)
	require.NoError(t, errors.Join(cmd.Process.Signal(syscall.SIGTERM), syscall.Kill(p.enginePID(), syscall.SIGTERM)))
	r := wait()
	failedWith(t, r, "Interrupt received")
	require.NotContains(t, r.output(), "Two interrupts")
	require.Contains(t, m.ok("state", "pull", "chains/c/default/m"), `"held"`)
}

func TestOneRunAtATime(t *testing.T) {
	t.Parallel()
	m := lone(t)
	first, second := m.project().heldChain("tofu"), m.project().heldChain("tofu")
	_, wait := first.upToGate(applyHere...)
	failedWith(t, second.run(applyHere...), "chains/c/default is locked by", "for chain apply")
	second.proceed()
	second.apply("--instance", "other")
	patient := start(t, second.command(append(applyHere, "--lock-timeout", "2m")...))
	first.proceed()
	succeeded(t, wait())
	require.Regexp(t, `(?m)^next +unchanged`, succeeded(t, patient()))
}

// The locks of the killed runs lapse, while that of a live run outlasts them by its heartbeat.
func TestKilledRunsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	m := lone(t)
	alive := m.project().write("main.tf", emptyBackend+heldResource)
	alive.ok("exec", "alive", "--", "terraform", "init")
	_, finish := alive.upToGate("exec", "alive", "--", "terraform", "apply", "-auto-approve")

	byExec, byChain := m.project().write("main.tf", emptyBackend+heldResource), m.project().heldChain("tofu")
	byExec.ok("exec", "killed", "--", "tofu", "init")
	for p, args := range map[*project][]string{byExec: {"exec", "killed", "--", "sh", "-c", "tofu apply -auto-approve > log 2>&1; true"}, byChain: applyHere} {
		cmd, wait := p.upToGate(args...)
		require.NoError(t, cmd.Process.Kill())
		wait()
	}
	for _, lock := range m.locks() {
		require.LessOrEqual(t, lock.LeaseTTL, int64(20), lock.Name)
	}
	byExec.waitEngineGone()
	byChain.waitEngineGone()
	require.Contains(t, string(readFile(t, filepath.Join(byExec.dir, "errored.tfstate"))), `"first"`)
	found, err := filesWith(byChain.home, "planted-")
	require.NoError(t, err)
	require.Empty(t, found)
	eventually(t, func() error { return expect(len(m.locks()) == 1, "%v", m.locks()) })
	require.Equal(t, "alive", m.locks()[0].Name)
	alive.proceed()
	succeeded(t, finish())
	require.Empty(t, m.history("alive")[0].Flags)

	// What the killed chain had created is not forgotten.
	byChain.proceed()
	failedWith(t, byChain.run(applyHere...), "errored.tfstate", "tfstate state rollback chains/c/default/held --version 1")
	m.ok("state", "rollback", "chains/c/default/held", "--version", "1", "--yes")
	require.NotContains(t, byChain.apply(), "terraform_data.first will be created")
}

func TestLostLockInterruptsTheChild(t *testing.T) {
	t.Parallel()
	m := lone(t)
	p := m.project().write("main.tf", emptyBackend+heldResource)
	p.ok("exec", "app", "--", "terraform", "init")
	_, wait := p.upToGate("exec", "app", "--", "terraform", "apply", "-auto-approve")
	m.ok("state", "unlock", "app", "--yes")
	failedWith(t, wait(), "lost the lock on app", "Interrupt received")
	require.Contains(t, m.ok("state", "pull", "app"), `"first"`)
}

func TestChainOutlivesItsMember(t *testing.T) {
	t.Parallel()
	f := formed(t, quickElections)
	token := f.members[0].token("ci", "write:chains/c/*", "write:secrets/chains/c/*")
	for instance, fault := range map[string]syscall.Signal{"terraform": syscall.SIGKILL, "tofu": syscall.SIGSTOP} {
		leader := f.waitHealthy()
		p := newProject(t, remote(token, append([]*member{leader}, f.without(leader)...)...)...).heldChain(instance)
		_, wait := p.upToGate(append(applyHere, "--instance", instance)...)
		leader.signal(fault)
		p.proceed()
		require.Regexp(t, `(?m)^next +applied`, succeeded(t, wait()))
		require.Empty(t, f.without(leader)[0].locks())
		leader.kill()
		leader.start()
	}
}

func TestStateSurvivesALostQuorum(t *testing.T) {
	t.Parallel()
	f := formed(t, quickElections, "TFSTATE_CLUSTER_HOLD=1s")
	a, b, c := f.three()
	p := newProject(t, append(remote(a.token("ci", "admin:*"), a), "TFSTATE_RETRY_FOR=0s")...).heldChain("terraform")
	_, wait := p.upToGate(applyHere...)
	b.kill()
	c.kill()
	p.proceed()
	failedWith(t, wait(), "the state of module held is not saved, and its only copy is")
	kept, err := filepath.Glob(filepath.Join(p.home, ".local/state/tfstate/errored/*/c/default/held/*/errored.tfstate"))
	require.NoError(t, err)
	require.Len(t, kept, 1)
	require.NoError(t, os.RemoveAll(filepath.Join(p.home, ".local/state/tfstate/runs")))
	failedWith(t, p.run(applyHere...), a.url())

	startAll(b, c)
	f.waitHealthy()
	for _, lock := range a.locks() {
		a.ok("state", "unlock", lock.Name, "--yes")
	}
	// The write may have landed after all, when the quorum came back.
	if r := p.run(applyHere...); r.code != 0 {
		failedWith(t, r, "has a refused write, version 1")
		a.ok("state", "rollback", "chains/c/default/held", "--version", "1", "--yes")
	}
	require.Regexp(t, `(?m)^held +unchanged`, p.apply())
	require.FileExists(t, kept[0])
}

func TestRacingCallersGetOneSecret(t *testing.T) {
	t.Parallel()
	f := formed(t)
	values, failures := make([]string, 20), make([]error, 20)
	var racing sync.WaitGroup
	signal := make(chan struct{})
	for i := range values {
		s := f.members[i%3].admin()
		s.want(200, "GET", "/readyz", nil) // has its connection open
		racing.Go(func() {
			<-signal
			r, err := s.try(t.Context(), "POST", "/api/v1/secret/ensure?name=join", nil)
			var got api.SecretValue
			failures[i] = cmp.Or(err, json.Unmarshal(r.body, &got))
			values[i] = got.Value
		})
	}
	close(signal)
	racing.Wait()
	want := strings.TrimSpace(f.members[1].ok("secret", "ensure", "join"))
	require.Len(t, want, 32)
	for i, value := range values {
		require.NoError(t, failures[i])
		require.Equal(t, want, value)
	}
	require.Len(t, cliJSON[[]api.AuditEntry](f.members[2], "audit", "--action", "secret.create"), 1)
}
