package install

import (
	"context"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// Cluster is the mirror in the cluster.
type Cluster interface {
	// Versions lists, for this platform, the releases that it has, and those that it would fetch.
	Versions(ctx context.Context, name string) (held, upstream []string, err error)
	// Unpack verifies a release, and puts its program into the empty folder dir.
	Unpack(ctx context.Context, name, version, dir string) error
}

// clusterSite is some of the releases in a Cluster.
type clusterSite struct {
	cluster  Cluster
	name     string
	versions []*version.Version
}

func (c clusterSite) String() string { return "the cluster's mirror" }

func (c clusterSite) list(context.Context) ([]*version.Version, error) { return c.versions, nil }

func (c clusterSite) fetch(ctx context.Context, v *version.Version, dir string) error {
	return c.cluster.Unpack(ctx, c.name, v.Original(), dir)
}

// siteInCluster returns nil if no release there fits. It prefers those that need no download from outside.
// HasAny reports whether the mirror has the engine at all.
func (f Finder) siteInCluster(ctx context.Context, name string, want requirement) (site releaseSite, hasAny bool, err error) {
	if f.Cluster == nil || f.Mirror != "" {
		return nil, false, nil
	}
	held, upstream, err := f.Cluster.Versions(ctx, name)
	if err != nil {
		return nil, false, err
	}
	for _, texts := range [][]string{held, upstream} {
		found := clusterSite{cluster: f.Cluster, name: name}
		for _, text := range texts {
			if v, err := version.NewVersion(text); err == nil {
				found.versions = append(found.versions, v)
			}
		}
		if slices.ContainsFunc(found.versions, want.selects) {
			return found, true, nil
		}
	}
	return nil, len(held) > 0, nil
}

// suggestCluster adds to a failure of the vendor's site the command that makes that site unnecessary.
func (f Finder) suggestCluster(err error, name string, want requirement) error {
	if f.Cluster == nil || f.Mirror != "" || problem.KindOf(err) != problem.Unavailable {
		return err
	}
	var constraints []string
	if want.text != "" {
		constraints = append(constraints, want.text)
	}
	for _, one := range want.required {
		if !slices.Contains(constraints, one.Constraint) {
			constraints = append(constraints, one.Constraint)
		}
	}
	command := api.MirrorAddCommand(name, strings.Join(constraints, ", "), platform)
	return problem.New(problem.Unavailable, "%w", err).
		Hint("add it to the cluster's mirror with `%s`, or install it on PATH, or name a mirror that has it with %s", command, mirrorSetting)
}
