package daemon

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/config"
	"tfstate/internal/host/datadir"
	"tfstate/internal/mirror/files"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	v1 "tfstate/internal/server/v1"
	"tfstate/internal/store"
	"tfstate/internal/store/cluster"
	"tfstate/internal/store/keyring"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/providers"
)

// embeddedEtcd is the usual kind of store: this process is a member of an etcd cluster.
type embeddedEtcd struct {
	*daemon
	member *cluster.Member
	// archives are the mirror's files.
	archives *files.Dir
	// keyProblem is why the key file could not be used when it was last read.
	keyProblem problem.Latest
	// handoverProblem is why the data of a fork could not be handed over.
	handoverProblem problem.Latest
}

func (e *embeddedEtcd) checkSettings() error {
	if err := install.CheckMirror(e.cfg.EngineMirror); err != nil {
		return err
	}
	if err := providers.CheckMirror(e.cfg.ProviderMirror); err != nil {
		return err
	}
	return checkNotInUse(e.cfg.DataDir)
}

// checkNotInUse names the real mistake when the same command is run twice. Otherwise the error would be about the port.
// It creates no directory.
func checkNotInUse(dir datadir.Dir) error {
	if !cluster.HasData(dir) {
		return nil
	}
	unlock, err := dir.Lock()
	if err != nil {
		return err
	}
	unlock()
	return nil
}

func (e *embeddedEtcd) lockDataDir() (func(), error) { return e.cfg.DataDir.Lock() }

func (e *embeddedEtcd) start(ring *keyring.Ring) (err error) {
	c := e.cfg
	if ring == nil {
		ring, err = keyInDataDir(c)
		if err != nil {
			return err
		}
	}
	e.keys = keyring.NewSource(c.KeyPath(), ring)
	bypassProxy(c.Members)
	e.member, err = cluster.Start(cluster.Config{
		Name: c.Name, Version: e.version, Dir: c.DataDir, Ring: e.keys.Ring,
		Members: c.Members, PeerListen: c.Cluster.PeerListen,
		FoundAlone:      len(c.Members) == 0 && (c.KeyFile == "" || c.OnDemand),
		ElectionTimeout: c.Cluster.ElectionTimeout, Hold: c.Cluster.Hold, JoinTimeout: c.Cluster.JoinTimeout,
		CertLifetime: c.TLS.Lifetime, CompareEvery: min(time.Minute, c.UpkeepInterval),
		Quota: c.Cluster.Quota, MinFreeDisk: c.Cluster.MinFreeDisk,
		Log: e.log, Report: e.report, Verify: e.verify, Extra: e.openArchives(),
		FoundDamage: func(count int) { e.damaged.Store(int64(count)) }, NewestBackup: e.newestBackup, SaveFork: e.saveFork,
	})
	return err
}

// bypassProxy keeps raft away from a site's web proxy, which etcd would take from the environment.
func bypassProxy(members []config.Member) {
	if len(members) == 0 {
		return
	}
	hosts := []string{cmp.Or(os.Getenv("NO_PROXY"), os.Getenv("no_proxy"))}
	for _, m := range members {
		hosts = append(hosts, m.Host)
	}
	_ = os.Setenv("NO_PROXY", strings.Join(hosts, ","))
}

func (e *embeddedEtcd) feature() feature {
	return feature{routes: v1.ClusterRoutes(e.member.Admin()), run: e.watchKey, collect: e.collect}
}

// open keeps trying while there is no quorum. Only a new store needs one to open.
func (e *embeddedEtcd) open(ctx context.Context) (*store.Store, error) {
	select {
	case <-e.member.Voting():
	case <-e.member.StoodDown():
		if e.cfg.OnDemand {
			return nil, e.member.Readiness.WhyNotServing() // a command is waiting to hear it
		}
		<-ctx.Done()
		return nil, ctx.Err()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		backend, err := e.member.Backend()
		if err != nil {
			<-ctx.Done() // the member has stood down, and the daemon stays up so that it can say why
			return nil, err
		}
		kv, err := store.Open(ctx, backend, e.keys.Ring)
		if store.Interrupted(err) && ctx.Err() == nil {
			continue
		}
		if err != nil {
			return nil, err
		}
		return kv, e.member.Record.SaveIdentity(kv.Identity())
	}
}

// beginDrain hands over leadership. Requests are cancelled once there has been no leader for two elections.
func (e *embeddedEtcd) beginDrain(ctx context.Context, cancelRequests func(error)) {
	e.member.Leadership.HandOver()
	go func() {
		lastLeader := time.Now()
		for ctx.Err() == nil {
			if e.member.Leadership.HasLeader() {
				lastLeader = time.Now()
			}
			if time.Since(lastLeader) > 2*e.cfg.Cluster.ElectionTimeout {
				cancelRequests(errors.New("this member is stopping"))
				return
			}
			time.Sleep(50 * time.Millisecond)
		}
	}()
}

func (e *embeddedEtcd) stop() error              { return e.member.Stop() }
func (e *embeddedEtcd) serving() <-chan struct{} { return e.member.Serving() }
func (e *embeddedEtcd) done() <-chan struct{}    { return e.member.Done() }
func (e *embeddedEtcd) leading() bool            { return e.member.Readiness.MayActAsLeader() }
func (e *embeddedEtcd) trustsData() bool         { return e.member.Readiness.WhyNotServing() == nil }
func (e *embeddedEtcd) checkHeadroom() error     { return e.member.Space.CheckHeadroom() }
func (e *embeddedEtcd) roomForCopy() int64       { return e.sizeInUse() + e.cfg.Cluster.MinFreeDisk }

func (e *embeddedEtcd) requireFormat(ctx context.Context, format int) error {
	return e.member.Monitor.RequireFormat(ctx, format)
}

func (e *embeddedEtcd) sizeInUse() int64 {
	size, _ := e.member.Database.InUse()
	return size
}

func (e *embeddedEtcd) describe() string {
	role := "follower"
	if e.member.Leadership.Leading() {
		role = "leader"
	}
	return "serving as member " + e.cfg.Name + ", " + role
}

// Services implements server.Daemon.
func (e *embeddedEtcd) Services(ctx context.Context) (*server.Services, error) {
	readiness := e.member.Readiness
	if err := readiness.WhyNotServing(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, e.cfg.Cluster.Hold)
	defer cancel()
	for _, step := range []<-chan struct{}{e.member.Serving(), e.opened} {
		select {
		case <-step:
		case <-e.member.StoodDown():
			return nil, readiness.WhyNotServing()
		case <-ctx.Done():
			return nil, cmp.Or(readiness.Ready(ctx), readiness.StartingError())
		}
	}
	// The member may have come to doubt its data while this request waited.
	return &e.store.Load().Services, readiness.WhyNotServing()
}

// LocalServices implements server.Daemon.
func (e *embeddedEtcd) LocalServices() (*server.Services, error) {
	s := e.store.Load()
	if s == nil || isClosed(e.member.StoodDown()) {
		return nil, cmp.Or(e.member.Readiness.WhyNotServing(), e.member.Readiness.StartingError())
	}
	return &s.Services, nil
}

// Ready implements server.Daemon.
func (e *embeddedEtcd) Ready(ctx context.Context) error {
	if e.draining.Load() {
		return problem.New(problem.Unavailable, "member %s is stopping", e.cfg.Name)
	}
	if err := e.member.Readiness.Ready(ctx); err != nil {
		return err
	}
	_, err := e.LocalServices()
	return err
}

// report is what the other members are told about this process.
func (e *embeddedEtcd) report() cluster.Report {
	r := cluster.Report{KeyProblem: e.keyProblem.Message(), Damaged: e.damaged.Load()}
	r.PendingForks, r.ForkProblem = e.forkStatus()
	if !e.cfg.Backup.Disabled {
		r.BackupInterval = e.cfg.Backup.Interval
	}
	s := e.store.Load()
	if s == nil {
		return r
	}
	backups := s.backups.Status()
	r.SealedWith = s.kv.Identity().Generation()
	r.LastBackup = backups.Last
	r.NewestBackup = backups.Path
	r.BackupProblem = backups.Problem
	r.Offsite = s.offsiteStatus()
	return r
}

// verify reads all of this member's copy of the store.
func (e *embeddedEtcd) verify(ctx context.Context) (api.Inventory, error) {
	s := e.store.Load()
	if s == nil {
		return api.Inventory{}, e.member.Readiness.StartingError()
	}
	found, err := s.states.Verify(ctx)
	if err != nil {
		return found, err
	}
	e.damaged.Store(int64(found.Damaged))
	return found, nil
}
