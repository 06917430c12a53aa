package runner

import (
	"crypto/sha256"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAnEarlyUploadIsTakenOnceAndOnlyWhileItLasts(t *testing.T) {
	content := []byte("content")
	uploadedAgo := func(age time.Duration) *earlyUploads {
		return &earlyUploads{
			began:  time.Now().Add(-age),
			ids:    map[string]string{"source": "early"},
			hashes: map[string][sha256.Size]byte{"source": sha256.Sum256(content)},
		}
	}
	requireTakes := func(early *earlyUploads, wantID string, wantLeft int) {
		t.Helper()
		changed := map[string][]byte{"source": content}
		require.Equal(t, wantID, early.take(map[string]string{"source": "stored"}, changed)["source"])
		require.Len(t, changed, wantLeft)
	}
	fresh := uploadedAgo(time.Second)
	requireTakes(fresh, "early", 0)
	requireTakes(fresh, "stored", 1)
	requireTakes(uploadedAgo(time.Hour), "stored", 1)
}
