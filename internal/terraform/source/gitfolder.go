package source

import (
	"bytes"
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/go-git/go-git/v5/plumbing/format/config"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/terraform/source/git"
	"tfstate/internal/terraform/tree"
)

// A module may ask git which commit it is on. So a copy has a small .git folder of its own, which borrows the objects
// of the real one. Whatever git then does in the copy changes only that folder.

// gitFolders are where git keeps what it knows of a work tree. They differ for one that `git worktree` has made.
type gitFolders struct{ own, common string }

// findGitFolders reports false unless root is the root of a work tree.
func findGitFolders(root string) (gitFolders, bool) {
	folder := filepath.Join("/", root)
	own, common := git.Dirs(folder)
	if own == folder {
		return gitFolders{}, false
	}
	_, err := os.Stat(filepath.Join(own, "HEAD"))
	return gitFolders{own: own, common: common}, err == nil
}

// submoduleFolder is where git keeps a submodule's own folder, also in a work tree that `git worktree` has made.
var submoduleFolder = lazyregexp.New(`\.git/(worktrees/[^/]+/)?modules/`)

func (g gitFolders) isSubmodule() bool { return submoduleFolder().MatchString(g.own) }

// readGitConfig returns as much as can be read.
func readGitConfig(file string) *config.Config {
	settings := config.New()
	if text, err := os.ReadFile(file); err == nil { //nolint:gosec // the user's own git names the file
		_ = config.NewDecoder(bytes.NewReader(text)).Decode(settings)
	}
	return settings
}

// files returns the content of a .git folder like this one, by the paths within it.
func (g gitFolders) files(ctx context.Context) map[string][]byte {
	content := map[string][]byte{}
	take := func(dir, name string) {
		if data, err := os.ReadFile(filepath.Join(dir, name)); err == nil {
			content[name] = data
		}
	}
	take(g.own, "HEAD")
	take(g.own, "index")
	for _, name := range []string{"packed-refs", "shallow", "info/exclude"} {
		take(g.common, name)
	}
	for _, dir := range []string{"refs", "reftable"} {
		_ = tree.Walk(ctx, g.common, dir, func(e tree.Entry) (bool, error) {
			take(g.common, e.Path)
			return true, nil
		})
	}
	settings := readGitConfig(filepath.Join(g.common, "config"))
	settings.Section("core").RemoveOption("worktree").RemoveOption("fsmonitor").SetOption("bare", "false")
	return withGitBasics(content, settings, filepath.Join(g.common, "objects"))
}

// withGitBasics adds the settings, and the folder from which objects are borrowed.
func withGitBasics(content map[string][]byte, settings *config.Config, objects string) map[string][]byte {
	var text bytes.Buffer
	_ = config.NewEncoder(&text).Encode(settings) // writing to memory does not fail
	content["config"] = text.Bytes()
	content["objects/info/alternates"] = []byte(objects + "\n")
	return content
}

// gitFolderAt returns a .git folder with this content, for the work tree at root.
func gitFolderAt(root string, content map[string][]byte) *tree.Tree {
	entries := []tree.Entry{{Path: path.Join(root, ".git", "refs"), Mode: fs.ModeDir | 0o700}}
	byPath := map[string][]byte{}
	for name, data := range content {
		entries = append(entries, tree.Entry{Path: path.Join(root, ".git", name), Mode: 0o600})
		byPath[path.Join(root, ".git", name)] = data
	}
	return tree.InMemory(entries, byPath)
}

func inGitFolder(name string) bool { return strings.Contains("/"+name+"/", "/.git/") }
