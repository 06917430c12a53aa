package v1

import (
	"context"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth/audit"
	"tfstate/internal/server"
)

// Cluster is the membership of the embedded etcd.
type Cluster interface {
	Init(ctx context.Context) (api.ClusterStatus, error)
	Status(ctx context.Context) api.ClusterStatus
	Check(ctx context.Context) ([]api.MemberCheck, error)
	// Remove calls announce once the removal is known to be safe, and before it happens.
	Remove(ctx context.Context, name string, announce func() error) error
}

// ClusterRoutes returns the routes of the operations on the cluster.
func ClusterRoutes(cluster Cluster) []server.Route {
	c := clusterHandlers{cluster: cluster}
	return []server.Route{
		handle(api.GetCluster, c.status),
		handle(api.InitCluster, c.init),
		handle(api.RemoveMember, c.remove),
		handle(api.CheckCluster, c.check),
	}
}

type clusterHandlers struct{ cluster Cluster }

func (c clusterHandlers) status(r *server.Request, _ api.NoParams) (api.ClusterStatus, error) {
	return withKept(r, c.cluster.Status(r.Context())), nil
}

func (c clusterHandlers) init(r *server.Request, _ api.NoParams) (api.ClusterStatus, error) {
	status, err := c.cluster.Init(r.Context())
	if err != nil {
		return status, err
	}
	if err := r.WaitForServices(); err != nil {
		return status, err
	}
	err = r.Audit.Record(r.Context(), r.Caller.Actor, audit.Event{Action: "cluster.init", Target: status.AnsweredBy})
	return status, err
}

func (c clusterHandlers) remove(r *server.Request, p api.MemberParams) (api.Removal, error) {
	name := strings.ToLower(p.Name)
	// The audit entry comes first, since a member that removes itself can write nothing afterwards.
	err := c.cluster.Remove(r.Context(), name, func() error {
		return r.Audit.RecordEvenIfFull(r.Context(), r.Caller.Actor, audit.Event{Action: "cluster.remove", Target: name})
	})
	return api.Removal{Name: name}, err
}

func (c clusterHandlers) check(r *server.Request, _ api.NoParams) (api.Check, error) {
	members, err := c.cluster.Check(r.Context())
	if err != nil {
		return api.Check{}, err
	}
	return diagnose(members), nil
}
