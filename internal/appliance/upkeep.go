package appliance

import (
	"context"
	"errors"
	"time"

	"tfstate/internal/blob"
	"tfstate/internal/state"
)

// roundsPerSweep is how many rounds of upkeep lie between those that read every manifest: six hours by default.
const roundsPerSweep = 72

// keepUp applies retention and collects chunks until ctx ends. Only the leader
// does, to save work; nothing breaks if two members believe that they lead.
func (a *appliance) keepUp(ctx context.Context, blobs *blob.Store) {
	for round, tick := 0, time.Tick(a.cfg.UpkeepInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		if !a.member.Leading() {
			continue
		}
		if err := a.upkeepRound(ctx, blobs, round%roundsPerSweep == 0); err != nil && ctx.Err() == nil {
			a.log.Warn("upkeep did not finish, and will be tried again", "error", err)
		}
		round++
	}
}

func (a *appliance) upkeepRound(ctx context.Context, blobs *blob.Store, sweep bool) error {
	history := a.cfg.History
	versions, pruneErr := a.services.States.Prune(ctx, state.Retention{For: history.KeepFor, Versions: history.KeepVersions, DeletedFor: history.KeepDeletedFor})
	chunks, collectErr := blobs.CollectAbandoned(ctx, time.Now())
	err := errors.Join(pruneErr, collectErr, a.services.Audit.Prune(ctx, a.cfg.AuditKeepFor))
	if sweep {
		more, sweepErr := blobs.CollectAll(ctx)
		chunks, err = chunks+more, errors.Join(err, sweepErr, a.services.States.ForgetLocks(ctx))
	}
	if versions+chunks > 0 {
		a.log.Info("upkeep", "expired_versions", versions, "leftover_chunks", chunks)
	}
	return err
}
