package wait

import (
	"context"
	"io"
	"time"

	"tfstate/internal/problem"
)

// Watchdog ends a transfer that has stopped. No limit on the whole time would suit both a slow link and a dead one.
type Watchdog struct {
	timer  *time.Timer
	limit  time.Duration
	cancel context.CancelCauseFunc
}

// Watch returns a context that ends once nothing has been read through the watchdog for this long.
func Watch(ctx context.Context, limit time.Duration) (context.Context, *Watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	stalled := func() { cancel(problem.New(problem.Unavailable, "nothing was transferred for %s", limit)) }
	return ctx, &Watchdog{timer: time.AfterFunc(limit, stalled), limit: limit, cancel: cancel}
}

// Stop ends the watch, and its context.
func (w *Watchdog) Stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// Reader returns r, with each read counting as progress.
func (w *Watchdog) Reader(r io.Reader) io.Reader { return watchedReader{source: r, watchdog: w} }

// Body is Reader for the body of a response. Closing it also stops the watchdog.
func (w *Watchdog) Body(body io.ReadCloser) io.ReadCloser {
	return watchedBody{Reader: w.Reader(body), body: body, watchdog: w}
}

type watchedBody struct {
	io.Reader
	body     io.Closer
	watchdog *Watchdog
}

func (b watchedBody) Close() error {
	defer b.watchdog.Stop()
	return b.body.Close()
}

type watchedReader struct {
	source   io.Reader
	watchdog *Watchdog
}

func (r watchedReader) Read(p []byte) (int, error) {
	n, err := r.source.Read(p)
	r.watchdog.timer.Reset(r.watchdog.limit)
	return n, err
}
