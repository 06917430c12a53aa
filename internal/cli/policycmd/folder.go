package policycmd

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/chain/policy"
	"tfstate/internal/chain/policy/opa"
	"tfstate/internal/cli/command"
	"tfstate/internal/host/disk"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// readFolder returns the policy's files in a folder and below it. It also takes a single Rego file in place of a folder.
func readFolder(cmd *cobra.Command, dir string) ([]api.PolicyFile, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, textfile.Failure("the policy", dir, err)
	}
	start := "."
	if !info.IsDir() {
		dir, start = filepath.Dir(dir), filepath.Base(dir)
	}
	var files []api.PolicyFile
	err = fs.WalkDir(os.DirFS(dir), start, func(name string, entry fs.DirEntry, err error) error {
		hidden := name != start && strings.HasPrefix(filepath.Base(name), ".")
		switch {
		case err != nil:
			return textfile.Failure("the policy", filepath.Join(dir, name), err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case hidden || entry.IsDir():
			return nil
		case disk.IsLinkToFolder(filepath.Join(dir, name), entry):
			return problem.New(problem.Invalid, "%s is a link to a folder, whose rules would be left out", filepath.Join(dir, name)).
				Hint("give a copy that has no links, as `cp -RL` makes it")
		case !opa.IsPolicyFile(name):
			warnIfData(cmd, filepath.Join(dir, name))
			return nil
		}
		text, err := textfile.ReadUTF8("the policy", filepath.Join(dir, name))
		if err != nil {
			return err
		}
		// A string in backquotes would otherwise differ with the line ends of its file.
		files = append(files, api.PolicyFile{Path: name, Text: strings.ReplaceAll(string(text), "\r\n", "\n")})
		return policy.CheckFiles(files)
	})
	if err == nil && len(files) == 0 {
		return nil, problem.New(problem.Invalid, "%s holds no policy", filepath.Join(dir, start)).Hint("its files must end in .rego")
	}
	return files, err
}

// warnIfData is for a file that is left out. A rule that needs its data would never fire.
func warnIfData(cmd *cobra.Command, name string) {
	if slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(filepath.Ext(name))) {
		command.Say(cmd, "warning: %s is left out; a policy's data must be in files named data.json or data.yaml", name)
	}
}
