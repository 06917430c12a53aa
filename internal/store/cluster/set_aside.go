package cluster

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"tfstate/internal/host/datadir"
	"tfstate/internal/host/disk"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store/cluster/etcdfile"
)

// maxSetAside is how many copies of its data a member keeps of those that it has set aside by itself.
const maxSetAside = 3

// replaceData waits until the other members have a majority without this one, and then sets the data aside.
// Until then the data may be needed, so it stays in place.
func (s *selfCheck) replaceData(ctx context.Context, reason standDownReason, explained error) error {
	s.life.enterOut(explained)
	for !s.ownData().othersCanReplace(s.peers.askAll(ctx, helloRequest{Probe: true}, s.cfg.listedAddresses())) {
		logIfNew(s.cfg.Log, &s.loggedWaiting, slog.LevelError, explained.Error(), problem.HintOf(explained))
		if !wait.For(ctx, s.cfg.ElectionTimeout/2) {
			return ctx.Err()
		}
	}
	return s.setAside(reason, explained)
}

// setAside keeps the data under another name, which leaves the member empty.
func (s *selfCheck) setAside(reason standDownReason, explained error) error {
	kept := asidePath(s.cfg.Dir, string(reason))
	if err := os.Rename(s.cfg.Dir.Etcd(), kept); err != nil {
		return err
	}
	s.cfg.Log.Error(explained.Error()+"; it gets the data from the others instead",
		"kept", kept, "hint", "delete that folder once the cluster is healthy")
	next := s.record.get().withoutData()
	next.SetAside = time.Now().UTC()
	if reason == reasonCorrupt {
		next.noteDamage("it has set its data aside, and got a new copy from the others")
	}
	if err := s.record.replace(next); err != nil {
		return err
	}
	s.removeOldCopies(kept)
	return nil
}

// removeOldCopies removes the oldest copies that were set aside, down to maxSetAside.
// It removes more if the new data would have no room, but never the newest.
func (s *selfCheck) removeOldCopies(newest string) {
	var needed int64
	if info, err := os.Stat(filepath.Join(newest, etcdfile.DatabaseInFolder)); err == nil {
		needed = info.Size()
	}
	older := slices.DeleteFunc(SetAsideCopies(s.cfg.Dir), func(path string) bool { return path == newest })
	for ; len(older) > 0; older = older[1:] {
		free, err := disk.Free(string(s.cfg.Dir))
		hasRoom := err != nil || free >= needed+s.cfg.MinFreeDisk
		if len(older) < maxSetAside && hasRoom {
			return
		}
		if err := os.RemoveAll(older[0]); err != nil {
			s.cfg.Log.Warn("cannot remove an old copy of the data", "error", err)
			continue
		}
		s.cfg.Log.Info("removed an old copy of the data", "folder", older[0])
	}
}

// SetAsideCopies returns the folders that a member has set aside by itself, oldest first.
func SetAsideCopies(dir datadir.Dir) []string {
	var copies []string
	entries, _ := os.ReadDir(string(dir))
	for _, entry := range entries {
		path := filepath.Join(string(dir), entry.Name())
		suffix, isCopy := strings.CutPrefix(path, dir.Etcd()+".")
		reason, stamp, _ := strings.Cut(suffix, "-")
		_, err := time.Parse(asideTimeLayout, stamp)
		if isCopy && err == nil && standDownReason(reason).mendedByRejoining() {
			copies = append(copies, path)
		}
	}
	stampOf := func(path string) string { return path[len(path)-len(asideTimeLayout):] }
	slices.SortFunc(copies, func(a, b string) int { return cmp.Compare(stampOf(a), stampOf(b)) })
	return copies
}

const asideTimeLayout = "20060102T150405.000Z"

// asidePath returns a new name under which etcd's folder can be kept.
func asidePath(dir datadir.Dir, why string) string {
	return dir.Etcd() + "." + why + "-" + time.Now().UTC().Format(asideTimeLayout)
}
