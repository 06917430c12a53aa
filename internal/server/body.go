package server

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"time"
	"unicode/utf8"

	"tfstate/internal/problem"
)

// contentMD5 returns the announced checksum, or nil.
func (r *request) contentMD5() ([]byte, error) {
	text := r.Header.Get("Content-MD5")
	if text == "" {
		return nil, nil
	}
	sum, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(sum) != 16 {
		return nil, problem.New(problem.Invalid, "Content-MD5 is not the base64 of an MD5 sum")
	}
	return sum, nil
}

// smallBody reads a whole body of at most limit bytes.
func (r *request) smallBody(limit int64) ([]byte, error) {
	body, err := io.ReadAll(io.LimitReader(r.body(StallTimeout), limit+1))
	if err == nil && int64(len(body)) > limit {
		err = problem.New(problem.TooLarge, "the body is larger than the limit of %s for this route", problem.Size(limit))
	}
	return body, err
}

// jsonBody reads a body like the example. An unknown field is refused: a misspelt ttl would make a token that never expires.
func jsonBody[T any](r *request, limit int64, example string) (out T, err error) {
	body, err := r.smallBody(limit)
	if err != nil || len(body) == 0 {
		return out, err
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&out); err != nil || !utf8.Valid(body) {
		return out, problem.New(problem.Invalid, "the body is not what this route takes: %.200s", cmp.Or(err, errors.New("it is not UTF-8")).Error()).Hint("send %s", example)
	}
	return out, nil
}

// body returns the request's body, which must not stall and must end within the given time.
func (r *request) body(within time.Duration) io.Reader {
	return &bodyReader{r: r, within: within, deadline: time.Now().Add(within), ended: r.ContentLength == 0}
}

type bodyReader struct {
	r        *request
	within   time.Duration
	deadline time.Time
	read     int64
	// Past the body's end, a read deadline would cancel the request's context.
	ended bool
}

func (b *bodyReader) Read(p []byte) (int, error) {
	if b.ended {
		return 0, io.EOF
	}
	wait := min(StallTimeout, time.Until(b.deadline))
	_ = http.NewResponseController(b.r.w.ResponseWriter).SetReadDeadline(time.Now().Add(wait))
	n, err := b.r.Body.Read(p)
	b.read += int64(n)
	switch b.ended = errors.Is(err, io.EOF); {
	case err == nil || b.ended:
		return n, err
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return n, problem.New(problem.Invalid, "the upload was cut off after %d bytes", b.read)
	case wait < StallTimeout:
		return n, problem.New(problem.Invalid, "the upload took longer than the limit of %s", b.within)
	}
	return n, problem.New(problem.Invalid, "the upload stalled for %s after %d bytes", StallTimeout, b.read)
}
