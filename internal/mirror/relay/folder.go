package relay

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"tfstate/internal/api"
	"tfstate/internal/mirror/origin"
	"tfstate/internal/terraform/engine"
)

// Where an engine cannot be made to trust the relay, it gets an empty folder as its mirror. Its first init then fails, and says
// which providers it needs. That costs a download at every init, also of a provider that is in the cache.

// fillFolder downloads the newest version of each provider that fits. It returns those that are still missing.
func (y *relay) fillFolder(ctx context.Context, folder string, needed []engine.Unresolved) (missing []engine.Unresolved, err error) {
	if folder == "" {
		return needed, nil
	}
	for _, provider := range needed {
		added, err := y.addToFolder(ctx, folder, provider)
		if err != nil {
			return nil, err
		}
		if !added {
			missing = append(missing, provider)
		}
	}
	return missing, nil
}

func (y *relay) addToFolder(ctx context.Context, folder string, provider engine.Unresolved) (added bool, err error) {
	dir := filepath.Join(folder, provider.Address)
	_, statErr := os.Stat(dir)
	triedBefore := statErr == nil
	canBeMirrored := api.CheckMirrorName(provider.Address) == nil
	if triedBefore || !canBeMirrored {
		return false, nil
	}
	archives, err := y.archivesOf(ctx, provider.Address)
	if err != nil {
		return false, err
	}
	var offered []api.ArchiveID
	for _, one := range archives {
		offered = append(offered, one.ArchiveID)
	}
	version, err := origin.Newest(offered, provider.Constraint, api.ThisPlatform)
	if err != nil || version == "" {
		return false, err
	}
	id := api.ArchiveID{Name: provider.Address, Version: version, Platform: api.ThisPlatform}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return false, err
	}
	file, err := os.Create(filepath.Join(dir, id.FileName()))
	if err != nil {
		return false, err
	}
	return true, errors.Join(download(ctx, y.client, id, file), file.Close())
}
