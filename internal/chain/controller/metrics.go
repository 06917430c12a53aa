package controller

import (
	"cmp"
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
	refusedDesc  = gaugeDesc("tfstate_chains_with_refused_commit", "Instances whose followed file is refused at its newest commit.")
	heldDesc     = gaugeDesc("tfstate_chains_with_commit_to_approve", "Instances whose followed file has a commit that awaits approval.")
	noForgeDesc  = gaugeDesc("tfstate_chains_without_forge", "Instances whose pull requests are held up by a failure, such as a refused token.")
	remotesDesc  = prometheus.NewDesc("tfstate_remote_runs", "Remote runs that have not ended, by phase.", []string{"phase"}, nil)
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
	counts, err := m.service.countAll(ctx)
	if err != nil {
		return
	}
	for of, count := range counts {
		var labels []string
		if of.phase != "" {
			labels = []string{of.phase}
		}
		out <- prometheus.MustNewConstMetric(of.desc, prometheus.GaugeValue, float64(count), labels...)
	}
}

// series is one series of a gauge. Phase is "" for a gauge without labels.
type series struct {
	desc  *prometheus.Desc
	phase string
}

// gauges has the value of each series.
type gauges map[series]int

// newGauges has every series at 0, since one that is absent would show as a gap.
func newGauges() gauges {
	g := gauges{}
	for _, desc := range []*prometheus.Desc{driftedDesc, noSourceDesc, refusedDesc, heldDesc, noForgeDesc, queueDesc, noWorkerDesc} {
		g[series{desc: desc}] = 0
	}
	for _, phase := range []string{api.PhasePending, api.PhaseRunning, api.PhaseAwaitingApproval, api.PhaseSucceeded, api.PhaseFailed} {
		g[series{chainsDesc, phase}] = 0
	}
	for _, phase := range []string{remoteQueued, remoteRunning, remotePlanned} {
		g[series{remotesDesc, phase}] = 0
	}
	return g
}

func (g gauges) countIf(holds bool, desc *prometheus.Desc) {
	if holds {
		g[series{desc: desc}]++
	}
}

// countAll reads only the caches, so it costs a few small reads while the store does not change.
func (s *Service) countAll(ctx context.Context) (gauges, error) {
	records, recordsErr := s.records.Local(ctx)
	speculations, speculationsErr := s.speculations.Local(ctx)
	remotes, remotesErr := s.remotes.Local(ctx)
	workers, workersErr := s.presentWorkers(ctx)

	g := newGauges()
	g[series{desc: workersDesc}] = len(workers)
	for _, stored := range records {
		g.countInstance(stored.Value, workers)
	}
	for _, stored := range speculations {
		g.countSpeculation(stored.Value, records[stored.Value.ID.toAPI().Key()].Value, workers)
	}
	for _, stored := range remotes {
		g.countRemote(stored.Value, workers)
	}
	return g, cmp.Or(recordsErr, speculationsErr, remotesErr, workersErr)
}

func (g gauges) countInstance(rec instanceRecord, workers []workerInfo) {
	g[series{chainsDesc, rec.phaseInfo().phase}]++
	g.countIf(rec.Drift.suspected(), driftedDesc)
	g.countIf(rec.SourceProblem != nil, noSourceDesc)
	g.countIf(rec.Queued != nil, queueDesc)
	g.countIf(rec.lacksWorker(workers), noWorkerDesc)
	// The commits of a paused chain are not looked at, so nothing that is pushed could end such a count.
	if !rec.isFollowed() || rec.Paused || rec.Deleting != nil {
		return
	}
	g.countIf(rec.hasRefusedCommit() && !rec.Following.Held, refusedDesc)
	g.countIf(rec.Following.Held, heldDesc)
	g.countIf(rec.Following.ForgeProblem != "", noForgeDesc)
}

func (g gauges) countSpeculation(queued queuedSpeculation, rec instanceRecord, workers []workerInfo) {
	if rec.Paused || rec.Deleting != nil {
		return // it does not wait for a worker
	}
	g[series{desc: queueDesc}]++
	mayTake := func(worker workerInfo) bool { return queued.mayTake(worker, rec) }
	g.countIf(!slices.ContainsFunc(workers, mayTake), noWorkerDesc)
}

func (g gauges) countRemote(remote queuedRemote, workers []workerInfo) {
	g[series{remotesDesc, remote.Phase}]++
	isQueued := remote.Phase == remoteQueued
	g.countIf(isQueued, queueDesc)
	g.countIf(isQueued && !slices.ContainsFunc(workers, remote.canRunOn), noWorkerDesc)
}
