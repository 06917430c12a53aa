package daemon

import (
	"context"

	"tfstate/internal/host/wait"
)

// scrub reads all of the member's data as often as a backup would, so that damage to what nobody reads is found.
func (e *embeddedEtcd) scrub(ctx context.Context) {
	if e.awaitServing(ctx) == nil {
		return
	}
	for wait.For(ctx, e.cfg.Backup.Interval) {
		found, err := e.verify(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			e.log.Warn("could not check the data for damage", "error", err)
		case found.Damaged > 0:
			e.log.Error("found damaged data", "items", found.Damaged, "hint", "`tfstate cluster check` names the repair")
		}
	}
}
