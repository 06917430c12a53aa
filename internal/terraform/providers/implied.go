package providers

import (
	"cmp"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// ImpliedMirrors returns the folders that an engine searches by itself while there is no provider_installation block,
// and the addresses of the providers in them. It takes those providers from nowhere else. Dir is the module's folder.
func ImpliedMirrors(module Module, dir string) (folders, addresses []string) {
	for _, candidate := range searchedFolders(module, dir, runtime.GOOS) {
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

// searchedFolders lists those in which an engine on this operating system looks for a folder named plugins.
func searchedFolders(module Module, dir, system string) []string {
	env := module.env()
	dataHome := cmp.Or(env["XDG_DATA_HOME"], filepath.Join(env["HOME"], ".local", "share"))
	folders := []string{filepath.Join(dir, "terraform.d"), filepath.Join(env["HOME"], ".terraform.d")}
	if module.Engine == "tofu" && env["XDG_DATA_HOME"] != "" {
		folders = append(folders, filepath.Join(dataHome, "opentofu"))
	}
	if system == "darwin" {
		const support = "/Library/Application Support/io.terraform"
		return append(folders, filepath.Join(env["HOME"], support), support)
	}
	for _, data := range append([]string{dataHome}, filepath.SplitList(cmp.Or(env["XDG_DATA_DIRS"], "/usr/local/share:/usr/share"))...) {
		folders = append(folders, filepath.Join(data, "terraform"))
	}
	return folders
}
