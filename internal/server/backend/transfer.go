package backend

import (
	"crypto/md5" //nolint:gosec // Content-MD5 is the protocol's checksum
	"encoding/base64"
	"io"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/state"
)

// Transfer moves state files between requests and the store, and counts them. The API and the cloud block use it too.
type Transfer struct {
	// gzip is "auto", "always" or "never".
	gzip       string
	uploadTime time.Duration

	writes       *prometheus.CounterVec
	bytesWritten prometheus.Counter
	bytesRead    prometheus.Counter
}

// NewTransfer takes the settings gzip and limits.upload_time, and adds its counters to registry.
func NewTransfer(gzip string, uploadTime time.Duration, registry prometheus.Registerer) *Transfer {
	with := promauto.With(registry)
	t := &Transfer{
		gzip:       gzip,
		uploadTime: uploadTime,
		writes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_writes_total", Help: "Writes of a state, by result.",
		}, []string{"result"}),
		bytesWritten: with.NewCounter(prometheus.CounterOpts{
			Name: "tfstate_written_bytes_total", Help: "Size of the states accepted.",
		}),
		bytesRead: with.NewCounter(prometheus.CounterOpts{
			Name: "tfstate_read_bytes_total", Help: "Size of the states served, before compression.",
		}),
	}
	// An alert on an increase needs the series to exist before the first one.
	for _, result := range []string{"accepted", "unchanged", "refused", "invalid", "failed"} {
		t.writes.WithLabelValues(result)
	}
	return t
}

// Receive writes the request's body as a state. It fills in the Body, Size and MD5 of the upload.
func (t *Transfer) Receive(r *server.Request, states state.Operations, upload state.Upload) (api.Outcome, error) {
	sum, err := contentMD5(r)
	if err != nil {
		return api.Outcome{}, err
	}
	upload.MD5 = sum
	upload.Size = r.ContentLength
	upload.Body = t.Body(r)
	return t.Write(r, states, upload)
}

// Body returns the body of a request that holds a state.
func (t *Transfer) Body(r *server.Request) io.Reader { return r.BodyWithin(t.uploadTime) }

// Write is Receive for an upload that is complete.
func (t *Transfer) Write(r *server.Request, states state.Operations, upload state.Upload) (api.Outcome, error) {
	out, err := states.Write(r.Context(), r.Caller, upload)
	t.writes.WithLabelValues(writeResult(out, err)).Inc()
	if out.Changed {
		t.bytesWritten.Add(float64(out.Version.Size))
	}
	return out, err
}

// contentMD5 returns the checksum that the request announces, or nil.
func contentMD5(r *server.Request) ([]byte, error) {
	text := r.Header.Get("Content-MD5")
	if text == "" {
		return nil, nil
	}
	sum, err := base64.StdEncoding.DecodeString(text)
	if err != nil || len(sum) != md5.Size {
		return nil, problem.New(problem.Invalid, "Content-MD5 is not the base64 of an MD5 sum")
	}
	return sum, nil
}

func writeResult(out api.Outcome, err error) string {
	if out.Changed {
		return "accepted"
	}
	if err == nil {
		return "unchanged"
	}
	switch problem.KindOf(err) {
	case problem.Conflict:
		return "refused"
	case problem.Invalid, problem.TooLarge, problem.Forbidden:
		return "invalid"
	}
	return "failed"
}
