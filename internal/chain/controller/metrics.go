package controller

import (
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tfstate/internal/api"
	"tfstate/internal/chain/notify"
)

var (
	chainsDesc   = prometheus.NewDesc("tfstate_chains", "Submitted instances, by phase.", []string{"phase"}, nil)
	driftedDesc  = gaugeDesc("tfstate_chains_drifted", "Instances whose last drift check found drift, or failed.")
	noSourceDesc = gaugeDesc("tfstate_chains_without_source", "Instances whose repository cannot be read.")
	queueDesc    = gaugeDesc("tfstate_chain_queue_depth", "Runs that wait for a worker.")
	noWorkerDesc = gaugeDesc("tfstate_chain_runs_without_worker", "Waiting runs that no present worker may take.")
	workersDesc  = gaugeDesc("tfstate_chain_workers", "Workers that have announced themselves lately.")
)

func gaugeDesc(name, help string) *prometheus.Desc { return prometheus.NewDesc(name, help, nil, nil) }

// metrics counts what this member has done. It also collects gauges of the whole cluster,
// which are read from this member's copy of the store and so need no quorum.
type metrics struct {
	service       *Service
	runs          *prometheus.CounterVec
	duration      *prometheus.HistogramVec
	notifications *prometheus.CounterVec
}

func newMetrics(service *Service) *metrics {
	factory := promauto.With(service.Metrics)
	m := &metrics{
		service: service,
		runs: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_chain_runs_total",
			Help: "Runs whose end this member recorded, by kind and result.",
		}, []string{"kind", "result"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "tfstate_chain_run_duration_seconds",
			Help:    "How long those runs took, by kind.",
			Buckets: prometheus.ExponentialBuckets(1, 3, 10),
		}, []string{"kind"}),
		notifications: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tfstate_chain_notifications_total",
			Help: "Tries at delivering a notification while this member led, by result.",
		}, []string{"result"}),
	}
	// Every series exists from the start, so that its first increase can be seen.
	for _, kind := range []string{api.RunApply, api.RunPlan, api.RunDrift, api.RunDestroy} {
		m.duration.WithLabelValues(kind)
		for _, result := range append([]string{api.RunDenied}, runResults...) {
			m.runs.WithLabelValues(kind, result)
		}
	}
	for _, result := range []string{notify.Delivered, notify.Failed, notify.Dropped} {
		m.notifications.WithLabelValues(result)
	}
	service.Metrics.MustRegister(m)
	return m
}

func (m *metrics) countRun(run runRecord) {
	m.runs.WithLabelValues(run.Kind, run.Result).Inc()
	m.duration.WithLabelValues(run.Kind).Observe(run.Finished.Sub(run.Started).Seconds())
}

func (m *metrics) countNotification(result string) { m.notifications.WithLabelValues(result).Inc() }

// Describe describes nothing, since the gauges are absent while the store cannot be read.
func (*metrics) Describe(chan<- *prometheus.Desc) {}

// Collect sends the gauges.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	if !m.service.Readable() {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	records, err := m.service.records.Local(ctx)
	if err != nil {
		return
	}
	workers, err := m.service.presentWorkers(ctx)
	if err != nil {
		return
	}
	phases := map[string]int{
		api.PhasePending: 0, api.PhaseRunning: 0, api.PhaseAwaitingApproval: 0, api.PhaseSucceeded: 0, api.PhaseFailed: 0,
	}
	counts := map[*prometheus.Desc]int{driftedDesc: 0, noSourceDesc: 0, queueDesc: 0, noWorkerDesc: 0, workersDesc: len(workers)}
	for _, stored := range records {
		rec := stored.Value
		phases[rec.phaseInfo().phase]++
		if rec.Drift.suspected() {
			counts[driftedDesc]++
		}
		if rec.SourceProblem != nil {
			counts[noSourceDesc]++
		}
		if rec.Queued != nil {
			counts[queueDesc]++
		}
		if rec.lacksWorker(workers) {
			counts[noWorkerDesc]++
		}
	}
	remotes, _ := m.service.remotes.Local(ctx) // The reads above have just succeeded.
	for _, stored := range remotes {
		if stored.Value.Phase != remoteQueued {
			continue
		}
		counts[queueDesc]++
		if !slices.ContainsFunc(workers, stored.Value.canRunOn) {
			counts[noWorkerDesc]++
		}
	}
	for phase, count := range phases {
		out <- prometheus.MustNewConstMetric(chainsDesc, prometheus.GaugeValue, float64(count), phase)
	}
	for desc, count := range counts {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(count))
	}
}
