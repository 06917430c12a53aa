package daemon

import (
	"context"
	"math"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/backup/offsite"
	"tfstate/internal/backup/target"
)

var (
	offsiteTargets  = metric("tfstate_offsite_targets", "Targets in this member's backup.offsite.")
	offsiteCopying  = metric("tfstate_offsite_copying", "1 while this member is the one that sends to them.")
	offsiteLag      = metric("tfstate_offsite_lag_seconds", "How long the oldest change that one of them lacks has waited. 0 unless this member sends.")
	offsiteUnpruned = metric("tfstate_offsite_unpruned_targets", "Those of them at which the last pruning failed. 0 unless this member sends.")
	offsiteProof    = metric("tfstate_offsite_last_proof_timestamp_seconds",
		"When the target with the oldest proof was last restored and read back. 0 if one never was, or unless this member sends.")
)

// openTargets reads the files that backup.offsite names. It makes no request, so a target that is down stops no start.
func (d *daemon) openTargets() error {
	if d.cfg.Borrowed {
		return nil
	}
	for _, cfg := range d.cfg.Backup.Offsite {
		opened, err := target.Open(cfg)
		if err != nil {
			return err
		}
		d.targets = append(d.targets, opened)
	}
	return nil
}

// offsiteFeature has the leader keep the off-site copies.
func (d *daemon) offsiteFeature() feature {
	return feature{open: d.openCopiers, run: d.runCopiers, collect: d.collectOffsite}
}

func (d *daemon) openCopiers(s *openStore) {
	for i, opened := range d.targets {
		settings := d.cfg.Backup.Offsite[i]
		cfg := offsite.Config{
			Store: s.kv, Ring: d.keys.Ring, Member: d.cfg.Name, Target: opened, URL: settings.URL.String(),
			Leading: d.etcd.leading,
			Scratch: string(d.cfg.DataDir), Reserve: d.etcd.roomForCopy, Now: time.Now, Log: d.log,
		}
		if settings.Prune {
			cfg.KeepFor = settings.KeepFor
		}
		s.copiers = append(s.copiers, offsite.NewCopier(cfg))
	}
}

func (d *daemon) runCopiers(ctx context.Context) {
	s := d.awaitServing(ctx)
	if s == nil {
		return
	}
	var running sync.WaitGroup
	for _, copier := range s.copiers {
		running.Go(func() {
			defer copier.Target.Close()
			copier.Run(ctx)
		})
	}
	running.Wait()
}

func (s *openStore) offsiteStatus() (targets []api.OffsiteStatus) {
	for _, copier := range s.copiers {
		targets = append(targets, copier.Status())
	}
	return targets
}

func (d *daemon) collectOffsite(s scrape) {
	s.gauge(offsiteTargets, float64(len(d.targets)))
	if s.store == nil {
		return
	}
	var copying bool
	var lag, unpruned float64
	proof := int64(math.MaxInt64)
	for _, status := range s.store.offsiteStatus() {
		copying = copying || status.Copying
		lag = max(lag, status.Lag)
		unpruned += oneIf(status.PruneProblem != "")
		proof = min(proof, max(0, status.LastProof.Unix()))
	}
	s.gauge(offsiteCopying, oneIf(copying))
	s.gauge(offsiteLag, lag)
	s.gauge(offsiteUnpruned, unpruned)
	s.gauge(offsiteProof, oneIf(copying)*float64(proof))
}
