package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/schema"

	"tfstate/internal/config"
	"tfstate/internal/problem"
)

// resume starts the member that the data directory holds.
func (m *Member) resume() (*node, error) {
	if err := m.reviewMembership(); err != nil {
		return nil, err
	}
	return m.startNode(nil)
}

// reviewMembership compares the stored membership with the settings, before etcd runs.
//
// A member that has moved tells the cluster so through raft. But if all have
// moved, none can reach another to agree on that. So one that has moved itself
// first takes the others' addresses from the list.
func (m *Member) reviewMembership() (err error) {
	path := filepath.Join(m.cfg.Dir.Etcd(), "member", "snap", "db")
	if _, err := os.Stat(path); err != nil {
		return nil // etcd rebuilds it from the log, or says why it cannot
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = m.unopenable(fmt.Errorf("%v", cause))
		}
	}()
	logger := etcdLogger(m.log)
	db := backend.NewDefaultBackend(logger, path)
	defer db.Close()
	stored := schema.NewMembershipBackend(logger, db)
	stored.MustCreateBackendBuckets()
	members, _ := stored.MustReadMembersFromBackend()

	var names []string
	var self *membership.Member
	for _, member := range members {
		if names = append(names, member.Name); member.Name == m.cfg.Name {
			self = member
		}
	}
	slices.Sort(names)
	switch {
	case len(members) < 2:
		return nil
	case len(m.cfg.Members) == 0:
		return problem.New(problem.Invalid, "data directory %s belongs to a cluster of %s", m.cfg.Dir, strings.Join(names, ", ")).
			Hint("start it with the cluster's --members and --key-file")
	case self == nil || addressOf(self) == m.peerAddress():
		return nil
	}
	for _, member := range members {
		if listed, ok := config.Find(m.cfg.Members, member.Name); ok && member != self {
			member.PeerURLs = []string{peerURL(listed.PeerAddress())}
			stored.MustSaveMemberToBackend(member)
		}
	}
	return nil
}

func (m *Member) unopenable(cause error) error {
	return problem.New(problem.Damaged, "the database in %s cannot be opened: %w", m.cfg.Dir.Etcd(), cause).
		Hint("keep a copy of it; a member of a cluster gets the data from the others once that folder is moved away")
}
