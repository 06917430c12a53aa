package importer

import (
	"context"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"tfstate/internal/host/disk"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/state/legacy"
	"tfstate/internal/store/blob"
)

const extension = ".tfstate"

// FindFiles lists the state files under dir. Each is named by its path without the extension.
func FindFiles(dir string) ([]legacy.Candidate, error) {
	info, err := os.Stat(dir)
	if err != nil {
		return nil, textfile.Failure("folder", dir, err)
	}
	if !info.IsDir() {
		return nil, problem.New(problem.Invalid, "%s is not a folder", dir).Hint("`tfstate state push NAME FILE` stores one file")
	}
	var found []legacy.Candidate
	err = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, walkErr error) error {
		file := filepath.Join(dir, name)
		switch {
		case walkErr != nil:
			found = append(found, unreadFolder(file, name, textfile.Failure("folder", file, walkErr)))
		case isToolsFolder(entry):
			return fs.SkipDir
		case disk.IsLinkToFolder(file, entry) && holdsStates(file):
			found = append(found, unreadFolder(file, name, problem.New(problem.Invalid, "it is a link to a folder with states, and links are not followed").
				Hint("import that folder by itself")))
		case isState(name, entry):
			found = append(found, legacy.Candidate{
				Source: file,
				Name:   name[:len(name)-len(extension)],
				Read:   func(context.Context) ([]byte, error) { return readFile(file) },
			})
		}
		return nil
	})
	return found, err
}

// holdsStates reports whether a state file lies in a folder or below it. Many a link leads only to shared modules.
func holdsStates(dir string) (found bool) {
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, isState(name, entry):
			found = true
			return fs.SkipAll
		case isToolsFolder(entry):
			return fs.SkipDir
		}
		return nil
	})
	return found
}

func isState(name string, entry fs.DirEntry) bool {
	return !entry.IsDir() && strings.EqualFold(path.Ext(name), extension)
}

// isToolsFolder is true for .terraform too. Its terraform.tfstate holds a backend's settings, and is not a state.
func isToolsFolder(entry fs.DirEntry) bool {
	return entry.IsDir() && (entry.Name() == ".terraform" || entry.Name() == ".git")
}

// unreadFolder returns a candidate that fails to be read. So the import reports the folder, and goes on with the rest.
func unreadFolder(folder, name string, err error) legacy.Candidate {
	return legacy.Candidate{
		Source: folder,
		Name:   name,
		Read:   func(context.Context) ([]byte, error) { return nil, err },
	}
}

func readFile(file string) ([]byte, error) {
	info, err := os.Stat(file)
	if err == nil && !info.Mode().IsRegular() {
		return nil, problem.New(problem.Invalid, "it is not a plain file")
	}
	if isLocked(file) {
		return nil, problem.New(problem.Conflict, "it is locked").
			Hint("import again once that run has ended; a killed one leaves its .lock.info file behind")
	}
	text, err := textfile.ReadUpTo("state file", file, blob.MaxSize)
	if err != nil {
		return nil, err
	}
	return text, textfile.CheckUTF8(file, text)
}

// isLocked looks for the file that Terraform's local backend keeps beside a state during a run.
func isLocked(file string) bool {
	lockFile := filepath.Join(filepath.Dir(file), "."+filepath.Base(file)+".lock.info")
	_, err := os.Stat(lockFile)
	return err == nil
}
