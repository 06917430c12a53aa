package doctor

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"tfstate/internal/api"
	"tfstate/internal/host/disk"
)

func (c *checker) backups() string {
	if c.status == nil {
		c.checkBackupSettings()
		c.skipWithoutMember()
		return ""
	}
	var newest time.Time
	for _, member := range c.status.Members {
		if member.LastBackup.After(newest) {
			newest = member.LastBackup
		}
		c.checkBackupOf(member)
	}
	if len(c.status.Members) == 1 && disk.SameDisk(c.endpoint.BackupDir, string(c.cfg.DataDir)) {
		c.add(Warn, "the backups are on the same disk as the only member's data", "set backup.dir to another disk, such as an NFS mount")
	}
	return "the newest was made " + humanize.Time(newest)
}

// checkBackupSettings checks what can be known without the member: that backups are on, and could be written.
func (c *checker) checkBackupSettings() {
	if c.cfg.Backup.Disabled {
		c.add(Warn, "backups are off", "remove backup.disabled")
		return
	}
	if _, err := timeSyncs(disk.NearestExisting(c.cfg.Backup.Dir)); err != nil {
		c.addError(err, "check that backup.dir is mounted and writable")
	}
}

func (c *checker) checkBackupOf(member api.Member) {
	interval := time.Duration(member.BackupInterval) * time.Second
	switch {
	case member.Version == "" || !member.Joined:
		// The check of the members has reported it.
	case member.BackupProblem != "":
		failure := "the last backup of member " + member.Name + " failed: "
		c.add(Fail, failure+member.BackupProblem, "its log has the details")
		c.cover(failure)
	case interval == 0:
		c.add(Warn, fmt.Sprintf("member %s makes no backups", member.Name), "remove backup.disabled there")
	case member.LastBackup.IsZero():
		c.add(Warn, fmt.Sprintf("member %s has no backup yet", member.Name), "the first is made at its start; if none appears, see its log")
	case time.Since(member.LastBackup) > 2*interval+time.Minute:
		message := fmt.Sprintf("the newest backup of member %s is from %s", member.Name, humanize.Time(member.LastBackup))
		c.add(Fail, message, "see its log, and whether backup.dir hangs")
	}
}
