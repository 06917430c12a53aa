package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/problem"
)

// Metrics counts requests. No label holds anything that a client chose.
type Metrics struct {
	handler       http.Handler
	requests      *prometheus.CounterVec
	durations     *prometheus.HistogramVec
	writes        *prometheus.CounterVec
	loginFailures *prometheus.CounterVec
	bytesWritten  prometheus.Counter
	bytesRead     prometheus.Counter
}

// NewMetrics adds the request metrics to registry. /metrics serves that beside
// the default registry, where etcd and the Go runtime put theirs.
func NewMetrics(registry *prometheus.Registry) *Metrics {
	with := promauto.With(registry)
	m := &Metrics{
		handler: promhttp.HandlerFor(prometheus.Gatherers{registry, prometheus.DefaultGatherer},
			promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 8}),
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_http_requests_total", Help: "HTTP requests answered.",
		}, []string{"route", "method", "code"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tfstate_http_request_duration_seconds", Help: "Time taken to answer HTTP requests.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"route", "method"}),
		writes: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_writes_total", Help: "Writes of a state, by result.",
		}, []string{"result"}),
		loginFailures: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_login_failures_total", Help: "Credentials that were refused, by their kind.",
		}, []string{"kind"}),
		bytesWritten: with.NewCounter(prometheus.CounterOpts{Name: "tfstate_written_bytes_total", Help: "Size of the states accepted."}),
		bytesRead:    with.NewCounter(prometheus.CounterOpts{Name: "tfstate_read_bytes_total", Help: "Size of the states served, before compression."}),
	}
	// An alert on an increase needs the series to exist before the first one.
	for _, result := range []string{"accepted", "unchanged", "refused", "invalid", "failed"} {
		m.writes.WithLabelValues(result)
	}
	for _, kind := range []string{auth.ByToken, auth.ByPassword, auth.ByJWT, auth.ByCertificate} {
		m.loginFailures.WithLabelValues(kind)
	}
	return m
}

func (m *Metrics) observe(rt route, status int, took time.Duration) {
	m.requests.WithLabelValues(rt.path, rt.method, strconv.Itoa(status)).Inc()
	m.durations.WithLabelValues(rt.path, rt.method).Observe(took.Seconds())
}

func (m *Metrics) observeWrite(out api.Outcome, err error) {
	result := "failed"
	switch kind := problem.KindOf(err); {
	case out.Changed:
		result = "accepted"
		m.bytesWritten.Add(float64(out.Version.Size))
	case err == nil:
		result = "unchanged"
	case kind == problem.Conflict:
		result = "refused"
	case kind == problem.Invalid || kind == problem.TooLarge || kind == problem.Forbidden:
		result = "invalid"
	}
	m.writes.WithLabelValues(result).Inc()
}
