package server

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tfstate/internal/auth"
)

// metrics counts requests. No label holds anything that a client chose.
type metrics struct {
	handler       http.Handler
	requests      *prometheus.CounterVec
	durations     *prometheus.HistogramVec
	loginFailures *prometheus.CounterVec
}

func newMetrics(registry *prometheus.Registry) *metrics {
	// etcd and the Go runtime put their metrics in the default registry.
	all := prometheus.Gatherers{registry, prometheus.DefaultGatherer}
	with := promauto.With(registry)
	m := &metrics{
		handler: promhttp.HandlerFor(all, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: 8}),
		requests: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_http_requests_total", Help: "HTTP requests answered.",
		}, []string{"route", "method", "code"}),
		durations: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "tfstate_http_request_duration_seconds", Help: "Time taken to answer HTTP requests.",
			Buckets: prometheus.ExponentialBuckets(0.001, 3, 11),
		}, []string{"route", "method"}),
		loginFailures: with.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_login_failures_total", Help: "Credentials that were refused, by their kind.",
		}, []string{"kind"}),
	}
	// An alert on an increase needs the series to exist before the first one.
	for _, kind := range []string{auth.ByToken, auth.ByPassword, auth.ByJWT, auth.ByCertificate, auth.BySSO, auth.BySession} {
		m.loginFailures.WithLabelValues(kind)
	}
	return m
}

func (m *metrics) observe(r *Request, took time.Duration) {
	m.requests.WithLabelValues(r.route.Path, r.route.Method, strconv.Itoa(r.Writer.status)).Inc()
	m.durations.WithLabelValues(r.route.Path, r.route.Method).Observe(took.Seconds())
}

func (m *metrics) serve(r *Request) error {
	m.handler.ServeHTTP(r.Writer, r.Request)
	return nil
}
