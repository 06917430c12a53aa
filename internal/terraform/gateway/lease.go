package gateway

import (
	"context"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
)

const (
	// LockTTL is how long a lock outlives its last heartbeat.
	LockTTL = 20 * time.Second
	// renewEvery is the time between heartbeats, and retryAfter the time after one that got no answer.
	renewEvery = 4 * time.Second
	retryAfter = renewEvery / 8
	// lostAfter makes a lock count as lost a little before the cluster could give it to someone else.
	lostAfter = LockTTL - 3*time.Second
	// releaseWithin is short, since a lock that is not released expires by itself.
	releaseWithin = 10 * time.Second
)

// Lease is a lock that is kept alive by heartbeats.
type Lease struct {
	client *client.Client
	name   api.StateName
	info   api.LockInfo
	stop   context.CancelFunc // ends the heartbeats
	done   chan struct{}      // closed when they have ended
}

// Acquire takes a lock, and keeps it until Release is called, even if ctx ends. If the lock may have been lost
// meanwhile, it calls lost, once. If the cluster refuses the lock, the error says why and wraps a client.LockRefusal.
func Acquire(ctx context.Context, cluster *client.Client, name api.StateName, info api.LockInfo, lost func(error)) (*Lease, error) {
	if err := cluster.Lock(ctx, name, info, LockTTL); err != nil {
		return nil, explainRefusal(name, err)
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	lease := &Lease{
		client: cluster.WithRetryFor(0), // keepAlive does its own retrying.
		name:   name,
		info:   info,
		stop:   stop,
		done:   make(chan struct{}),
	}
	go func() {
		defer close(lease.done)
		keepAlive(ctx, lease.renew, func(why string) {
			lost(problem.New(problem.Conflict, "lost the lock on %s: %s", name, why))
		})
	}()
	return lease, nil
}

func (l *Lease) renew(ctx context.Context) error { return l.client.Lock(ctx, l.name, l.info, LockTTL) }

// keepAlive calls renew until ctx ends or the cluster refuses. It calls lost at most once.
//
// If renewals get no answer for lostAfter, it calls lost but goes on trying. The lock may well still exist, because
// an election lengthens etcd's leases, and a run that is stopping needs it to save its state.
func keepAlive(ctx context.Context, renew func(context.Context) error, lost func(why string)) {
	var once sync.Once
	reportLost := func(why string) {
		if ctx.Err() == nil {
			once.Do(func() { lost(why) })
		}
	}
	overdue := time.AfterFunc(lostAfter, func() { reportLost("the cluster has not answered in time to renew it") })
	defer overdue.Stop()
	pause := renewEvery
	for {
		if !wait.For(ctx, pause) {
			return
		}
		sent := time.Now()
		err := renew(ctx)
		if err == nil {
			// The cluster may have renewed the lock at any time since the request was sent, so time counts from then.
			overdue.Reset(lostAfter - time.Since(sent))
			pause = max(0, renewEvery-time.Since(sent))
			continue
		}
		switch problem.KindOf(err) {
		case problem.Conflict:
			reportLost("it has run out, or someone has released it")
			return
		case problem.Unauthenticated, problem.Forbidden:
			reportLost(err.Error())
			return
		}
		pause = retryAfter
	}
}

// Release ends the lock. If that fails, the lock expires within LockTTL.
func (l *Lease) Release() error {
	l.stop()
	<-l.done
	noAnswer := problem.New(problem.Unavailable, "the cluster did not answer")
	ctx, cancel := context.WithTimeoutCause(context.Background(), releaseWithin, noAnswer)
	defer cancel()
	if err := l.client.Release(ctx, l.name, l.info); err != nil {
		return problem.New(problem.KindOf(err), "the lock on %s will free itself within %s, since it could not be released: %w",
			l.name, LockTTL, err)
	}
	return nil
}
