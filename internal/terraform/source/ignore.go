package source

import (
	"bufio"
	"bytes"
	"cmp"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/gitignore"
	"github.com/go-git/go-git/v5/plumbing/format/index"

	"tfstate/internal/host/textfile"
	"tfstate/internal/terraform/tree"
)

// ignoreFile lists what is left out of a source. It is at the source's root, and is written like a .gitignore.
const ignoreFile = ".terraformignore"

// tooLargeHint is for a source that is past a limit.
const tooLargeHint = "list what no module needs in " + ignoreFile + ", at the root of the repository or else beside the chain file"

// neverStored are the usual names of secrets that have no place in a repository. They are stored only if a module names them.
const neverStored = "cluster.key\nadmin.token\n.env\n*.tfstate\n*.tfstate.*\n"

// patterns are those of files like .gitignore. A later one overrides an earlier one.
type patterns []gitignore.Pattern

// parsePatterns reads a file that is in the folder dir.
func parsePatterns(text []byte, dir string) (all patterns) {
	var domain []string
	if dir != "." {
		domain = strings.Split(dir, "/")
	}
	text, _ = io.ReadAll(textfile.NewReader(bytes.NewReader(text))) // what is not text holds no pattern
	for line := range strings.Lines(string(text)) {
		line = strings.TrimRight(line, "\r\n")
		if strings.TrimSpace(line) != "" && line[0] != '#' {
			all = append(all, gitignore.ParsePattern(line, domain))
		}
	}
	return all
}

// readPatterns returns none if the file cannot be read, as git does.
func readPatterns(file, dir string) patterns {
	text, _ := os.ReadFile(file) //nolint:gosec // the user's own git names the file
	return parsePatterns(text, dir)
}

func (p patterns) match(name string, isFolder bool) bool {
	return len(p) > 0 && gitignore.NewMatcher(p).Match(strings.Split(name, "/"), isFolder)
}

// Ignorer returns what tells, by its path in the folder root, whether something is left out of a published module.
// That is what .terraformignore lists, the usual names of secrets, and the values that only a root module would load.
func Ignorer(root string) func(name string, isFolder bool) bool {
	const rootValues = "\n/terraform.tfvars\n/terraform.tfvars.json\n/*.auto.tfvars\n/*.auto.tfvars.json\n"
	always := parsePatterns([]byte(neverStored+rootValues), ".")
	return append(always, readPatterns(filepath.Join(root, ignoreFile), ".")...).match
}

// ignoredByGit returns the entries under the folder root that git ignores, or that are never stored.
// Nested has the folders of submodules and of other work trees within, each of which has rules of its own.
func ignoredByGit(files *tree.Tree, root string, nested map[string]gitFolders) map[string]bool {
	secrets := parsePatterns([]byte(neverStored), root)
	tracked := map[string]bool{}
	inFolder := map[string]patterns{}
	enter := func(dir string, above patterns) {
		repository, isWorkTree := nested[dir]
		if isWorkTree || dir == root {
			above = generalPatterns(repository, dir)
			maps.Copy(tracked, trackedIn(repository, dir))
		}
		// The file is read from disk, since .terraformignore may have left it out of the tree.
		inFolder[dir] = slices.Concat(above, readPatterns(filepath.Join("/", dir, ".gitignore"), dir))
	}
	enter(root, nil)
	ignored := map[string]bool{}
	for _, e := range files.Under(root) {
		dir := path.Dir(e.Path)
		ignored[e.Path] = ignored[dir] || inFolder[dir].match(e.Path, e.Mode.IsDir())
		if e.Mode.IsDir() {
			enter(e.Path, inFolder[dir])
		} else {
			ignored[e.Path] = (ignored[e.Path] || secrets.match(e.Path, false)) && !tracked[e.Path]
		}
	}
	return ignored
}

// generalPatterns are those that hold in all of the work tree at root. The repository is zero if that is no work tree.
func generalPatterns(repository gitFolders, root string) patterns {
	home, _ := os.UserHomeDir()
	settings := cmp.Or(os.Getenv("XDG_CONFIG_HOME"), filepath.Join(home, ".config"))
	configFiles := []string{"/etc/gitconfig", filepath.Join(settings, "git", "config"), filepath.Join(home, ".gitconfig")}
	var own patterns
	if repository.common != "" {
		configFiles = append(configFiles, filepath.Join(repository.common, "config"))
		own = readPatterns(filepath.Join(repository.common, "info", "exclude"), root)
	}
	named := filepath.Join(settings, "git", "ignore")
	for _, file := range configFiles {
		named = cmp.Or(readGitConfig(file).Section("core").Option("excludesfile"), named)
	}
	if inHome, found := strings.CutPrefix(named, "~/"); found {
		named = filepath.Join(home, inHome)
	}
	return append(readPatterns(named, root), own...)
}

// trackedIn returns the files in git's index. Git ignores none of those.
func trackedIn(repository gitFolders, root string) map[string]bool {
	tracked := map[string]bool{}
	if repository.own == "" {
		return tracked
	}
	file, err := os.Open(filepath.Join(repository.own, "index"))
	if err != nil {
		return tracked
	}
	defer file.Close()
	var listed index.Index
	_ = index.NewDecoder(bufio.NewReader(file)).Decode(&listed) // the entries come before the extensions that it may not know
	for _, e := range listed.Entries {
		tracked[path.Join(root, e.Name)] = true
	}
	return tracked
}
