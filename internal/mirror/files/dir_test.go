package files

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"log/slog"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/mirror/archive"
	"tfstate/internal/problem"
)

// newDir returns a folder on a disk of this size, which holds nothing else.
func newDir(t *testing.T, diskSize, reserve int64) *Dir {
	path := t.TempDir()
	free := func() (int64, error) {
		left := diskSize
		err := filepath.Walk(path, func(_ string, info os.FileInfo, err error) error {
			if err == nil && !info.IsDir() {
				left -= info.Size()
			}
			return err
		})
		return left, err
	}
	return New(Config{Path: path, Reserve: reserve, Free: free, Log: slog.New(slog.DiscardHandler)})
}

func sumOf(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func put(t *testing.T, d *Dir, content []byte) string {
	t.Helper()
	require.NoError(t, d.Receive(sumOf(content), bytes.NewReader(content), nil))
	return sumOf(content)
}

func TestOtherBytesNeverTakeAName(t *testing.T) {
	d := newDir(t, 1<<30, 0)
	sum := put(t, d, []byte("right"))
	require.ErrorIs(t, d.Receive(sum, strings.NewReader("wrong"), nil), archive.ErrMismatch)
	require.NoError(t, d.Verify(sum))
	left, err := os.ReadDir(filepath.Join(d.Path, partialFolder))
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestRotUnderAnUnchangedFileBreaksOffTheReading(t *testing.T) {
	d := newDir(t, 1<<30, 0)
	content := bytes.Repeat([]byte("x"), 200<<10)
	sum := put(t, d, content)
	before, err := os.Stat(d.PathOf(sum))
	require.NoError(t, err)
	content[0] = 'y'
	require.NoError(t, os.WriteFile(d.PathOf(sum), content, 0o600))
	require.NoError(t, os.Chtimes(d.PathOf(sum), time.Time{}, before.ModTime()))

	reader, _, err := d.Open(sum)
	require.NoError(t, err)
	defer reader.Close()
	got, err := io.ReadAll(reader)
	require.ErrorIs(t, err, archive.ErrMismatch)
	require.Less(t, len(got), len(content))
	require.False(t, d.Has(sum))
	require.Len(t, d.Lost(), 1)
}

func TestATransferOfUnknownSizeStopsBeforeTheReserve(t *testing.T) {
	const diskSize, reserve = 30 << 20, 20 << 20
	d := newDir(t, diskSize, reserve)
	content := make([]byte, 12<<20)
	body := bytes.NewReader(content)
	err := d.Receive(sumOf(content), struct{ io.Reader }{body}, nil)
	require.Equal(t, problem.NoSpace, problem.KindOf(err))
	require.LessOrEqual(t, len(content)-body.Len(), diskSize-reserve)
	put(t, d, content[:5<<20])
}

func TestTheLargestFilesGiveWayFirst(t *testing.T) {
	d := newDir(t, 10<<20, 0)
	small, large := put(t, d, make([]byte, 1<<20)), put(t, d, make([]byte, 3<<20))
	d.GiveWay(6 << 20)
	require.True(t, d.Has(large))
	d.GiveWay(7 << 20)
	require.False(t, d.Has(large))
	require.True(t, d.Has(small))
}

func TestASweepSparesAFileThatAwaitsItsEntry(t *testing.T) {
	d := newDir(t, 1<<30, 0)
	beforeArrival := time.Now()
	sum := put(t, d, []byte("new"))
	d.Sweep(nil, time.Now())
	d.Sweep(map[string]bool{sum: true}, beforeArrival) // This index is from before a removal, and the file is being added again.
	d.Sweep(nil, time.Now())
	restarted := New(d.Config)
	restarted.Sweep(nil, time.Now())
	require.True(t, d.Has(sum))

	d.Sweep(map[string]bool{sum: true}, time.Now().Add(time.Second))
	d.Sweep(nil, time.Now())
	require.False(t, d.Has(sum))
}

func TestAPeerCannotNameAnotherFile(t *testing.T) {
	d := newDir(t, 1<<30, 0)
	reply := httptest.NewRecorder()
	Handler(d, nil, nil).ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), "GET", filePath+"..%2Fcluster.key", nil))
	require.Contains(t, reply.Body.String(), "not a SHA-256")
}
