// Package wait has the waits that a context can end.
package wait

import (
	"context"
	"time"
)

// For waits for a time. It reports false if ctx ends first.
func For(ctx context.Context, d time.Duration) bool { return Until(ctx, time.After(d)) }

// Until waits until ch delivers or is closed. It reports false if ctx ends first.
func Until[T any](ctx context.Context, ch <-chan T) bool {
	select {
	case <-ch:
		return true
	case <-ctx.Done():
		return false
	}
}

// AtMost waits until ch is closed, but no longer than d. It reports false if ctx ends first.
func AtMost(ctx context.Context, ch <-chan struct{}, d time.Duration) bool {
	select {
	case <-ch:
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
