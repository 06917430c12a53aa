package bundle

import (
	"archive/zip"
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/mirror/archive"
)

const (
	content = "an archive"
	member  = "registry.invalid/acme/some/terraform-provider-some_1.0.0_linux_amd64.zip"
)

// read reads a bundle with one archive, this manifest, and more files that are empty.
func read(t *testing.T, manifest string, more int) ([]Entry, error) {
	var file bytes.Buffer
	w := NewWriter(&file)
	add := func(name, text string) {
		entry, err := w.create(name)
		require.NoError(t, err)
		_, err = io.WriteString(entry, text)
		require.NoError(t, err)
	}
	add(member, content)
	add(manifestName, manifest)
	for i := range more {
		_, err := w.zipper.CreateRaw(&zip.FileHeader{Name: strconv.Itoa(i)})
		require.NoError(t, err)
	}
	require.NoError(t, w.zipper.Close())
	return Read("bundle.zip", bytes.NewReader(file.Bytes()), int64(file.Len()))
}

func soundManifest(tb testing.TB) string {
	sum, size, err := archive.Sum(strings.NewReader(content))
	require.NoError(tb, err)
	const form = `{"tfstate_mirror_format":1,"archives":[{"name":"registry.invalid/acme/some","version":"1.0.0","platform":"linux_amd64","size":%d,"sha256":%q}]}`
	return fmt.Sprintf(form, size, sum)
}

func TestABundlePastTheLimitsIsRefused(t *testing.T) {
	entries, err := read(t, soundManifest(t), 10_000)
	require.NoError(t, err)
	require.Len(t, entries, 1)

	_, err = read(t, soundManifest(t), 100_000)
	require.EqualError(t, err, "bundle.zip is refused: its list of files is larger than the limit of 4.0 MiB")
	_, err = read(t, strings.Repeat(" ", maxManifest)+soundManifest(t), 0)
	require.ErrorContains(t, err, "manifest.json is larger than the limit of 16 MiB")
	_, err = read(t, `{"archives":[`+strings.Repeat("0,", maxValues)+"0]}", 0)
	require.ErrorContains(t, err, "limit of 200,000 JSON values")
}

// FuzzManifest checks that whatever a manifest says, an entry has a plain path and the content that its checksum stands for.
func FuzzManifest(f *testing.F) {
	f.Add(soundManifest(f))
	f.Add(strings.Replace(soundManifest(f), "acme", "..", 1))
	f.Fuzz(func(t *testing.T, manifest string) {
		entries, _ := read(t, manifest, 0)
		require.LessOrEqual(t, len(entries), 1)
		for _, entry := range entries {
			require.True(t, filepath.IsLocal(pathOf(entry.ArchiveID)))
			sum, size, err := archive.Sum(entry.Content)
			require.NoError(t, err)
			require.Equal(t, entry.SHA256, sum)
			require.Equal(t, entry.Size, size)
		}
	})
}
