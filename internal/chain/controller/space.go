package controller

import (
	"context"
	"slices"
	"time"

	"tfstate/internal/auth"
	"tfstate/internal/auth/audit"
	"tfstate/internal/store"
	"tfstate/internal/store/space"
)

// runOwner returns the owner of what an instance's runs store.
func runOwner(id storedID, since time.Time, kind space.Kind) space.Owner {
	return space.Owner{Credential: audit.CredentialOf(auth.RunNames(id.Chain, id.Instance)), Since: since, Kind: kind, Name: id.Chain}
}

// owner returns whom a run's record and log count against.
func (r runRecord) owner() space.Owner {
	owner := runOwner(r.ID, r.Started, space.Runs)
	switch {
	case r.Local:
		owner.Credential = audit.CredentialOf(r.StartedBy)
	case r.Speculation != nil, r.Remote != nil && r.Remote.Speculative:
		owner.Credential = audit.CredentialOf(auth.Run{Chain: r.ID.Chain, Instance: r.ID.Instance, Speculative: true}.TokenName())
	}
	return owner
}

// Measure is a space.Measure for submitted chains, and for their plans, outputs, runs and logs.
func (s *Service) Measure(ctx context.Context, tally *space.Tally) error {
	// The owners are by the keys of the runs and of the outputs.
	owners := map[string]space.Owner{}
	err := space.Each(ctx, s.Store, runPrefix, func(key string, run runRecord, size space.Size) {
		owners[key] = run.owner()
		tally.Add(owners[key], size)
	})
	if err != nil {
		return err
	}
	// The batches are read, since a run's LogBytes leaves out their keys, which are most of a log of tiny batches.
	for kv, err := range s.Store.Scan(ctx, store.Range{Prefix: logPrefix, Local: true, PageSize: 64}) {
		if err != nil {
			return err
		}
		if owner, known := owners[runKeyOfLog(string(kv.Key))]; known {
			tally.Add(owner, space.SizeOf(len(kv.Key), len(kv.Value)))
		}
	}
	err = space.Each(ctx, s.Store, submittedPrefix, func(_ string, rec instanceRecord, size space.Size) {
		submitter := space.Owner{Credential: audit.CredentialOf(rec.Spec.By), Since: rec.Spec.Time, Kind: space.Chains, Name: rec.ID.Chain}
		tally.Add(submitter, size)
		tally.AddBlob(submitter, rec.Spec.Document.ID)
		tally.AddBlob(submitter, rec.Spec.Sources.ID)
		if rec.Plan != nil {
			tally.AddBlob(runOwner(rec.ID, owners[runKey(rec.id(), rec.Plan.Number)].Since, space.Chains), rec.Plan.Blob.ID)
		}
		owners[outputsPrefix+rec.id().Key()] = runOwner(rec.ID, rec.LastSuccess, space.Chains)
	})
	if err != nil {
		return err
	}
	err = space.Each(ctx, s.Store, followedPrefix, func(_ string, rec followedRecord, size space.Size) {
		tally.Add(space.Owner{Credential: audit.CredentialOf(rec.By.Name), Kind: space.Chains, Name: rec.Chain}, size)
	})
	if err != nil {
		return err
	}
	if err := s.measureRemotes(ctx, tally); err != nil {
		return err
	}
	return space.Each(ctx, s.Store, outputsPrefix, func(key string, _ struct{}, size space.Size) {
		if owner, known := owners[key]; known {
			tally.Add(owner, size)
		}
	})
}

// measureRemotes counts all that a remote run has uploaded against whoever has started it.
func (s *Service) measureRemotes(ctx context.Context, tally *space.Tally) error {
	err := space.Each(ctx, s.Store, configurationPrefix, func(_ string, rec configurationRecord, size space.Size) {
		tally.Add(space.Owner{Credential: audit.CredentialOf(rec.By), Kind: space.Chains, Name: rec.ID.Chain}, size)
	})
	if err != nil {
		return err
	}
	return space.Each(ctx, s.Store, remotePrefix, func(_ string, rec queuedRemote, size space.Size) {
		owner := space.Owner{Credential: audit.CredentialOf(rec.By), Since: rec.Since, Kind: space.Chains, Name: rec.ID.Chain}
		tally.Add(owner, size)
		for _, ref := range rec.blobs() {
			tally.AddBlob(owner, ref.ID)
		}
	})
}

// PruneForSpace removes the oldest runs and logs of the chains in excess. It spares those that an instance refers to.
func (s *Service) PruneForSpace(ctx context.Context, excess space.Excess) error {
	credential := func(run runRecord) string { return run.owner().Credential }
	var runs []runRecord
	err := store.Each(ctx, s.Store, store.Range{Prefix: runPrefix}, func(_ string, run store.Record[runRecord]) bool {
		if excess[credential(run.Value)] > 0 {
			runs = append(runs, run.Value)
		}
		return true
	})
	if err != nil {
		return err
	}
	slices.SortFunc(runs, func(a, b runRecord) int { return a.Started.Compare(b.Started) })
	for _, run := range runs {
		if excess[credential(run)] <= 0 {
			continue
		}
		instance, err := s.load(ctx, run.ID.toAPI())
		if err != nil {
			return err
		}
		// The newest run stays, so that no number is used twice.
		newest, err := s.newestRunNumber(ctx, run.ID.toAPI())
		if err != nil {
			return err
		}
		if run.Number == newest || instance.Value.needsRun(run) {
			continue
		}
		if err := s.removeRun(ctx, run); err != nil {
			return err
		}
		excess[credential(run)] -= int64(run.LogBytes) + space.SizeOf(0, 0).Bytes*int64(run.Batches+1)
	}
	return nil
}
