package providers

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"tfstate/internal/host/disk"
)

// MarkUsed keeps the shared packages that a module's data directory links to from being pruned.
// If it fails, that costs at most a download.
func (c Cache) MarkUsed(dataDir string) {
	root, err := filepath.EvalSymlinks(c.Dir)
	if err != nil {
		return
	}
	installed, _ := InstalledIn(dataDir) // After a broken link comes a new init, which is marked in its turn.
	for _, entry := range installed {
		// A link may also lead into an unpacked mirror, which is not ours to change.
		if strings.HasPrefix(entry, root+string(filepath.Separator)) {
			_ = disk.Touch(entry)
		}
	}
}

// Prune removes the packages that have not been used since a time. A module that still links to one needs a new init,
// which the engine asks for. The caller must see to it that no other process uses the cache meanwhile.
func (c Cache) Prune(since time.Time) {
	for _, name := range glob(c.Dir, "*") {
		shared := sharedCache{root: filepath.Join(c.Dir, name)}
		disk.RemoveIfOlder(shared.partialDir(), since)
		for _, found := range glob(shared.packagesDir(), slotPattern+"/*") {
			if disk.RemoveIfOlder(filepath.Join(shared.packagesDir(), found), since) {
				shared.forget(found)
			}
		}
	}
}

// forget removes the folders that a removed package leaves empty. It also has the next inits take turns to download.
func (s sharedCache) forget(entry string) {
	_ = os.RemoveAll(s.downloadLocksDir())
	for dir := filepath.Dir(entry); dir != "."; dir = filepath.Dir(dir) {
		if os.Remove(filepath.Join(s.packagesDir(), dir)) != nil {
			return
		}
	}
}
