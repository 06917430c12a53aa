package appliance

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var (
	buildDesc   = prometheus.NewDesc("tfstate_build_info", "Always 1; the label is this member's version.", []string{"version"}, nil)
	readyDesc   = prometheus.NewDesc("tfstate_ready", "1 if this member can serve a write now.", nil, nil)
	expiryDesc  = prometheus.NewDesc("tfstate_certificate_expiry_timestamp_seconds", "When the certificate shown to clients expires.", nil, nil)
	statesDesc  = prometheus.NewDesc("tfstate_states", "States stored, including deleted ones that can be restored.", nil, nil)
	locksDesc   = prometheus.NewDesc("tfstate_locks", "Locks held.", nil, nil)
	lockAgeDesc = prometheus.NewDesc("tfstate_oldest_lock_age_seconds", "Age of the oldest held lock, or 0.", nil, nil)
	refusedDesc = prometheus.NewDesc("tfstate_unresolved_refused_writes", "Refused writes that have been neither adopted nor dismissed.", nil, nil)
)

// collector measures the appliance at each scrape. It needs no quorum.
type collector struct {
	*appliance
	certs certificates
}

func (collector) Describe(ch chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{buildDesc, readyDesc, expiryDesc, statesDesc, locksDesc, lockAgeDesc, refusedDesc} {
		ch <- desc
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		ch <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()

	gauge(buildDesc, 1, c.version)
	var ready, lockAge float64
	if c.Ready(ctx) == nil {
		ready = 1
	}
	gauge(readyDesc, ready)
	if cert, err := c.certs.choose(&tls.ClientHelloInfo{}); err == nil && !c.cfg.TLS.Disabled {
		gauge(expiryDesc, float64(cert.Leaf.NotAfter.Unix()))
	}

	services, err := c.LocalServices()
	if err != nil {
		return
	}
	totals, err := services.States.Totals(ctx)
	if err != nil {
		return
	}
	if totals.Locks > 0 {
		lockAge = max(0, time.Since(totals.OldestLock).Seconds())
	}
	gauge(statesDesc, float64(totals.States))
	gauge(locksDesc, float64(totals.Locks))
	gauge(lockAgeDesc, lockAge)
	gauge(refusedDesc, float64(totals.Refused))
}
