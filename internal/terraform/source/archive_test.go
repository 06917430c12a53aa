package source

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"

	"tfstate/internal/terraform/tree"
)

// archiveOf gives each file its own name as its content.
func archiveOf(tb testing.TB, headers ...tar.Header) []byte {
	tb.Helper()
	var packed bytes.Buffer
	zipped := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipped)
	for _, header := range headers {
		var content []byte
		if header.Typeflag == 0 {
			content = []byte("# " + header.Name)
		}
		header.Mode = 0o644
		header.Size = int64(len(content))
		require.NoError(tb, archive.WriteHeader(&header))
		_, err := archive.Write(content)
		require.NoError(tb, err)
	}
	require.NoError(tb, archive.Close())
	require.NoError(tb, zipped.Close())
	return packed.Bytes()
}

// copyArchive does what a remote run does with an archive whose root module is in the folder app.
func copyArchive(t *testing.T, packed []byte, to string) (*Archive, error) {
	t.Helper()
	archive, err := OpenArchive(t.Context(), bytes.NewReader(packed), t.TempDir())
	if err != nil {
		return nil, err
	}
	t.Cleanup(archive.Close)
	root, err := archive.Root("app")
	if err != nil {
		return nil, err
	}
	require.Empty(t, root.LocalState)
	listing, err := root.Place.Whole.List(t.Context())
	if err != nil {
		return nil, err
	}
	return archive, tree.Copy(to).Sync(t.Context(), listing.Tree, func(string) bool { return false })
}

var mainFile = tar.Header{Name: "app/main.tf"}

func TestAnArchiveIsCopiedWithoutTheEnginesOwnFiles(t *testing.T) {
	t.Parallel()
	to := filepath.Join(t.TempDir(), "copy")
	archive, err := copyArchive(t, archiveOf(t,
		mainFile, tar.Header{Name: "./shared/a.txt"}, tar.Header{Name: "app/link", Typeflag: tar.TypeSymlink, Linkname: "../shared/a.txt"},
		tar.Header{Name: "app/terraform.tfstate"}, tar.Header{Name: "app/.terraform/modules/modules.json"},
	), to)
	require.NoError(t, err)
	content, err := os.ReadFile(filepath.Join(to, "upload/app/link"))
	require.NoError(t, err)
	require.Equal(t, "# ./shared/a.txt", string(content))
	require.NoFileExists(t, filepath.Join(to, "upload/app/terraform.tfstate"))
	require.NoDirExists(t, filepath.Join(to, "upload/app/.terraform"))
	_, found := archive.CalledModules("app").Find("modules/modules.json")
	require.True(t, found)
}

func TestAnArchiveCannotWriteOutsideItsFolder(t *testing.T) {
	t.Parallel()
	outside := t.TempDir()
	for cause, headers := range map[string][]tar.Header{
		`"../evil", which leads out`:        {{Name: "../evil"}},
		`"app/../../evil", which leads out`: {{Name: "app/../../evil"}},
		`/evil", which leads out`:           {{Name: outside + "/evil"}},
		"lies under a file or a link":       {{Name: "out", Typeflag: tar.TypeSymlink, Linkname: outside}, {Name: "out/evil"}},
		`"hard" in the upload is not a`:     {{Name: "hard", Typeflag: tar.TypeLink, Linkname: outside + "/evil"}},
		`"pipe" in the upload is not a`:     {{Name: "pipe", Typeflag: tar.TypeFifo}},
	} {
		_, err := copyArchive(t, archiveOf(t, append(headers, mainFile)...), filepath.Join(outside, "copy"))
		require.ErrorContains(t, err, cause)
		left, err := os.ReadDir(outside)
		require.NoError(t, err)
		require.Empty(t, left, cause)
	}
}

func TestAnArchiveIsRefusedAtItsLimits(t *testing.T) {
	t.Parallel()
	read := func(packed []byte, limit tree.Limit) error {
		content, err := os.Create(filepath.Join(t.TempDir(), "content"))
		require.NoError(t, err)
		defer content.Close()
		_, err = readArchive(bytes.NewReader(packed), content, limit)
		return err
	}
	// Each has 13 bytes, and replaces the one before.
	repeated := archiveOf(t, mainFile, mainFile, mainFile)
	require.NoError(t, read(repeated, tree.Limit{Entries: 3, Bytes: 39}))
	require.ErrorContains(t, read(repeated, tree.Limit{Entries: 2, Bytes: 39}), "passes the limit")
	require.ErrorContains(t, read(repeated, tree.Limit{Entries: 3, Bytes: 38}), "passes the limit")
	require.ErrorContains(t, read([]byte("a zip file"), tree.PackLimit), "cannot be read as a tar.gz")
	require.ErrorContains(t, read(repeated[:len(repeated)/2], tree.PackLimit), "cannot be read as a tar.gz")
}

// A client tries another member only after an error that does not blame the archive.
func TestAnArchiveIsNotBlamedForTheNetworkOrTheDisk(t *testing.T) {
	t.Parallel()
	packed := archiveOf(t, mainFile)
	for _, arrived := range [][]byte{nil, packed[:len(packed)/2]} {
		brokenOff := io.MultiReader(bytes.NewReader(arrived), iotest.ErrReader(io.ErrUnexpectedEOF))
		_, err := OpenArchive(t.Context(), brokenOff, t.TempDir())
		require.Equal(t, io.ErrUnexpectedEOF, err)

		_, err = OpenArchive(t.Context(), bytes.NewReader(arrived), t.TempDir())
		require.ErrorContains(t, err, "cannot be read as a tar.gz")
	}

	closed, err := os.Create(filepath.Join(t.TempDir(), "content"))
	require.NoError(t, err)
	require.NoError(t, closed.Close())
	_, err = readArchive(bytes.NewReader(packed), closed, tree.PackLimit)
	require.ErrorContains(t, err, "on the worker's disk")
}

func FuzzArchive(f *testing.F) {
	for _, name := range []string{"app/x.tf", "../x", "a/b"} {
		f.Add(name, "a", "..")
	}
	f.Fuzz(func(t *testing.T, file, link, target string) {
		headers := []tar.Header{{Name: link, Typeflag: tar.TypeSymlink, Linkname: target}, {Name: file}, mainFile}
		for _, header := range headers {
			if tar.NewWriter(new(bytes.Buffer)).WriteHeader(&header) != nil || header.FileInfo().IsDir() || filepath.Clean(header.Name) != header.Name {
				return // This test cannot write it.
			}
		}
		outside := t.TempDir()
		_, _ = copyArchive(t, archiveOf(t, headers...), filepath.Join(outside, "work", "copy"))
		left, err := os.ReadDir(outside)
		require.NoError(t, err)
		require.LessOrEqual(t, len(left), 1)
	})
}
