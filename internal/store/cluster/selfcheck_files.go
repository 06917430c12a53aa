package cluster

import (
	"context"
	"fmt"
	"time"

	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster/etcdfile"
)

// damagedFiles is the error for files on which etcd must not be started. It is never stored, since each start checks anew.
type damagedFiles struct{ cause error }

func (d *damagedFiles) Error() string { return d.cause.Error() }

// explain words the damage for the operator.
func (d *damagedFiles) explain(cfg *Config) error {
	if cfg.hasPeers() {
		return problem.New(problem.Unavailable, "member %s serves nothing: %s", cfg.Name, d).
			Hint("it gets the data from the others as soon as they have a majority; if they cannot, run `tfstate cluster recover` on one of them")
	}
	newest := cfg.newestBackup()
	if newest == "" {
		return problem.New(problem.Unavailable, "member %s serves nothing: %s; there is no backup in its backup.dir", cfg.Name, d).
			Hint("put a copy of the data directory back; or stop it, move %s away, and run `tfstate backup restore FILE`", cfg.Dir.Etcd())
	}
	return problem.New(problem.Unavailable, "member %s serves nothing: %s; its newest backup is %s", cfg.Name, d, newest).
		Hint("stop it, move %s away, and run `tfstate backup restore %s` with the same settings", cfg.Dir.Etcd(), problem.Arg(newest))
}

// checkFiles reads and authenticates all of the member's data, before etcd is started on it.
func (s *selfCheck) checkFiles() (*etcdfile.Data, error) {
	began := time.Now()
	data, err := etcdfile.Check(s.cfg.Dir, s.cfg.Ring())
	if problem.KindOf(err) == problem.Damaged {
		return nil, &damagedFiles{cause: err}
	}
	if err != nil {
		return nil, err
	}
	s.cfg.Log.Info("checked the data", "revision", data.Revision, "took", time.Since(began).Round(time.Millisecond))

	if data.Repaired > 0 {
		const repaired = "a key in its database had a wrong byte, which it has put right"
		s.cfg.Log.Error("this member has repaired damage: "+repaired, "keys", data.Repaired, "hint", "check its disk and its memory")
		if err := s.record.update(func(rec *record) { rec.noteDamage(repaired) }); err != nil {
			return nil, err
		}
	}
	if data.Unreadable > 0 {
		s.cfg.Log.Error(fmt.Sprintf("%d stored values are damaged", data.Unreadable), "hint", "`tfstate cluster check` names them")
		s.cfg.foundDamage(data.Unreadable)
		// The others may have the same damage, so the leader decides whether there is a better copy.
		if s.cfg.hasPeers() {
			s.setDataState(dataInDoubt)
		}
	}
	if s.record.get().Store == "" && data.Identity.ID != "" {
		return data, s.record.SaveIdentity(data.Identity) // member.json was lost
	}
	return data, nil
}

// keepCheckpoints saves a checkpoint whenever the data has changed, until ctx ends. It then saves a last one.
func (s *selfCheck) keepCheckpoints(ctx context.Context, n *node) {
	const (
		minPause = 500 * time.Millisecond
		// pauseFactor keeps the checkpoints of a large store to a fiftieth of a core.
		pauseFactor = 50
	)
	var savedAt uint64
	for running := true; ; {
		began := time.Now()
		applied := n.server.AppliedIndex()
		if applied != savedAt && s.saveCheckpoint(n) {
			savedAt = applied
		}
		if !running {
			return
		}
		running = wait.For(ctx, max(minPause, pauseFactor*time.Since(began)))
	}
}

// saveCheckpoint reports whether it succeeded. If not, the next start checks against the checkpoint before.
func (s *selfCheck) saveCheckpoint(n *node) bool {
	err := n.guard.use(context.Background(), func(ctx context.Context) error { return etcdfile.SaveCheckpoint(ctx, s.cfg.Dir, n.server) })
	if err != nil {
		s.cfg.Log.Debug("cannot save a checkpoint", "error", err)
	}
	return err == nil
}
