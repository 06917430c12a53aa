package cluster

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"

	"tfstate/internal/api"
	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// surveyed is a member, or a listed name that is not one, with what it said.
type surveyed struct {
	name        string
	peerAddress string
	member      *membership.Member // nil if it has not joined
	// greeting is blank but for err if someone else answered than the member; heard is then what they said.
	greeting
	heard greeting
}

func (s surveyed) votes() bool { return s.member != nil && !s.member.IsLearner }

// survey greets everyone who is in n's membership or in the list. n may be nil.
func (m *Member) survey(ctx context.Context, n *node, req helloRequest) []surveyed {
	var rows []surveyed
	if n != nil {
		for _, member := range n.members() {
			row := surveyed{name: member.Name, peerAddress: addressOf(member), member: member}
			if uint64(member.ID) == n.id() {
				row.name, row.peerAddress = m.cfg.Name, m.peerAddress()
			}
			rows = append(rows, row)
		}
	}
	for _, listed := range m.cfg.Members {
		if !slices.ContainsFunc(rows, func(r surveyed) bool { return r.name == listed.Name }) {
			rows = append(rows, surveyed{name: listed.Name, peerAddress: listed.PeerAddress()})
		}
	}
	if len(rows) == 0 {
		rows = []surveyed{{name: m.cfg.Name, peerAddress: m.peerAddress()}}
	}
	slices.SortFunc(rows, func(a, b surveyed) int { return cmp.Compare(a.name, b.name) })

	addresses := make([]string, len(rows))
	for i, row := range rows {
		addresses[i] = row.peerAddress
	}
	for i, g := range m.greet(ctx, req, addresses...) {
		row := &rows[i]
		switch row.greeting, row.heard = g, g; {
		case g.err != nil || n == nil:
		case g.Phase == phaseOut:
			row.err = problem.New(problem.Unavailable, "it has stood down, and its log says why")
		case g.ClusterID != 0 && g.ClusterID != uint64(n.server.Cluster().ID()):
			row.greeting = greeting{err: problem.New(problem.Conflict, "it belongs to another cluster").
				Hint("stop the member whose data you do not want, and move its data directory away")}
		case row.member != nil && g.Phase == phaseEmpty:
			row.err = problem.New(problem.Unavailable, "it is empty, and has yet to join")
		case g.Phase == phaseStarting:
			row.err = problem.New(problem.Unavailable, "it is starting")
		case row.member != nil && g.MemberID != uint64(row.member.ID):
			row.err = problem.New(problem.Unavailable, "it no longer runs as this member")
		}
	}
	return rows
}

// Status describes the cluster. It needs no quorum, and takes at most a few seconds.
func (m *Member) Status(ctx context.Context) api.ClusterStatus {
	p, n := m.current()
	if p != phaseVoter {
		n = nil // a learner's membership may be anything from the cluster's past
	}
	rows := m.survey(ctx, n, helloRequest{Probe: true})
	status := api.ClusterStatus{AnsweredBy: m.cfg.Name, Initialized: p != phaseEmpty, Quota: m.cfg.Quota, Epoch: m.recorded().Epoch}
	var newest uint64
	voters, inQuorum := 0, 0
	for _, row := range rows {
		newest = max(newest, row.Applied)
		status.Initialized = status.Initialized || row.ClusterID != 0
	}
	for _, row := range rows {
		member := m.describe(row, n == nil)
		if row.err == nil && row.ClusterID != 0 {
			member.Lag = newest - row.Applied
		}
		if member.Role != api.RoleLearner {
			voters++
			if row.err == nil && row.InQuorum {
				inQuorum++
			}
		}
		status.Members = append(status.Members, member)
	}
	if status.Quorum = inQuorum > 0; status.Quorum {
		status.FailuresTolerated = max(0, inQuorum-majority(voters))
	}
	status.Summary, status.Hint = m.summarize(status, voters)
	status.Warnings = m.warnings(rows)
	return status
}

func majority(voters int) int { return voters/2 + 1 }

// describe makes one row of the status. With byHearsay, there is no membership to go by.
func (m *Member) describe(row surveyed, byHearsay bool) api.Member {
	out := api.Member{
		Name: row.name, Address: m.apiAddress(row), Role: api.RoleLearner, Joined: row.member != nil,
		Version: row.Version, Size: row.Size, SizeInUse: row.SizeInUse, Problem: row.Problem,
		DiskFree: max(0, row.DiskFree), ClockSkew: row.skew.Round(100 * time.Millisecond).Seconds(),
		LastBackup: row.LastBackup, BackupInterval: int64(math.Ceil(row.BackupInterval.Seconds())), BackupProblem: row.BackupProblem,
		Generations: row.Generations, Authorities: row.Authorities, SealedWith: row.SealedWith,
	}
	if byHearsay {
		out.Joined = row.ClusterID != 0
	}
	if row.votes() || byHearsay && row.Phase == phaseVoter {
		out.Role = api.RoleFollower
		if row.err == nil && row.InQuorum && row.Leader == row.MemberID {
			out.Role = api.RoleLeader
		}
	}
	switch {
	case row.err != nil && out.Joined && out.Role == api.RoleLearner:
		out.Problem = "stalled while joining: " + row.err.Error()
	case row.err != nil:
		out.Problem = row.err.Error()
	case out.Problem == "" && out.Role == api.RoleLearner:
		out.Problem = "it does not vote yet"
	}
	out.Healthy = out.Problem == ""
	return out
}

func (m *Member) apiAddress(row surveyed) string {
	if listed, ok := config.Find(m.cfg.Members, row.name); ok && listed.PeerAddress() == row.peerAddress {
		return listed.Address()
	}
	host, port, _ := net.SplitHostPort(row.peerAddress)
	if n, err := strconv.Atoi(port); err == nil && row.peerAddress != lonePeerAddress {
		return net.JoinHostPort(host, strconv.Itoa(n-1))
	}
	return ""
}

func (m *Member) summarize(s api.ClusterStatus, voters int) (summary, hint string) {
	var ailing, absent []string
	for _, member := range s.Members {
		if !member.Joined {
			absent = append(absent, member.Name)
		} else if !member.Healthy {
			ailing = append(ailing, member.Name)
		}
	}
	names := strings.Join(ailing, ", ")
	p, _ := m.current()
	standstill := m.Standstill()
	_, full := m.InUse()
	switch {
	case p != phaseEmpty && standstill != nil:
		return "Not serving: " + standstill.Error() + ".", problem.HintOf(standstill)
	case !s.Initialized:
		return "No member that answers holds any data.",
			"for a new cluster, start every member and run `tfstate cluster init` once; for an existing one, start the members that hold its data"
	case !s.Quorum && p != phaseVoter:
		return "The cluster has no quorum, so this member cannot join it.", "start the members that hold the data; if most are gone for good, run `tfstate cluster recover` on one that is left"
	case !s.Quorum:
		return fmt.Sprintf("No quorum: %d of the %d voting members must be up and reach each other. Until then no state is served, and none is lost.", majority(voters), voters),
			"start the missing members with their data directories, or mend the network between them; if they are gone for good, stop this member and run `tfstate cluster recover`"
	case full:
		return "The database is full: states can be read and unlocked, but not written or locked.",
			"space is being reclaimed; if this lasts, remove states with `tfstate state rm --purge`, or raise cluster.quota on every member"
	case len(s.Members) == 1:
		return "The cluster is one member, so it cannot survive a failure.", "three members survive the loss of any one; give each the same --members and --key-file"
	}
	summary = "The cluster is serving, but cannot survive another failure."
	if n := s.FailuresTolerated; n == 1 {
		summary = "The cluster is serving, and can survive the failure of 1 more member."
	} else if n > 1 {
		summary = fmt.Sprintf("The cluster is serving, and can survive the failure of %d more members.", n)
	}
	if len(ailing) > 0 {
		hint = "look at " + names + "; a rebuilt machine joins by itself, and one that is gone for good needs `tfstate cluster remove NAME` and a new member list"
	} else if len(absent) > 0 {
		hint = "listed, but not in the cluster: " + strings.Join(absent, ", ") + "; start it empty to have it join, or take it out of the member list"
	}
	return summary, hint
}

func (m *Member) warnings(rows []surveyed) []string {
	warnings := []string{}
	if err := m.Headroom(); err != nil {
		warnings = append(warnings, err.Error()+"; "+problem.HintOf(err))
	}
	for _, row := range rows {
		if row.ShortOfDisk {
			warnings = append(warnings, fmt.Sprintf("member %s has only %s of disk free", row.name, problem.Size(row.DiskFree)))
		}
		if row.err == nil && row.Quota != m.cfg.Quota {
			warnings = append(warnings, fmt.Sprintf("member %s has a quota of %s, and this one of %s; the lowest counts", row.name, problem.Size(row.Quota), problem.Size(m.cfg.Quota)))
		}
		if row.Damaged > 0 {
			warnings = append(warnings, fmt.Sprintf("member %s has found damaged data; run `tfstate cluster check`", row.name))
		}
		if row.KeyProblem != "" {
			warnings = append(warnings, fmt.Sprintf("do not stop member %s, which could not start again: %s", row.name, row.KeyProblem))
		}
		if row.BackupProblem != "" {
			warnings = append(warnings, fmt.Sprintf("the last backup of member %s failed: %s", row.name, row.BackupProblem))
		}
	}
	return warnings
}

// AllUse reports whether every member answers, and has this generation of the key active.
func (m *Member) AllUse(ctx context.Context, generation string) bool {
	_, n := m.current()
	return n != nil && !slices.ContainsFunc(m.survey(ctx, n, helloRequest{}), func(r surveyed) bool {
		return r.member != nil && (r.err != nil || r.Generations == nil || r.Generations.Active != generation)
	})
}
