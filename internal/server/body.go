package server

import (
	"errors"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
)

const (
	// largeBody is the size from which a body that is read whole needs a slot.
	largeBody      = 1 << 20
	maxLargeBodies = 4
	// MaxJSONValues limits a body that is decoded whole.
	MaxJSONValues = 100_000
)

func newLargeBodySlots() *fair.Queue {
	return fair.New(fair.Config{What: "large requests", Hint: "try again", Slots: maxLargeBodies, SlowAfter: time.Second})
}

// SmallBody reads a whole body of at most limit bytes. One that may be large takes a slot until the request ends.
func (r *Request) SmallBody(limit int64) ([]byte, error) {
	from := r.BodyWithin(StallTimeout)
	if r.ContentLength > limit {
		_, _ = io.CopyN(io.Discard, from, limit+1) // A client that is still sending may miss the answer.
		return nil, bodyTooLarge(limit)
	}
	mayBeLarge := r.ContentLength > largeBody || r.ContentLength < 0 && limit > largeBody
	if mayBeLarge {
		inSlot, release, err := r.largeBodies.AcquireToRead(r.Context(), fair.Request{Owner: r.Caller.SlotOwner(), MaxWait: maxSlotWait}, from)
		if err != nil {
			return nil, err
		}
		r.releaseSlot = release
		from = inSlot
	}
	body, err := io.ReadAll(io.LimitReader(from, limit+1))
	if err != nil {
		return nil, err
	}
	if int64(len(body)) > limit {
		return nil, bodyTooLarge(limit)
	}
	return body, nil
}

func bodyTooLarge(limit int64) error {
	return problem.New(problem.TooLarge, "the body is larger than the limit of %s for this route", problem.Size(limit))
}

// BodyWithin returns the request's body, which must not stall and must end within the given time.
// It is a fair.Interrupter.
func (r *Request) BodyWithin(limit time.Duration) io.Reader {
	return &bodyReader{
		body: r.Body, controller: http.NewResponseController(r.Writer.ResponseWriter),
		limit: limit, deadline: time.Now().Add(limit), ended: r.ContentLength == 0,
	}
}

type bodyReader struct {
	body       io.Reader
	controller *http.ResponseController
	limit      time.Duration
	read       int64

	// mu guards what Interrupt uses.
	mu       sync.Mutex
	deadline time.Time
	// ended keeps a read deadline from being set past the body's end, where it would cancel the request's context.
	ended bool
}

// Interrupt implements fair.Interrupter.
func (b *bodyReader) Interrupt() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.ended {
		b.deadline = time.Now()
		_ = b.controller.SetReadDeadline(b.deadline)
	}
}

// extendDeadline returns how long the next read may take.
func (b *bodyReader) extendDeadline() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	wait := min(StallTimeout, time.Until(b.deadline))
	_ = b.controller.SetReadDeadline(time.Now().Add(wait))
	return wait
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	wait := b.extendDeadline()
	n, err := b.body.Read(p)
	b.read += int64(n)
	b.mu.Lock()
	b.ended = errors.Is(err, io.EOF)
	b.mu.Unlock()
	switch {
	case err == nil, b.ended:
		return n, err
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return n, problem.New(problem.Invalid, "the upload was cut off after %d bytes", b.read)
	case wait < StallTimeout:
		return n, problem.New(problem.Invalid, "the upload took longer than the limit of %s", b.limit)
	}
	return n, problem.New(problem.Invalid, "the upload stalled for %s after %d bytes", StallTimeout, b.read)
}
