package cluster

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"go.etcd.io/etcd/server/v3/storage/wal"

	"tfstate/internal/datadir"
	"tfstate/internal/problem"
)

const recordFormat = 1

// record is the data directory's member.json: what must be known before etcd is started.
type record struct {
	Format int `json:"format"`
	// Key is the ID of the cluster key that the data belongs to.
	Key string `json:"key"`
	// Voted is set once the data may be the only copy of something.
	Voted bool `json:"voted"`
	// Joining is set from before a learner first starts until it votes. Only such data is ever discarded.
	Joining bool `json:"joining,omitempty"`
	// CaughtUp is set before a learner asks for its vote, which it may then have without knowing.
	CaughtUp bool `json:"caught_up,omitempty"`
	Removed  bool `json:"removed,omitempty"`
}

// HasData reports whether dir holds a member's raft log.
func HasData(dir datadir.Dir) bool { return wal.Exist(filepath.Join(dir.Etcd(), "member", "wal")) }

func (m *Member) loadRecord() error {
	dir := m.cfg.Dir
	rec, err := datadir.ReadJSON[record](dir.MemberFile())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if rec.Format > recordFormat {
		return problem.New(problem.Invalid, "data directory %s has format %d, and this tfstate reads up to %d", dir, rec.Format, recordFormat).
			Hint("run the newer tfstate that wrote it; nothing was changed")
	}
	if HasData(dir) {
		if rec.Key != "" && !m.cfg.Ring.Has(rec.Key) {
			return m.cfg.Ring.WrongKey(rec.Key)
		}
		if rec.Joining && !rec.CaughtUp && len(m.cfg.Members) > 0 {
			return m.discardUnvotedData() // it may not even know whom to ask whether it was evicted
		}
		rec.Voted = rec.Voted || !rec.Joining
		m.record = rec
		return nil
	}
	// A new, empty store would tell Terraform to create everything again.
	if rec.Voted && m.cfg.FoundAlone {
		return problem.New(problem.Damaged, "data directory %s has held states, but its database in %s is gone", dir, dir.Etcd()).
			Hint("put that folder back; to start from nothing, use an empty data directory")
	}
	if _, err := os.Stat(dir.Etcd()); err == nil && !rec.Joining && (rec.Voted || rec.Format == 0) {
		if entries, _ := os.ReadDir(dir.Etcd()); len(entries) > 0 {
			return problem.New(problem.Damaged, "%s holds data but no raft log", dir.Etcd()).
				Hint("move that folder away; a member of a cluster then gets the data from the others")
		}
	}
	return nil
}

func (m *Member) saveRecord() error {
	m.record.Format, m.record.Key = recordFormat, m.cfg.Ring.ID()
	return datadir.WriteJSON(m.cfg.Dir.MemberFile(), m.record)
}

// discardUnvotedData clears what an unfinished founding or joining left behind.
func (m *Member) discardUnvotedData() error { return os.RemoveAll(m.cfg.Dir.Etcd()) }
