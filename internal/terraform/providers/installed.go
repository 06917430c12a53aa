package providers

import (
	"path/filepath"
)

// Installed has the packages that an init has linked into a data directory. Each key is a path there, and its value the package's own folder.
type Installed map[string]string

// InstalledIn follows the links in a data directory to their ends.
func InstalledIn(dataDir string) (Installed, error) {
	installed := Installed{}
	for _, slot := range glob(dataDir, "providers/"+slotPattern) {
		if filepath.Ext(slot) == ".lock" {
			continue // tofu leaves one beside each package.
		}
		folder, err := filepath.EvalSymlinks(filepath.Join(dataDir, slot))
		if err != nil {
			return nil, err
		}
		installed[slot] = folder
	}
	return installed, nil
}

// LinkInto gives another data directory the same packages. The engine checks them against its lock file at each start.
func (i Installed) LinkInto(dataDir string) error {
	for slot, folder := range i {
		if err := link(folder, filepath.Join(dataDir, slot)); err != nil {
			return err
		}
	}
	return nil
}
