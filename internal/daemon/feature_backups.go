package daemon

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/backup"
	"tfstate/internal/host/disk"
	v1 "tfstate/internal/server/v1"
)

// backupStopWait is how long a stop waits for a backup. It is short, since a dead NFS server can block one for good.
const backupStopWait = 5 * time.Second

var (
	backupInterval = metric("tfstate_backup_interval_seconds", "How often this member is set to make a backup.")
	lastBackupTime = metric("tfstate_backup_last_success_timestamp_seconds", "When this member's newest verified backup was made, or 0.")
	lastBackupSize = metric("tfstate_backup_size_bytes", "Size of that backup.")
	backupFailures = metric("tfstate_backup_failures_total", "Scheduled backups that failed.")
)

// backupsFeature is the scheduled backups, and the one that can be downloaded.
func (d *daemon) backupsFeature() feature {
	f := feature{routes: v1.BackupRoutes(), open: d.openBackups}
	if !d.cfg.Backup.Disabled {
		f.run = d.runBackups
		f.collect = collectBackups
		return f
	}
	if embedded, ok := d.etcd.(*embeddedEtcd); ok {
		f.run = embedded.scrub
	}
	return f
}

func (d *daemon) openBackups(s *openStore) {
	c := d.cfg
	s.backups = &backup.Schedule{
		Store: s.kv, Ring: d.keys.Ring, Member: c.Name, Log: d.log,
		Dir: c.Backup.Dir, Interval: c.Backup.Interval, Keep: c.Backup.Keep,
		Needed:   d.etcd.roomForCopy,
		Reserve:  d.roomToDefragment,
		Verified: func(found api.Inventory) { d.damaged.Store(int64(found.Damaged)) },
	}
	if c.UsesExternalEtcd() && c.KeyFile == "" {
		return // there is no key to seal a backup with
	}
	s.BackupSize = d.etcd.sizeInUse
	s.Backup = func(ctx context.Context, w io.Writer) error {
		return backup.Write(ctx, w, s.kv, d.keys.Ring(), c.Name, time.Now())
	}
}

// newestBackup returns the absolute path of this member's newest sound backup, or "".
func (d *daemon) newestBackup() string {
	dir, _ := filepath.Abs(d.cfg.Backup.Dir)
	return backup.Newest(dir, d.cfg.Name)
}

// roomToDefragment is the space that backups must leave free, if they share the database's disk.
func (d *daemon) roomToDefragment() int64 {
	if !disk.SameDisk(d.cfg.Backup.Dir, string(d.cfg.DataDir)) {
		return 0
	}
	return d.etcd.roomForCopy()
}

func (d *daemon) runBackups(ctx context.Context) {
	s := d.awaitOpen(ctx)
	if s == nil {
		return
	}
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		s.backups.Run(ctx, func() bool { return isClosed(d.etcd.serving()) && d.etcd.trustsData() })
	}()
	<-ctx.Done()
	select {
	case <-stopped:
	case <-time.After(backupStopWait):
	}
}

func collectBackups(s scrape) {
	if s.store == nil {
		return
	}
	status := s.store.backups.Status()
	s.gauge(backupInterval, s.store.backups.Interval.Seconds())
	s.gauge(lastBackupTime, float64(max(0, status.Last.Unix())))
	s.gauge(lastBackupSize, float64(status.Size))
	s.counter(backupFailures, float64(status.Failures))
}
