package wait

import (
	"context"
	"sync"
)

// Once is sync.OnceValues for work that a context can end. A caller that gives up does not decide for the others.
type Once[T any] struct {
	mu     sync.Mutex
	done   bool
	result T
	err    error
}

// Do calls work, unless an earlier call has succeeded, or has failed while its context was still alive.
func (o *Once[T]) Do(ctx context.Context, work func(context.Context) (T, error)) (T, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !o.done {
		o.result, o.err = work(ctx)
		o.done = o.err == nil || ctx.Err() == nil
	}
	return o.result, o.err
}
