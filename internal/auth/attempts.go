package auth

import (
	"math"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"tfstate/internal/problem"
)

const (
	// An address may try attemptBurst times at once, and then once in attemptEvery.
	attemptBurst = 30
	attemptEvery = 2 * time.Second
	// maxAddresses limits how many addresses are remembered. One more makes Attempts forget them all.
	maxAddresses = 10_000
)

// Throttled is a refusal that the caller should not repeat before Wait has passed.
type Throttled struct {
	error
	Wait time.Duration
}

func (t *Throttled) Unwrap() error { return t.error }

// Attempts limits how often one address may do one thing. The zero value is ready.
type Attempts struct {
	mu        sync.Mutex
	byNetwork map[string]*rate.Limiter
}

// NoteFailure counts a failed login. It returns the failure, as Throttled if the address has had too many.
// It is asked only after a login has failed, so it can never turn away a good credential.
func (a *Attempts) NoteFailure(address string, failure error, now time.Time) error {
	if wait := a.count(address, now); wait > 0 {
		tooMany := problem.New(problem.KindOf(failure), "too many failed logins from this address; this one too: %w", failure)
		return &Throttled{error: tooMany, Wait: wait}
	}
	return failure
}

// AdmitSSO counts a step of single sign-on, before that reaches the provider. It fails with Throttled if the address has had too many.
func (a *Attempts) AdmitSSO(address string, now time.Time) error {
	if wait := a.count(address, now); wait > 0 {
		tooMany := problem.New(problem.Unavailable, "this address has passed the limit for single sign-on: %d at once, and then one in %s",
			attemptBurst, attemptEvery).Hint("try again in a moment, or log in with a token")
		return &Throttled{error: tooMany, Wait: wait}
	}
	return nil
}

// count returns how long the address must wait. Only an attempt that need not wait is counted.
func (a *Attempts) count(address string, now time.Time) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter := a.limiterOf(networkOf(address))
	wait := timeUntilAllowed(limiter, now)
	if wait == 0 {
		limiter.ReserveN(now, 1)
	}
	return wait
}

func (a *Attempts) limiterOf(network string) *rate.Limiter {
	if limiter, known := a.byNetwork[network]; known {
		return limiter
	}
	if a.byNetwork == nil || len(a.byNetwork) >= maxAddresses {
		a.byNetwork = map[string]*rate.Limiter{}
	}
	limiter := rate.NewLimiter(rate.Every(attemptEvery), attemptBurst)
	a.byNetwork[network] = limiter
	return limiter
}

// timeUntilAllowed returns how long it is until the limiter allows one more event. It reserves nothing.
func timeUntilAllowed(limiter *rate.Limiter, now time.Time) time.Duration {
	missing := max(0, 1-limiter.TokensAt(now))
	seconds := missing / float64(limiter.Limit())
	return time.Duration(math.Round(seconds * float64(time.Second)))
}

// networkOf returns what counts as one address. For IPv6 that is the /64, within which a machine can choose freely.
func networkOf(address string) string {
	ip, err := netip.ParseAddr(address)
	ip = ip.Unmap()
	if err != nil || ip.Is4() {
		return ip.String()
	}
	return netip.PrefixFrom(ip, 64).Masked().String()
}
