package daemon

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"tfstate/internal/host/systemd"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	// servingWait is how long `systemctl start` waits for a quorum.
	servingWait = 3 * time.Second
	// earlyBoot is the time after a boot in which an address or a mount may still be on its way.
	earlyBoot = 3 * time.Minute
)

// IsPermanent reports whether starting again would only end in the same failure.
func IsPermanent(err error) bool {
	if hasJustBooted() || errors.Is(err, syscall.ENOSPC) {
		return false
	}
	kinds := []problem.Kind{problem.Invalid, problem.TooLarge, problem.Conflict, problem.Unauthenticated, problem.Forbidden}
	return slices.Contains(kinds, problem.KindOf(err)) || errors.Is(err, os.ErrNotExist) || errors.Is(err, os.ErrPermission)
}

func hasJustBooted() bool {
	var uptime unix.Timespec
	if err := unix.ClockGettime(unix.CLOCK_MONOTONIC, &uptime); err != nil {
		return false
	}
	return time.Duration(uptime.Nano()) < earlyBoot
}

// supervise reports to systemd and takes its reloads, until stop is called. It does nothing unless systemd runs this process.
// The status is "stopping" from the moment that the context serving ends.
func (d *daemon) supervise(serving context.Context) (stop func()) {
	if !systemd.Supervises() || d.cfg.OnDemand {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	// A status that blocks starves the watchdog, so systemd restarts a daemon that hangs.
	status := func(ctx context.Context) string {
		if serving.Err() != nil {
			return "stopping"
		}
		return d.statusLine(ctx)
	}
	var reloading sync.Mutex
	reload := func(key []byte) error {
		reloading.Lock()
		defer reloading.Unlock()
		return d.reload(key)
	}
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)

	var running sync.WaitGroup
	running.Go(func() {
		if err := systemd.ServeReloads(ctx, reload); err != nil {
			d.log.Error("`systemctl reload` will not work", "error", err)
		}
	})
	running.Go(func() {
		for wait.Until(ctx, hangUps) {
			if err := reload(nil); err != nil {
				d.log.Error("nothing was reloaded", "error", err, "hint", problem.HintOf(err))
			}
		}
	})
	running.Go(func() {
		select {
		case <-ctx.Done():
			return
		case <-d.etcd.serving():
		case <-time.After(servingWait):
		}
		systemd.Ready(status(ctx))
		systemd.Report(ctx, status)
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// statusLine is what `systemctl status` shows.
func (d *daemon) statusLine(ctx context.Context) string {
	err := d.etcd.Ready(ctx)
	if err == nil {
		return d.etcd.describe()
	}
	if hint := problem.HintOf(err); hint != "" {
		return err.Error() + "; " + hint
	}
	return err.Error()
}

// reload changes nothing unless both the settings and the key are good. Key is nil if none came with the reload.
func (d *daemon) reload(key []byte) error {
	next, changed, err := d.cfg.LoadAgain()
	if err != nil {
		return err
	}
	applyTrust, err := d.trust.Prepare(next.Identities)
	if err != nil {
		return err
	}
	if key != nil && d.cfg.KeyCredential != "" {
		if err := d.etcd.reloadKey(key); err != nil {
			return err
		}
	}
	d.logLevel.Set(next.Log.Level)
	applyTrust()

	needRestart := slices.DeleteFunc(changed, changesAtReload)
	if len(needRestart) == 0 {
		d.log.Info("reloaded")
		return nil
	}
	d.log.Warn("reloaded, but some settings change only at a restart", "settings", strings.Join(needRestart, ","), "hint", "systemctl restart tfstate")
	return nil
}

func changesAtReload(setting string) bool {
	return slices.Contains([]string{"log.level", "auth.oidc", "auth.sso"}, setting) || strings.HasPrefix(setting, "auth.client_certificates.")
}
