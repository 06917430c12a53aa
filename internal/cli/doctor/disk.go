package doctor

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tfstate/internal/host/disk"
	"tfstate/internal/problem"
)

func (c *checker) fsync() string {
	times, err := timeSyncs(disk.NearestExisting(string(c.cfg.DataDir)))
	if err != nil {
		c.addError(err, "run this as the member's user, and check that the disk is not full")
		return ""
	}
	return c.judgeSyncs(times)
}

// judgeSyncs compares with the election timeout, since a member that waits that long for its disk is taken for failed.
func (c *checker) judgeSyncs(times []time.Duration) string {
	slices.Sort(times)
	median := times[len(times)/2].Round(10 * time.Microsecond)
	worst := times[len(times)-1].Round(10 * time.Microsecond)
	message := fmt.Sprintf("a write reaches the disk in %s, and in %s at worst", median, worst)

	const hint = "use a faster or less busy disk, or raise cluster.election_timeout"
	election := c.cfg.Cluster.ElectionTimeout
	switch {
	case median > election/4:
		c.add(Fail, message, hint)
	case median > election/50 || worst > election/2:
		c.add(Warn, message, hint)
	}
	return message
}

// timeSyncs makes up to 50 small durable writes, as raft does, within about two seconds.
func timeSyncs(dir string) (times []time.Duration, err error) {
	file, err := os.CreateTemp(dir, ".doctor")
	if err != nil {
		return nil, err
	}
	defer func() {
		closeErr := file.Close()
		removeErr := os.Remove(file.Name())
		err = errors.Join(err, closeErr, removeErr)
	}()
	block := make([]byte, 4096)
	deadline := time.Now().Add(2 * time.Second)
	for len(times) < 50 && time.Now().Before(deadline) {
		began := time.Now()
		if _, err := file.Write(block); err != nil {
			return nil, err
		}
		if err := file.Sync(); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began))
	}
	return times, nil
}

func (c *checker) space() string {
	free, err := disk.Free(disk.NearestExisting(string(c.cfg.DataDir)))
	if err != nil {
		c.addError(err, "")
		return ""
	}
	message := problem.Size(free) + " of disk are free"
	if free < c.cfg.Cluster.MinFreeDisk {
		c.add(Fail, "only "+message, "free some space; a member stops when its disk is full")
	}
	c.checkOldDatabases()
	if c.status == nil {
		return message
	}
	usage := c.checkClusterSpace()
	return message + ", and " + usage
}

// checkOldDatabases finds the databases that a recovery or a fresh join has set aside.
func (c *checker) checkOldDatabases() {
	entries, _ := os.ReadDir(string(c.cfg.DataDir)) // there may be no directory yet
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), "etcd.") {
			path := filepath.Join(string(c.cfg.DataDir), entry.Name())
			c.add(Warn, "an old database is kept in "+path, "delete it once the cluster is healthy and nothing is missing")
		}
	}
}

// checkClusterSpace checks every member's disk, and the quota. It returns how much of the quota is used, in words.
func (c *checker) checkClusterSpace() string {
	var inUse int64
	for _, member := range c.status.Members {
		inUse = max(inUse, member.SizeInUse)
		needed := member.SizeInUse + c.cfg.Cluster.MinFreeDisk // room for a copy of the database
		if member.DiskFree > 0 && member.DiskFree < needed {
			const tooLittle = "member %s has %s free, too little to defragment or back up its database"
			c.add(Warn, fmt.Sprintf(tooLittle, member.Name, problem.Size(member.DiskFree)), "free some space there")
			c.cover("member " + member.Name + " has only")
		}
	}
	usage := fmt.Sprintf("the database uses %s of its %s", problem.Size(inUse), problem.Size(c.status.Quota))
	if inUse > c.status.Quota/2 {
		c.add(Warn, usage, "raise cluster.quota, or history will be pruned early from 70%")
	}
	return usage
}
