package modules

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// folder takes pairs of a file's name and its text.
func folder(t *testing.T, pairs ...string) string {
	dir := t.TempDir()
	for pair := range slices.Chunk(pairs, 2) {
		path := filepath.Join(dir, pair[0])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(pair[1]), 0o600))
	}
	return dir
}

func TestStatesAndSecretsAreLeftOutUnderAnyName(t *testing.T) {
	var plan bytes.Buffer
	zipper := zip.NewWriter(&plan)
	_, err := zipper.Create("tfplan")
	require.NoError(t, err)
	require.NoError(t, zipper.Close())
	const state = `{"version":4,"serial":0,"lineage":"L"}`
	utf16State, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(state)
	require.NoError(t, err)

	dir := folder(t, "main.tf", "", "sub/main.tf", "", "data.json", `{"serial":1}`, "examples/terraform.tfvars", "",
		".terraformignore", "\uFEFFnotes/\r\n!*.tfstate\r\n", "notes/a", "",
		"terraform.tfstate", "", "sub/Terraform.TFSTATE.backup", "", "terraform.tfstate.d/dev/x", "", "sub/.terraform/x", "", ".git/config", "",
		".env", "", "terraform.tfvars", "", "prod.auto.tfvars", "", "pulled.json", state, "from-powershell.txt", utf16State, "p", plan.String(),
		"shown-state.json", `{"format_version":"1.0","terraform_version":"1.11.5","values":{"outputs":{}}}`,
		"shown-plan.json", `{"format_version":"1.2","terraform_version":"1.11.5","planned_values":{"outputs":{}}}`)
	require.NoError(t, os.Symlink(".git", filepath.Join(dir, "link-to-git")))
	require.NoError(t, os.Symlink("sub", filepath.Join(dir, "linked")))
	packed, err := Pack(dir)
	require.NoError(t, err)
	require.Equal(t, []string{".terraformignore", "data.json", "examples/terraform.tfvars", "linked/main.tf", "main.tf", "sub/main.tf"}, packed.Files)
	require.Subset(t, packed.LeftOut, []string{"pulled.json", "sub/.terraform", "link-to-git"})

	found, err := readUpload(bytes.NewReader(packed.Body), packed.DocsSize)
	require.NoError(t, err)
	require.Equal(t, len(packed.Files), found.files)
}

func TestAFolderThatCannotBePublished(t *testing.T) {
	for cause, target := range map[string]string{"leads out of": t.TempDir(), "cannot follow": "nowhere", "too many": "."} {
		dir := folder(t, "main.tf", "")
		require.NoError(t, os.Symlink(target, filepath.Join(dir, "link")))
		_, err := Pack(dir)
		require.ErrorContains(t, err, cause)
	}
	_, err := Pack(folder(t, "README.md", ""))
	require.ErrorContains(t, err, "no .tf or .tofu file")
	wrapped, err := Pack(folder(t, "net/main.tf", ""))
	require.NoError(t, err)
	require.Contains(t, wrapped.Warnings[0], "itself has no .tf file")
}

func TestTheDocsOfEachFolder(t *testing.T) {
	packed, err := Pack(folder(t, "readme.MD", "\uFEFF# Net", "sub/a.tofu", `output "id" { value = 1 }`, "broken/a.tf", "{", "main.tf", `
variable "size" {
  type        = list(number)
  description = "How many"
}
variable "password" {
  default   = "planted"
  sensitive = true
}
variable "zone" { default = "a" }
output "url" {
  value       = 1
  description = "Where"
}`))
	require.NoError(t, err)
	var docs api.ModuleDocs
	require.NoError(t, json.Unmarshal(packed.Body[:packed.DocsSize], &docs))
	require.Equal(t, []api.ModuleFolder{
		{Path: ".", Readme: "# Net", Outputs: []api.ModuleOutput{{Name: "url", Description: "Where"}}, Inputs: []api.ModuleInput{
			{Name: "password", Type: "any", Sensitive: true},
			{Name: "size", Type: "list(number)", Description: "How many", Required: true},
			{Name: "zone", Type: "any", Default: `"a"`},
		}},
		{Path: "broken"},
		{Path: "sub", Outputs: []api.ModuleOutput{{Name: "id"}}},
	}, docs.Folders)
	require.Len(t, packed.Warnings, 1)
	require.Contains(t, packed.Warnings[0], "broken/a.tf:1")
}

// tarOf returns the tar file of empty entries.
func tarOf(tb testing.TB, headers ...tar.Header) []byte {
	var archive bytes.Buffer
	entries := tar.NewWriter(&archive)
	for _, header := range headers {
		require.NoError(tb, entries.WriteHeader(&header))
	}
	return archive.Bytes()
}

func gzipped(plain []byte) *bytes.Buffer {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	_, _ = zipper.Write(plain)
	_ = zipper.Close()
	return &packed
}

func TestTheServerChecksAnArchiveThatAnotherProgramHasMade(t *testing.T) {
	main := tar.Header{Name: "./main.tf"}
	plain, err := inspect(gzipped(tarOf(t, tar.Header{Name: "./", Typeflag: tar.TypeDir}, main)))
	require.NoError(t, err)
	executable, err := inspect(gzipped(tarOf(t, tar.Header{Name: "main.tf", Mode: 0o755})))
	require.NoError(t, err)
	require.NotEqual(t, plain.digest, executable.digest)

	for _, bad := range []struct {
		cause  string
		header tar.Header
	}{
		{"cannot be the path", tar.Header{Name: "../out.tf"}},
		{"cannot be the path", tar.Header{Name: "/etc/out"}},
		{"cannot be the path", tar.Header{Name: "../dir/", Typeflag: tar.TypeDir}},
		{"cannot be the path", main},
		{"not a plain file", tar.Header{Name: "link", Typeflag: tar.TypeSymlink, Linkname: "/etc"}},
		{"never published", tar.Header{Name: "a/terraform.tfstate"}},
		{"never published", tar.Header{Name: ".terraform/x"}},
		{"both a file and a folder", tar.Header{Name: "main.tf/x"}},
		{"at most", tar.Header{Name: "huge", Size: api.MaxModuleUnpacked + 1}},
		{"not a sound tar.gz", tar.Header{Name: "cut", Size: 10}},
	} {
		_, err := inspect(gzipped(tarOf(t, main, bad.header)))
		require.ErrorContains(t, err, bad.cause, bad.header.Name)
	}
}

func FuzzInspect(f *testing.F) {
	f.Add(tarOf(f, tar.Header{Name: "main.tf"}, tar.Header{Name: "a/b"}))
	f.Fuzz(func(t *testing.T, plain []byte) {
		found, err := inspect(gzipped(plain))
		require.NotEqual(t, problem.Internal, problem.KindOf(err))
		require.Equal(t, err == nil, found.files > 0)
	})
}
