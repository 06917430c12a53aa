package doctor

import (
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// The checks in this file only warn, since states are served whatever becomes of the runs.

// maxListed limits the lines of one check, since one cause may hold up hundreds of chains.
const maxListed = 10

// trouble is what holds up one instance or workspace.
type trouble struct{ message, hint string }

func (c *checker) warnOf(troubles []trouble, hintForRest string) {
	for _, t := range troubles[:min(len(troubles), maxListed)] {
		c.add(Warn, t.message, t.hint)
	}
	if len(troubles) > maxListed {
		c.add(Warn, fmt.Sprintf("and %d more", len(troubles)-maxListed), hintForRest)
	}
}

func (c *checker) chains(cluster *client.Client) (string, error) {
	waiting, err := client.List(c.ctx, cluster, api.ListChains, api.ListChainsParams{Attention: true}, 0)
	if err != nil {
		return "", err
	}
	c.warnOf(troublesOf(waiting), "`tfstate chain list` shows all")
	return "no submitted chain has failed, has drifted or is held up", nil
}

// troublesOf takes the instances that need attention. It names only the first of a chain's instances that have the same trouble.
func troublesOf(waiting []api.Chain) (troubles []trouble) {
	type cause struct{ chain, message string }
	seen := map[cause]bool{}
	for _, instance := range waiting {
		if waitsAsIntended(instance) || seen[cause{instance.Name, instance.Message}] {
			continue
		}
		seen[cause{instance.Name, instance.Message}] = true
		name := api.InstanceID{Chain: instance.Name, Instance: instance.Instance}.String()
		message := instance.Message
		if hasDrifted(instance) {
			message += "; its drift check says: " + instance.Condition(api.Drifted).Message
		}
		troubles = append(troubles, trouble{name + ": " + message, "`tfstate chain status " + problem.Arg(name) + "` has more"})
	}
	return troubles
}

func hasDrifted(instance api.Chain) bool { return instance.Condition(api.Drifted).Status == "True" }

// waitsAsIntended reports whether the instance is paused, or has nothing wrong but that it awaits approval.
func waitsAsIntended(instance api.Chain) bool {
	if instance.Paused {
		return true
	}
	if hasDrifted(instance) || instance.Following != nil && instance.Following.ForgeProblem != "" {
		return false
	}
	switch instance.Condition(api.Ready).Reason {
	case api.SourceFailed, api.SourceUnreachable, api.CommitRefused:
		return false
	case api.CommitAwaitsApproval:
		return instance.Phase == api.PhaseSucceeded || instance.Phase == api.PhaseAwaitingApproval
	}
	return instance.Phase == api.PhaseAwaitingApproval
}

// workers finds the speculative and the remote runs that lack a worker. A chain's status tells only of its other runs.
func (c *checker) workers(cluster *client.Client) (string, error) {
	workers, err := client.List(c.ctx, cluster, api.ListWorkers, api.NoParams{}, 0)
	if err != nil {
		return "", err
	}
	users, err := c.usersOfPools(cluster)
	if err != nil {
		return "", err
	}
	var troubles []trouble
	for _, user := range users {
		takesAnyRun := func(worker api.Worker) bool { return worker.Pool == user.pool && !worker.AdminOnly }
		if slices.ContainsFunc(workers, takesAnyRun) {
			continue
		}
		runs, err := client.List(c.ctx, cluster, api.ListRuns, user.id, 0)
		if err != nil {
			return "", err
		}
		// The oldest is the one that the others wait for.
		slices.Reverse(runs)
		i := slices.IndexFunc(runs, func(run api.Run) bool { return run.Result == api.RunQueued && run.Message != "" })
		if i >= 0 {
			message := fmt.Sprintf("run %s of %s is queued: %s", runs[i].Name, user.name, runs[i].Message)
			troubles = append(troubles, trouble{message, "docs/operate/workers.md has more"})
		}
	}
	c.warnOf(troubles, "`tfstate chain workers` shows the pools that have one")
	return english.Plural(len(workers), "worker is", "workers are") + " connected, and no speculative or remote run lacks one", nil
}

// poolUser is an instance or a workspace that may have runs for the workers of a pool.
type poolUser struct {
	id         api.InstanceID
	name, pool string
}

func (c *checker) usersOfPools(cluster *client.Client) (users []poolUser, err error) {
	instances, err := client.List(c.ctx, cluster, api.ListChains, api.ListChainsParams{}, 0)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		if !instance.Paused {
			id := api.InstanceID{Chain: instance.Name, Instance: instance.Instance}
			users = append(users, poolUser{id: id, name: id.String(), pool: instance.Pool})
		}
	}
	workspaces, err := client.List(c.ctx, cluster, api.ListWorkspaces, api.ListWorkspacesParams{}, 0)
	for _, workspace := range workspaces {
		if workspace.Execution == api.ExecutionRemote {
			users = append(users, poolUser{id: api.InstanceOfWorkspace(workspace.Name), name: "workspace " + string(workspace.Name), pool: workspace.Pool})
		}
	}
	return users, err
}
