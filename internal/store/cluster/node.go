package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/pkg/v3/featuregate"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/etcdhttp"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3rpc"
	"go.etcd.io/etcd/server/v3/features"
	"go.etcd.io/etcd/server/v3/proxy/grpcproxy/adapter"

	"tfstate/internal/config"
	"tfstate/internal/store/cluster/etcdfile"
)

// etcd keeps raft entries in memory by count, whatever their size, and reloads
// all since the last snapshot at a start. Ours are mostly a few KiB and average
// under 300 KiB at worst, so this many stay below 200 MiB. A follower that is
// further behind gets a copy of the database instead.
const raftEntriesKept = 500

// node is one run of etcd. Throughout this package, a variable called n is the node.
type node struct {
	etcd   *embed.Etcd
	server *etcdserver.EtcdServer
	guard  *closeGuard
	client *clientv3.Client
	// routes is etcd's own peer protocol, which the peer port serves.
	routes http.Handler
}

type nodeOptions struct {
	// others are the peer URLs of the rest of the cluster, for a member that joins it.
	others []string
	// dropOthers makes this member the only one.
	dropOthers bool
}

// startNode starts etcd on the data directory. The port is nil for a lone member.
func startNode(cfg *Config, port *peerPort, opts nodeOptions) (n *node, err error) {
	etcdCfg, err := etcdConfig(cfg, opts)
	if err != nil {
		return nil, err
	}
	if port != nil {
		etcdCfg.PeerTLSInfo = port.etcdTLS()
	}
	logger := etcdLogger(cfg.Log)
	etcdCfg.ZapLoggerBuilder = embed.NewZapLoggerBuilder(logger)

	defer func() {
		// etcd reports a database that will not open by panicking.
		if cause := recover(); cause != nil {
			err = cannotOpenDatabase(cfg.Dir, fmt.Errorf("%v", cause))
		}
	}()
	etcd, err := embed.StartEtcd(etcdCfg)
	if err != nil {
		return nil, fmt.Errorf("start etcd: %w", err)
	}
	n = &node{
		etcd:   etcd,
		server: etcd.Server,
		guard:  newCloseGuard(etcd.Server),
		client: v3client.New(etcd.Server),
		routes: etcdhttp.NewPeerHandler(logger, etcd.Server),
	}
	kv := adapter.KvServerToKvClient(v3rpc.NewQuotaKVServer(n.server))
	n.client.KV = clientv3.NewKVFromKVClient(guardedKV{KVClient: kv, guard: n.guard}, n.client)
	return n, nil
}

func etcdConfig(cfg *Config, opts nodeOptions) (*embed.Config, error) {
	etcd := embed.NewConfig()
	etcd.Name = cfg.Name
	etcd.Dir = cfg.Dir.Etcd()

	// etcd opens no port: clients are in this process, and the peer port is ours.
	etcd.ListenClientUrls = nil
	etcd.ListenPeerUrls = nil
	self := []url.URL{{Scheme: "https", Host: cfg.peerAddress()}}
	etcd.AdvertisePeerUrls = self
	etcd.AdvertiseClientUrls = self

	etcd.InitialCluster = cfg.Name + "=" + self[0].String()
	etcd.InitialClusterToken = rand.Text() // no two foundings share a cluster ID
	for i, other := range opts.others {
		etcd.InitialCluster += fmt.Sprintf(",#%d=%s", i, other)
		etcd.ClusterState = embed.ClusterStateFlagExisting
	}
	etcd.ForceNewCluster = opts.dropOthers
	// etcd's check refuses even a learner while a member is down or newly started.
	// Learners cannot cost a quorum, and Membership.Remove makes its own check.
	etcd.StrictReconfigCheck = false
	etcd.MaxLearners = config.MaxMembers

	etcd.ElectionMs = uint(cfg.ElectionTimeout.Milliseconds())
	etcd.TickMs = uint(cfg.heartbeat().Milliseconds())
	etcd.WarningApplyDuration = time.Second

	etcd.SnapshotCount = raftEntriesKept
	etcd.SnapshotCatchUpEntries = raftEntriesKept
	etcd.MaxWalFiles = 2
	etcd.MaxSnapFiles = 2
	etcd.QuotaBackendBytes = cfg.Quota
	etcd.CompactionBatchLimit, etcd.CompactionSleepInterval = compactionPace(cfg.Quota)
	// etcd must not compact by itself. Space.Compact does it, and waits for backups.
	etcd.AutoCompactionMode = embed.CompactorModePeriodic
	etcd.AutoCompactionRetention = "0"

	// etcd compares hashes after each compaction. Its other comparison, at a start, is run by selfCheck.beforeServing.
	etcd.CompactHashCheckTime = cmp.Or(cfg.CompareEvery, time.Minute)
	gates := map[string]bool{string(features.CompactHashCheck): true}
	if err := etcd.ServerFeatureGate.(featuregate.MutableFeatureGate).SetFromMap(gates); err != nil {
		return nil, err
	}
	return etcd, nil
}

func (n *node) close() {
	_ = n.client.Close() // reports "context canceled" on success
	n.server.HardStop()  // Close alone may wait 7 s to hand leadership to a dead member
	n.etcd.Close()
}

func (n *node) id() uint64        { return uint64(n.server.MemberID()) }
func (n *node) clusterID() uint64 { return uint64(n.server.Cluster().ID()) }
func (n *node) leading() bool     { return n.server.Lead() == n.id() }
func (n *node) hasLeader() bool   { return n.server.Lead() != 0 }

// self is this node's entry in the membership, or nil if it has none.
func (n *node) self() *membership.Member { return n.server.Cluster().Member(n.server.MemberID()) }

// members is the membership as far as this node has applied it.
func (n *node) members() []*membership.Member { return n.server.Cluster().Members() }

// sync returns once this node has applied all that a quorum had committed when it was called.
func (n *node) sync(ctx context.Context) error {
	_, err := n.server.MemberList(ctx, &etcdserverpb.MemberListRequest{Linearizable: true})
	return err
}

// alarms returns the IDs of the members for which an alarm of this kind is raised.
func (n *node) alarms(kind etcdserverpb.AlarmType) []uint64 {
	var members []uint64
	for _, alarm := range n.server.Alarms() {
		if alarm.GetAlarm() == kind {
			members = append(members, alarm.GetMemberID())
		}
	}
	return members
}

// full reports whether the no-space alarm is raised, under which etcd refuses every put.
func (n *node) full() bool { return len(n.alarms(etcdserverpb.AlarmType_NOSPACE)) > 0 }

// disarm clears the alarms of one kind. An alarm must be named in full, or etcd clears all kinds.
func (n *node) disarm(ctx context.Context, kind etcdserverpb.AlarmType) error {
	for _, member := range n.alarms(kind) {
		req := &etcdserverpb.AlarmRequest{Action: etcdserverpb.AlarmRequest_DEACTIVATE, MemberID: member, Alarm: kind}
		if _, err := n.server.Alarm(ctx, req); err != nil {
			return fmt.Errorf("clear the alarm %s: %w", kind, err)
		}
	}
	return nil
}

func peerURL(address string) string { return "https://" + address }

// addressOf returns a member's peer address.
func addressOf(member *membership.Member) string {
	for _, text := range member.PeerURLs {
		if parsed, err := url.Parse(text); err == nil {
			return parsed.Host
		}
	}
	return ""
}

func sortedNames(members []*membership.Member) []string {
	var names []string
	for _, member := range members {
		names = append(names, member.Name)
	}
	slices.Sort(names)
	return names
}

func countVoters(members []*membership.Member) int {
	count := 0
	for _, member := range members {
		if !member.IsLearner {
			count++
		}
	}
	return count
}

// isLearner reports whether the stored data is that of a member which has no vote, as far as it knows.
func isLearner(data *etcdfile.Data) bool {
	return slices.ContainsFunc(data.Members, func(member *membership.Member) bool {
		return uint64(member.ID) == data.Log.MemberID && member.IsLearner
	})
}

func isOnlyVoter(data *etcdfile.Data) bool { return countVoters(data.Members) == 1 && !isLearner(data) }

// majority is how many of the voters make a quorum.
func majority(voters int) int { return voters/2 + 1 }
