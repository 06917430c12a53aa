package daemon

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"tfstate/internal/chain/runner"
	"tfstate/internal/chain/worker"
	"tfstate/internal/host/systemd"
	"tfstate/internal/host/wait"
)

// A member's own worker runs in one of two ways. It is a goroutine of this process, or it is a separate process
// of another user, which learns from a file in the folder worker.handover how to reach the member.
// Either way it goes through the API, like any other worker.

// startWorker sets this member's worker going, if it has one, until stop is called.
func (d *daemon) startWorker(ctx context.Context) (stop func()) {
	d.writeHandover()
	switch {
	case d.cfg.HandsOver():
		return func() { d.stopSeparateWorker(ctx.Err() != nil) }
	case d.cfg.RunsWorker() && !d.cfg.UsesExternalEtcd():
		return d.startInProcessWorker(ctx)
	}
	return func() {}
}

// handover is all that this member's worker is told. It names the other members too, so that a run can go on through them.
func (d *daemon) handover() worker.Handover {
	c, w := d.cfg, d.cfg.Worker
	servers := []string{d.endpoint.URL}
	scheme, _, _ := strings.Cut(d.endpoint.URL, ":")
	for _, m := range c.Members {
		if m.Name != c.Name {
			servers = append(servers, scheme+"://"+m.Address())
		}
	}
	return worker.Handover{
		Servers: servers, Token: d.workerToken,
		Authority: d.keys.Ring().ClientBundle(), OwnCertificate: d.endpoint.OwnCertificate,
		Name: c.Name, Pool: w.Pool, Dir: w.Dir, Concurrency: w.Concurrency, RunTimeout: w.RunTimeout, Drain: w.Drain, PassEnv: w.PassEnv,
		EngineMirror: c.EngineMirror, EngineMirrorKey: c.EngineMirrorKey, ProviderMirror: c.ProviderMirror,
	}
}

// writeHandover tells the separate worker, if there is one, how things are now.
func (d *daemon) writeHandover() {
	dir := d.cfg.Worker.Handover
	if dir == "" || d.cfg.OnDemand {
		return
	}
	if !d.cfg.HandsOver() {
		worker.Withdraw(dir) // a member that was killed may have left its file there
		return
	}
	if err := d.handover().Write(dir); err != nil {
		d.log.Error("this member's worker will take no runs", "error", err, "hint", "see that this user may write to worker.handover, and restart")
	}
}

// stopSeparateWorker has that worker take no more runs. It finishes those that it has through the other members.
// If there are none, an orderly stop waits until the runs have saved their states.
// A member that has failed can save nothing, so it does not wait: its next start serves the runs best.
func (d *daemon) stopSeparateWorker(orderly bool) {
	handover := d.handover()
	dir := d.cfg.Worker.Handover
	if orderly && len(handover.Servers) == 1 {
		systemd.Stopping("stopping", handover.Drain+worker.StopTime+2*drainTimeout)
		if err := handover.Recall(dir); err != nil {
			d.log.Warn("stopping before the worker has", "error", err)
		}
	}
	worker.Withdraw(dir)
}

func (d *daemon) startInProcessWorker(ctx context.Context) (stop func()) {
	if cmp.Or(d.cfg.Worker.Dir, runner.DefaultWorkDir()) == "" {
		d.log.Warn("this member runs no worker, since there is no home directory to work in", "hint", "set worker.dir")
		return func() {}
	}
	cfg := worker.ConfigFrom(d.handover, d.log)
	cfg.InMember = true
	ctx, cancel := context.WithCancel(ctx)
	var working sync.WaitGroup
	working.Go(func() {
		if !wait.Until(ctx, d.etcd.serving()) {
			return
		}
		if err := worker.Run(ctx, cfg); err != nil {
			d.log.Error("this member's worker has stopped", "error", err)
		}
	})
	return func() {
		cancel()
		working.Wait()
	}
}
