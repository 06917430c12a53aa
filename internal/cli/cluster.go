package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newCluster() *cobra.Command {
	return group("cluster", "Form and look after a cluster", newClusterInit(), newClusterStatus(), newClusterRemove(), newClusterCheck(), newClusterRecover())
}

func newClusterInit() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:   "init",
		Short: "Make a new cluster of the listed members",
		Long: `Make a new cluster. Run it once, on any member's machine, when all members have
been started. It succeeds only if every one answers and is empty, so it cannot
harm an existing cluster, and it returns when all of them vote.`,
		Args: argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, err := c.InitCluster(cmd.Context())
			if err != nil {
				return err
			}
			return printStatus(cmd, status)
		}),
	})
}

func newClusterStatus() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:   "status",
		Short: "Show the members, and how many more failures the cluster survives",
		Long: `Show the members, and how many more failures the cluster survives. It works without
quorum, and exits 0 whenever a member answers; scripts should read --json.`,
		Args: argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			status, err := c.ClusterStatus(cmd.Context())
			if err != nil {
				return err
			}
			return printStatus(cmd, status)
		}),
	})
}

func printStatus(cmd *cobra.Command, status api.ClusterStatus) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, status)
	}
	if err := printList(cmd, status.Members, "", "NAME ADDRESS ROLE VERSION SIZE LAG HEALTH", memberRow); err != nil {
		return err
	}
	text := "\n" + problem.Printable(status.Summary) + "\n"
	if status.Hint != "" {
		text += "hint: " + problem.Printable(status.Hint) + "\n"
	}
	for _, warning := range status.Warnings {
		text += "warning: " + problem.Printable(warning) + "\n"
	}
	_, err := fmt.Fprint(cmd.OutOrStdout(), text)
	return err
}

func memberRow(m api.Member) []string {
	role, health, bytes, lag := m.Role, m.Problem, "", ""
	if !m.Joined {
		role = ""
	}
	if m.Healthy {
		health = "healthy"
	}
	if m.Size > 0 {
		bytes, lag = problem.Size(m.Size), decimal(m.Lag)
	}
	return []string{m.Name, m.Address, role, m.Version, bytes, lag, health}
}

func newClusterRemove() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:        "remove NAME",
		SuggestFor: []string{"rm"},
		Short:      "Take a member out of the cluster for good",
		Long: `Take a member out of the cluster for good. It is refused if the members that remain
would have no quorum. Replacing a machine needs no removal: an empty member with
the same name takes the place of the old one.`,
		Args: argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, args []string) error {
			if err := confirm(cmd, "Remove member %s from the cluster?", args[0]); err != nil {
				return err
			}
			if err := c.RemoveMember(cmd.Context(), args[0]); err != nil {
				return err
			}
			return report(cmd, api.Removal{Name: args[0]}, "Removed member %s. Stop it, and take it out of the others' member list.", args[0])
		}),
	})
}
