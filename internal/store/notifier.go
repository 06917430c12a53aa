package store

import (
	"context"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"tfstate/internal/host/wait"
)

// rewatchAfter is the pause before a watch that has ended is begun again.
const rewatchAfter = time.Second

// Notifier wakes goroutines when a key changes. It only saves them time: it misses changes while etcd's watch is down,
// so whoever waits for it must also look now and then. The zero value is ready for use.
type Notifier struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that is closed at the next change. Call it before reading the store, so that none is missed in between.
func (n *Notifier) Next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

// Notify wakes all who wait.
func (n *Notifier) Notify() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// Watch calls n.Notify whenever a key under one of the prefixes has changed, until ctx ends.
func (s *Store) Watch(ctx context.Context, n *Notifier, prefixes ...string) {
	var watches sync.WaitGroup
	for _, prefix := range prefixes {
		watches.Go(func() {
			for ctx.Err() == nil {
				for range s.backend.Watcher.Watch(ctx, s.backend.prefix()+prefix, clientv3.WithPrefix()) {
					n.Notify()
				}
				wait.For(ctx, rewatchAfter)
			}
		})
	}
	watches.Wait()
}
