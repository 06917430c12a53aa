package modules

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tree"
)

// maxDepth ends a walk through links that lead in a circle.
const maxDepth = 64

// Package is a folder, ready to be published.
type Package struct {
	// Body and DocsSize are for api.PublishModule.
	Body     []byte
	DocsSize int64
	// Files are the paths of what is in it, and LeftOut those of the files and folders that are not.
	Files, LeftOut []string
	// Warnings are for the publisher.
	Warnings []string
}

// Pack reads the module in dir. The same files give the same archive.
func Pack(dir string) (*Package, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return nil, textfile.Failure("module's folder", dir, err)
	}
	w := &walker{root: root, ignores: source.Ignorer(root)}
	if err := w.walk(".", 0); err != nil {
		return nil, err
	}
	slices.SortFunc(w.files, func(a, b source.File) int { return strings.Compare(a.Path, b.Path) })
	packed := &Package{LeftOut: w.leftOut}
	for _, file := range w.files {
		packed.Files = append(packed.Files, file.Path)
	}
	if !slices.ContainsFunc(packed.Files, isConfig) {
		return nil, problem.New(problem.Invalid, "there is no .tf or .tofu file in %s, or below it", dir)
	}
	docs, warnings, err := describe(w.files)
	if err != nil {
		return nil, err
	}
	archive, err := compress(w.files)
	if err != nil {
		return nil, err
	}
	packed.Body = slices.Concat(docs, archive)
	packed.DocsSize = int64(len(docs))
	packed.Warnings = warnings
	if !slices.ContainsFunc(packed.Files, func(name string) bool { return isConfig(name) && path.Dir(name) == "." }) {
		packed.Warnings = append(packed.Warnings, dir+" itself has no .tf file, so a source must name one of its folders, after //")
	}
	return packed, nil
}

type walker struct {
	root    string
	ignores func(name string, isFolder bool) bool
	files   []source.File
	leftOut []string
	folders int
	size    int64
}

func (w *walker) walk(dir string, depth int) error {
	w.folders++
	if depth > maxDepth || w.folders > api.MaxModuleFiles {
		return problem.New(problem.TooLarge, "the module has too many folders, or links that lead in a circle, at %.200s", dir)
	}
	entries, err := os.ReadDir(filepath.Join(w.root, dir))
	if err != nil {
		return textfile.Failure("folder", filepath.Join(w.root, dir), err)
	}
	for _, entry := range entries {
		if err := w.visit(path.Join(dir, entry.Name()), entry.IsDir(), depth); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) leavesOut(name string, isFolder bool) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), isNeverPublished) || w.ignores(name, isFolder)
}

// visit puts what a link leads to in the link's place, since the engines unpack no links.
func (w *walker) visit(name string, isFolder bool, depth int) error {
	if w.leavesOut(name, isFolder) {
		w.leftOut = append(w.leftOut, name)
		return nil
	}
	target, info, err := w.resolve(name)
	switch {
	case err != nil:
		return err
	case w.leavesOut(target, info.IsDir()):
	case info.IsDir():
		return w.walk(name, depth+1)
	case info.Mode().IsRegular():
		return w.add(name, info)
	}
	w.leftOut = append(w.leftOut, name)
	return nil
}

// resolve follows links, and returns the path that they lead to within the module.
func (w *walker) resolve(name string) (string, fs.FileInfo, error) {
	const hint = "put the file itself there, or list the link in .terraformignore"
	resolved, err := filepath.EvalSymlinks(filepath.Join(w.root, name))
	if err != nil {
		return "", nil, problem.New(problem.Invalid, "cannot follow %s: %w", name, err).Hint(hint)
	}
	if !tree.Within(resolved, w.root) {
		return "", nil, problem.New(problem.Invalid, "the link %s leads out of the module's folder", name).Hint(hint)
	}
	target, relErr := filepath.Rel(w.root, resolved)
	info, err := os.Stat(resolved)
	return filepath.ToSlash(target), info, errors.Join(relErr, err)
}

func (w *walker) add(name string, info fs.FileInfo) error {
	w.size += info.Size()
	if len(w.files) == api.MaxModuleFiles || w.size > api.MaxModuleUnpacked {
		return problem.New(problem.TooLarge, "%w; it passes that at %s", tooLarge(), name)
	}
	data, err := os.ReadFile(filepath.Join(w.root, name))
	if err != nil {
		return textfile.Failure("file", filepath.Join(w.root, name), err)
	}
	if isStateOrPlan(data) {
		w.leftOut = append(w.leftOut, name)
		return nil
	}
	w.files = append(w.files, source.File{Path: name, Executable: info.Mode()&0o100 != 0, Data: data})
	return nil
}

func compress(files []source.File) ([]byte, error) {
	var archive bytes.Buffer
	zipper := gzip.NewWriter(&archive)
	entries := tar.NewWriter(zipper)
	for _, file := range files {
		header := &tar.Header{Typeflag: tar.TypeReg, Name: file.Path, Size: int64(len(file.Data)), Mode: 0o644}
		if file.Executable {
			header.Mode = 0o755
		}
		if err := errors.Join(checkEntry(file.Path, header, false), entries.WriteHeader(header)); err != nil {
			return nil, err
		}
		if _, err := entries.Write(file.Data); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(entries.Close(), zipper.Close()); err != nil {
		return nil, err
	}
	if archive.Len() > api.MaxModule {
		return nil, tooLarge()
	}
	return archive.Bytes(), nil
}

// isStateOrPlan recognises them under any name, as after `terraform state pull > backup.json` or `terraform plan -out=p`.
// It also recognises what `terraform show -json` prints of either, which has the same secrets.
func isStateOrPlan(data []byte) bool {
	if zipped, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		return slices.ContainsFunc(zipped.File, func(file *zip.File) bool { return file.Name == "tfplan" })
	}
	var found struct {
		Lineage       string    `json:"lineage"`
		Serial        *uint64   `json:"serial"`
		EngineVersion string    `json:"terraform_version"`
		FormatVersion string    `json:"format_version"`
		Values        *struct{} `json:"values"`
		PlannedValues *struct{} `json:"planned_values"`
	}
	err := json.NewDecoder(textfile.NewReader(bytes.NewReader(data))).Decode(&found)
	isState := found.Lineage != "" && found.Serial != nil
	isShown := found.EngineVersion != "" && found.FormatVersion != "" && (found.Values != nil || found.PlannedValues != nil)
	return err == nil && (isState || isShown)
}
