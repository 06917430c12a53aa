package daemon

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/host/allowlist"
	"tfstate/internal/host/disk"
	"tfstate/internal/host/wait"
	"tfstate/internal/mirror"
	"tfstate/internal/mirror/files"
	"tfstate/internal/mirror/origin"
	"tfstate/internal/server/registry"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store/space"
)

var (
	mirrorArchives = metric("tfstate_mirror_archives", "Archives of providers and engines that the mirror lists.")
	mirrorSize     = metric("tfstate_mirror_size_bytes", "What those archives take together.")
	mirrorMaxSize  = metric("tfstate_mirror_max_size_bytes", "This member's mirror.max_size.")
	mirrorMissing  = metric("tfstate_mirror_missing_archives", "Archives that the mirror lists, and that are not on this member's disk.")
	mirrorDamaged  = metric("tfstate_mirror_damaged_archives_total", "Archives that this member has found damaged, and removed.")
	mirrorFetches  = metric("tfstate_mirror_upstream_fetches_total", "This member's downloads for mirror.upstream.", "result")
)

// mirrorFeature serves providers and engines. A server on an external etcd has no disk for them, and refuses by name.
func (d *daemon) mirrorFeature() feature {
	f := feature{
		routes:   slices.Concat(v1.MirrorRoutes(d.moduleHosts()), registry.Routes(d.keys.Ring)),
		measures: func(s *openStore) []space.Measure { return []space.Measure{s.Mirror.Measure} },
		open:     func(s *openStore) { s.Mirror = mirror.New(d.mirrorConfig(s)) },
	}
	if embedded, ok := d.etcd.(*embeddedEtcd); ok {
		f.run = embedded.keepArchives
		f.collect = embedded.collectMirror
	}
	return f
}

func (d *daemon) mirrorConfig(s *openStore) mirror.Config {
	cfg := mirror.Config{Store: s.kv, Audit: s.Audit, Member: d.cfg.Name, MaxSize: d.cfg.Mirror.MaxSize, Now: time.Now, Log: d.log}
	embedded, ok := d.etcd.(*embeddedEtcd)
	if !ok {
		return cfg
	}
	cfg.Files = embedded.archives
	for _, m := range d.cfg.Members {
		if m.Name != d.cfg.Name {
			send := func(req *http.Request) (*http.Response, error) { return embedded.member.Send(m, req) }
			cfg.Peers = append(cfg.Peers, files.Peer{Name: m.Name, Send: send})
		}
	}
	if d.cfg.Mirror.Upstream {
		cfg.Upstream = &origin.Client{
			Allow: allowlist.Hosts(d.cfg.Mirror.AllowedHosts).Allow, EngineMirror: d.cfg.EngineMirror, EngineKey: d.cfg.EngineMirrorKey,
		}
	}
	return cfg
}

// moduleHosts lists the addresses that are sure to mean this cluster. The same name with another port may be another registry.
func (d *daemon) moduleHosts() []string {
	hosts := slices.Clone(d.cfg.Mirror.ModuleHosts)
	for _, m := range d.cfg.Members {
		hosts = append(hosts, m.Address())
	}
	if public, err := url.Parse(d.endpoint.PublicURL); err == nil {
		hosts = append(hosts, public.Host)
		for _, name := range d.cfg.TLS.Names {
			hosts = append(hosts, net.JoinHostPort(name, public.Port()))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// openArchives returns what answers the other members about them. That needs no store, so it works before there is a quorum.
func (e *embeddedEtcd) openArchives() http.Handler {
	e.archives = files.New(files.Config{
		Path: e.cfg.DataDir.Mirror(), Log: e.log,
		// The database may grow by its whole quota, or need a copy of what it has.
		Reserve: e.cfg.Cluster.Quota + e.cfg.Cluster.MinFreeDisk,
		Free:    func() (int64, error) { return disk.Free(disk.NearestExisting(e.cfg.DataDir.Mirror())) },
	})
	changed := func() {
		if s := e.store.Load(); s != nil {
			s.Mirror.NoteChange()
		}
	}
	status := func() api.MirrorMember {
		if s := e.store.Load(); s != nil {
			return s.Mirror.OwnStatus()
		}
		return api.MirrorMember{Name: e.cfg.Name, Problem: "it is starting"}
	}
	return files.Handler(e.archives, changed, status)
}

func (e *embeddedEtcd) keepArchives(ctx context.Context) {
	// The settings of a borrowed store's server are not known, so no file may be removed.
	if e.cfg.Borrowed {
		return
	}
	var watching sync.WaitGroup
	defer watching.Wait()
	watching.Go(func() { e.leaveRoomForStates(ctx) })
	if s := e.awaitServing(ctx); s != nil {
		s.Mirror.Run(ctx, e.cfg.UpkeepInterval)
	}
}

// leaveRoomForStates removes archives when something else has filled the disk, before the member counts as short of it.
// It does not wait for the store, which may need the space in order to open.
func (e *embeddedEtcd) leaveRoomForStates(ctx context.Context) {
	const lookEvery = 2 * time.Second
	for {
		// More than the reserve would have files fetched and removed in turn.
		needed := min(e.roomForCopy()+e.cfg.Cluster.MinFreeDisk, e.archives.Reserve)
		if disk.SameDisk(e.cfg.DataDir.Mirror(), string(e.cfg.DataDir)) {
			e.archives.GiveWay(needed)
		}
		if !wait.For(ctx, lookEvery) {
			return
		}
	}
}

func (e *embeddedEtcd) collectMirror(s scrape) {
	s.counter(mirrorDamaged, float64(e.archives.Damaged()))
	s.gauge(mirrorMaxSize, float64(e.cfg.Mirror.MaxSize))
	if s.store == nil {
		return
	}
	totals := s.store.Mirror.Totals()
	s.gauge(mirrorArchives, float64(totals.Archives))
	s.gauge(mirrorSize, float64(totals.Size))
	s.gauge(mirrorMissing, float64(totals.Missing))
	succeeded, failed := s.store.Mirror.Fetches()
	s.counter(mirrorFetches, float64(succeeded), "ok")
	s.counter(mirrorFetches, float64(failed), "failed")
}
