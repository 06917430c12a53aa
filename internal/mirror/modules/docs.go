package modules

import (
	"bytes"
	"encoding/json"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/ext/typeexpr"

	"tfstate/internal/api"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

// describe returns the JSON of the api.ModuleDocs of the files. A folder that no longer fits in that is left out.
func describe(files []source.File) (text []byte, warnings []string, err error) {
	folders := map[string]bool{".": true}
	for _, file := range files {
		if isConfig(file.Path) {
			folders[path.Dir(file.Path)] = true
		}
	}
	delete(folders, ".")
	var docs api.ModuleDocs
	room := api.MaxModuleDocs - len(`{"folders":[]}`)
	for _, dir := range append([]string{"."}, slices.Sorted(maps.Keys(folders))...) {
		// Tofu reads the files of both engines.
		config, err := tfconfig.Read(files, dir, tfconfig.Tofu)
		if err != nil {
			return nil, nil, err
		}
		for _, unread := range config.Unread {
			warnings = append(warnings, "cannot read "+unread.String())
		}
		folder := describeFolder(files, dir, config)
		encoded, err := json.Marshal(folder)
		if err != nil {
			return nil, nil, err
		}
		if len(encoded) >= room {
			warnings = append(warnings, "the console will not describe the folder "+dir+", since the module's docs are too large")
			continue
		}
		room -= len(encoded) + 1
		docs.Folders = append(docs.Folders, folder)
	}
	slices.Sort(warnings)
	text, err = json.Marshal(docs)
	return text, slices.Compact(warnings), err
}

func describeFolder(files []source.File, dir string, config *tfconfig.Config) api.ModuleFolder {
	folder := api.ModuleFolder{Path: dir, Readme: readmeIn(files, dir)}
	for _, name := range slices.Sorted(maps.Keys(config.Variables)) {
		v := config.Variables[name]
		input := api.ModuleInput{
			Name: name, Type: typeexpr.TypeString(v.Type), Description: v.Description, Required: !v.HasDefault, Sensitive: v.Sensitive,
		}
		if !v.Sensitive {
			input.Default = v.Default
		}
		folder.Inputs = append(folder.Inputs, input)
	}
	for _, name := range slices.Sorted(maps.Keys(config.Outputs)) {
		output := api.ModuleOutput{Name: name, Description: config.OutputDescriptions[name], Sensitive: config.Outputs[name]}
		folder.Outputs = append(folder.Outputs, output)
	}
	return folder
}

// readmeIn returns the beginning of a folder's README, as UTF-8.
func readmeIn(files []source.File, dir string) string {
	for _, name := range []string{"README.md", "README.markdown", "README", "README.txt"} {
		i := slices.IndexFunc(files, func(file source.File) bool {
			return path.Dir(file.Path) == dir && strings.EqualFold(path.Base(file.Path), name)
		})
		if i >= 0 {
			text, _ := io.ReadAll(textfile.NewReader(bytes.NewReader(files[i].Data))) // what is not text shows nothing
			return problem.Shorten(strings.ToValidUTF8(string(text), "\uFFFD"), api.MaxReadme-len("…"))
		}
	}
	return ""
}
