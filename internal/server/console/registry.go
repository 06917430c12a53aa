package console

import (
	"fmt"
	"html/template"
	"path"
	"slices"
	"strconv"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
	"tfstate/internal/server/registry"
)

// registryPage lists the modules, the providers and the engines.
type registryPage struct {
	Modules            []moduleRow
	Providers, Engines []mirrorRow
	// CLIConfig is the block for an engine that is run by hand.
	CLIConfig string
}

type moduleRow struct {
	// PublishedModule is the version to use.
	api.PublishedModule
	Versions int
}

// mirrorRow is one version of a provider or an engine.
type mirrorRow struct {
	Name, Version string
	Platforms     []string
	Size          int64
	Missing       bool
	// Block is what a configuration or a chain file needs in order to use it.
	Block string
}

func showRegistry(r *request) error {
	archives, err := client.List(r.Context(), r.client(), api.ListArchives, api.Paging{}, 0)
	if err != nil {
		return err
	}
	published, err := client.List(r.Context(), r.client(), api.ListPublished, api.ListPublishedParams{}, 0)
	if err != nil {
		return err
	}
	p := registryPage{Modules: moduleRows(published), CLIConfig: cliConfig(r.Host)}
	for _, row := range mirrorRows(archives) {
		if api.IsEngine(row.Name) {
			p.Engines = append(p.Engines, row)
		} else {
			p.Providers = append(p.Providers, row)
		}
	}
	return render(r, "registry", pageInfo{Title: "Registry", Section: "registry"}, p)
}

func cliConfig(host string) string {
	const text = "provider_installation {\n  network_mirror {\n    url = %q\n  }\n}\ncredentials %q {\n  token = \"YOUR-TOKEN\"\n}"
	return fmt.Sprintf(text, "https://"+host+registry.ProvidersPath, host)
}

func mirrorRows(archives []api.Archive) []mirrorRow {
	api.SortArchives(archives)
	var rows []mirrorRow
	for i, a := range archives {
		if i == 0 || a.Name != archives[i-1].Name || a.Version != archives[i-1].Version {
			rows = append(rows, mirrorRow{Name: a.Name, Version: a.Version, Block: usageOf(a.ArchiveID)})
		}
		row := &rows[len(rows)-1]
		row.Platforms = append(row.Platforms, a.Platform)
		row.Size += a.Size
		row.Missing = row.Missing || a.Missing
	}
	return rows
}

func usageOf(id api.ArchiveID) string {
	if api.IsEngine(id.Name) {
		return fmt.Sprintf("engine: %s\nengineVersion: %q", id.Name, id.Version)
	}
	const text = "terraform {\n  required_providers {\n    %s = {\n      source  = %q\n      version = %q\n    }\n  }\n}"
	return fmt.Sprintf(text, path.Base(id.Name), id.Name, id.Version)
}

func moduleRows(published []api.PublishedModule) []moduleRow {
	api.SortPublished(published)
	var rows []moduleRow
	for len(published) > 0 {
		count := 1
		for count < len(published) && published[count].Name == published[0].Name {
			count++
		}
		rows = append(rows, moduleRow{PublishedModule: newestRelease(published[:count]), Versions: count})
		published = published[count:]
	}
	return rows
}

// newestRelease takes a pre-release only if there is nothing else. The versions are sorted.
func newestRelease(versions []api.PublishedModule) api.PublishedModule {
	i := slices.IndexFunc(versions, func(m api.PublishedModule) bool { return !strings.Contains(m.Version, "-") })
	return versions[max(i, 0)]
}

// modulePage shows one folder of one version.
type modulePage struct {
	api.PublishedModule
	Versions []api.PublishedModule
	Folders  []api.ModuleFolder
	Folder   api.ModuleFolder
	Readme   template.HTML
	Block    string
}

func showModule(r *request) error {
	name, err := api.ParseModuleName(r.query.Get("name"))
	if err != nil {
		return err
	}
	var p modulePage
	p.Versions, err = client.List(r.Context(), r.client(), api.ListPublished, api.ListPublishedParams{Name: name}, 0)
	if err != nil {
		return err
	}
	api.SortPublished(p.Versions)
	p.PublishedModule, err = chooseVersion(p.Versions, name, r.query.Get("version"))
	if err != nil {
		return err
	}
	docs, err := call(r, api.GetModuleDocs, api.PublishedParams{Name: name, Version: p.Version})
	if err != nil {
		return err
	}
	p.Folders = docs.Folders
	p.Folder, err = chooseFolder(docs.Folders, r.query.Get("folder"))
	if err != nil {
		return err
	}
	p.Readme = renderMarkdown(p.Folder.Readme)
	p.Block = moduleBlock(r.Host, p.PublishedModule, p.Folder)
	return render(r, "module", pageInfo{Title: name, Section: "registry"}, p)
}

func chooseVersion(versions []api.PublishedModule, name, wanted string) (api.PublishedModule, error) {
	if wanted == "" && len(versions) > 0 {
		return newestRelease(versions), nil
	}
	i := slices.IndexFunc(versions, func(m api.PublishedModule) bool { return m.Version == wanted })
	if i < 0 {
		return api.PublishedModule{}, problem.New(problem.NotFound, "no such version of %s is published", name)
	}
	return versions[i], nil
}

func chooseFolder(folders []api.ModuleFolder, wanted string) (api.ModuleFolder, error) {
	wanted = path.Clean(wanted)
	if i := slices.IndexFunc(folders, func(f api.ModuleFolder) bool { return f.Path == wanted }); i >= 0 {
		return folders[i], nil
	}
	if wanted != "." {
		return api.ModuleFolder{}, problem.New(problem.NotFound, "this version has no module in that folder")
	}
	return api.ModuleFolder{Path: "."}, nil // It was published without docs.
}

// moduleBlock returns a call of the module, with a line for each input that has no default.
func moduleBlock(host string, m api.PublishedModule, folder api.ModuleFolder) string {
	// The engines take only a host with a dot.
	if port, isLocal := strings.CutPrefix(host, "localhost:"); isLocal {
		host = "127.0.0.1:" + port
	}
	source := host + "/" + m.Name
	if folder.Path != "." {
		source += "//" + folder.Path
	}
	label := strings.Split(m.Name, "/")[1]
	lines := []string{"module " + strconv.Quote(label) + " {", "  source  = " + strconv.Quote(source), "  version = " + strconv.Quote(m.Version)}
	for _, input := range folder.Inputs {
		if input.Required {
			lines = append(lines, problem.Printable(fmt.Sprintf("  # %s = (%s)", input.Name, input.Type)))
		}
	}
	return strings.Join(append(lines, "}"), "\n")
}
