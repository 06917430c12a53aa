package archive

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"time"

	"tfstate/internal/problem"
)

// ErrMismatch is the cause when bytes are not those that their SHA-256 stands for.
var ErrMismatch = errors.New("it does not match its SHA-256")

// Verifying returns a reader of size bytes of r. It holds back the last of them unless all have this SHA-256,
// so that whoever reads from it never gets the whole of a wrong archive.
func Verifying(r io.Reader, sum string, size int64) io.Reader {
	return &verifier{source: r, hash: sha256.New(), sum: sum, remaining: size}
}

type verifier struct {
	source    io.Reader
	hash      hash.Hash
	sum       string
	remaining int64
	err       error
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.err != nil {
		return 0, v.err
	}
	n, err := v.source.Read(p[:min(int64(len(p)), v.remaining)])
	v.hash.Write(p[:n])
	v.remaining -= int64(n)
	switch {
	case v.remaining == 0 && hex.EncodeToString(v.hash.Sum(nil)) == v.sum:
		v.err = io.EOF
		return n, nil
	case v.remaining == 0, errors.Is(err, io.EOF):
		v.err = ErrMismatch
		return 0, v.err
	}
	return n, err
}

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
	return ReadCloser{Reader: w.Reader(body), CloseFunc: func() error {
		defer w.Stop()
		return body.Close()
	}}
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

// ReadCloser joins a reader with the means to close what it reads from.
type ReadCloser struct {
	io.Reader
	CloseFunc func() error
}

// Close implements io.Closer.
func (r ReadCloser) Close() error { return r.CloseFunc() }
