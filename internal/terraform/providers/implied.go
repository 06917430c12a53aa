package providers

import (
	"cmp"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ImpliedMirrors returns the folders that an engine searches by itself while there is no provider_installation block,
// and the addresses of the providers in them. It takes those providers from nowhere else. Dir is the module's folder.
func ImpliedMirrors(module Module, dir string) (folders, addresses []string) {
	env := module.env()
	dataHome := cmp.Or(env["XDG_DATA_HOME"], filepath.Join(env["HOME"], ".local", "share"))
	candidates := []string{filepath.Join(dir, "terraform.d"), filepath.Join(env["HOME"], ".terraform.d")}
	if module.Engine == "tofu" && env["XDG_DATA_HOME"] != "" {
		candidates = append(candidates, filepath.Join(dataHome, "opentofu"))
	}
	for _, data := range append([]string{dataHome}, filepath.SplitList(cmp.Or(env["XDG_DATA_DIRS"], "/usr/local/share:/usr/share"))...) {
		candidates = append(candidates, filepath.Join(data, "terraform"))
	}
	for _, candidate := range candidates {
		folder := filepath.Join(candidate, "plugins")
		if !filepath.IsAbs(folder) || !exists(folder) {
			continue
		}
		folders = append(folders, folder)
		for _, packed := range glob(folder, "*/*/*/*.zip") {
			addresses = append(addresses, strings.ToLower(path.Dir(packed)))
		}
		for _, unpacked := range glob(folder, "*/*/*/*/*_*") {
			addresses = append(addresses, strings.ToLower(path.Dir(path.Dir(unpacked))))
		}
	}
	slices.Sort(addresses)
	return folders, slices.Compact(addresses)
}
