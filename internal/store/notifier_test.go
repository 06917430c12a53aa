package store_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/store"
	"tfstate/internal/store/storetest"
)

func TestAWatchWakesThoseWhoWait(t *testing.T) {
	t.Parallel()
	kv := storetest.New(t)
	ctx, stop := context.WithCancel(t.Context())
	var notifier store.Notifier
	ended := make(chan struct{})
	go func() {
		kv.Watch(ctx, &notifier, "a/", "b/")
		close(ended)
	}()

	changed := notifier.Next()
	// The watch begins in the background, so the first writes may come before it.
	require.Eventually(t, func() bool {
		change := kv.Change()
		change.Put("b/key", 1)
		_, err := change.Commit(ctx)
		select {
		case <-changed:
			return err == nil
		default:
			return false
		}
	}, time.Minute, 10*time.Millisecond)

	stop()
	<-ended
	select {
	case <-notifier.Next():
		require.Fail(t, "a change was reported twice")
	default:
	}
}
