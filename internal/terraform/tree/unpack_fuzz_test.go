package tree

import (
	"bytes"
	"compress/gzip"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzIndex checks that no index of a packed tree gets anything written outside the copy.
func FuzzIndex(f *testing.F) {
	const empty = `"mode":420,"at":1024,"sha256":"e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"`
	// In base64, these paths are a, a/b, .. and ../b.
	f.Add(`{"entries":[{"path":"YQ==","mode":2147484141},{"path":"YS9i",` + empty + `}]}`)
	f.Add(`{"entries":[{"path":"YQ==","mode":134217728,"target":"Li4="},{"path":"YS9i",` + empty + `}]}`)
	f.Add(`{"entries":[{"path":"Li4vYg==",` + empty + `}]}`)
	f.Fuzz(func(t *testing.T, index string) {
		var compressed, head bytes.Buffer
		compressor, err := gzip.NewWriterLevel(&compressed, gzip.NoCompression)
		require.NoError(t, err)
		_, err = compressor.Write([]byte(index))
		require.NoError(t, err)
		require.NoError(t, compressor.Close())
		require.NoError(t, writeHead(&head, packHead{Format: packFormat, IndexAt: headSize, Size: int64(headSize + compressed.Len())}))
		files, _, err := Open[struct{}](t.Context(), RangesOf(append(head.Bytes(), compressed.Bytes()...)))
		if err != nil {
			return
		}
		for _, e := range files.Entries {
			require.True(t, filepath.IsLocal(e.Path), e.Path)
		}
		outer := t.TempDir()
		t.Cleanup(func() { require.NoError(t, RemoveAll(outer)) })
		_ = Copy(filepath.Join(outer, "copy")).Sync(t.Context(), files, func(string) bool { return false })
		written, err := os.ReadDir(outer)
		require.NoError(t, err)
		for _, entry := range written {
			require.Regexp(t, `^\.?copy`, entry.Name(), "only the copy and its list")
		}
	})
}
