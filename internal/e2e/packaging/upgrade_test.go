//go:build dist && linux

package packaging

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

// applies is one apply after another, until one fails or the test has had enough.
type applies struct {
	done   atomic.Int64
	enough context.CancelFunc
	ended  chan error
}

const mostApplies = 1000

func (h *host) startApplies() *applies {
	wanted, enough := context.WithCancel(h.t.Context())
	a := &applies{enough: enough, ended: make(chan error, 1)}
	go func() {
		defer close(a.ended)
		for n := 0; n < mostApplies && wanted.Err() == nil; n++ {
			out, err := h.command(h.t.Context(), applyScript(fmt.Sprint(100+n))).CombinedOutput()
			if err != nil {
				a.ended <- fmt.Errorf("an apply has failed: %w\n%s", err, out)
				return
			}
			a.done.Add(1)
		}
	}()
	return a
}

// upgrade takes each host to the package in dir, whose version is 0.0.2. Meanwhile client applies, and a worker is in a run.
func (s site) upgrade(dir string, client *host) {
	machine := s.hosts[0]
	before := machine.ok("sudo tfstate state history app --json")
	busy := s.startHeldRun("long")
	load := client.startApplies()
	for _, h := range s.hosts {
		const files = "sudo cat /etc/tfstate/tfstate.yaml /etc/tfstate/worker.env /etc/tfstate/cluster.key"
		settings := h.ok(files)
		h.getPackage(dir)
		h.terminal().follow(installPage, "tfstate cluster status")
		s.waitMembersHealthy("")
		require.Equal(s.t, settings, h.ok(files))

		// The second of these has begun and ended in this mix of releases.
		wanted := load.done.Load() + 2
		harness.Eventually(s.t, func() error {
			if len(load.ended) > 0 {
				require.NoError(s.t, <-load.ended)
			}
			return harness.Check(load.done.Load() >= wanted, "no apply ends after the upgrade of %s", h.name)
		})
	}
	load.enough()
	require.NoError(s.t, <-load.ended)
	applied := int(load.done.Load())
	s.t.Log(applied, "applies ran during the upgrade, and none failed")
	after := machine.ok("sudo tfstate state history app --limit 2000 --json")
	require.Equal(s.t, strings.Count(before, `"serial"`)+applied, strings.Count(after, `"serial"`))

	harness.WriteFile(s.t, busy.workerFile("long.proceed"), nil)
	machine.waitForOutput("sudo tfstate chain status long", api.PhaseSucceeded)
	s.waitHealthy("0.0.2")
	for _, h := range s.hosts {
		// The link of an old binary ends in " (deleted)".
		h.waitForOutput("echo \"[$(sudo readlink /proc/$(systemctl show --value -p MainPID tfstate-worker)/exe)]\"", "[/usr/bin/tfstate]")
	}
}
