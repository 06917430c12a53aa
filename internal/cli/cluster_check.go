package cli

import (
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newClusterCheck() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:   "check",
		Short: "Read and verify everything that every member stores",
		Long: `Have every member read and verify its own copy of every version and record. It
changes nothing, and the cluster serves meanwhile. If it finds damage, it names
the repair and exits 1.`,
		Args: argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			check, err := c.Check(cmd.Context())
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				err = printJSON(cmd, check)
			} else {
				err = printCheck(cmd, check)
			}
			if err != nil || check.Sound {
				return err
			}
			return problem.New(problem.Damaged, "not everything could be verified")
		}),
	})
}

func printCheck(cmd *cobra.Command, check api.Check) error {
	var lines []string
	err := printList(cmd, check.Members, "", "MEMBER STATES VERSIONS RESULT", func(m api.MemberCheck) []string {
		for _, d := range m.Damage {
			lines = append(lines, "on "+m.Name+": "+describeDamage(d))
		}
		if m.Problem != "" {
			return []string{m.Name, "", "", "not checked: " + m.Problem}
		}
		result := "sound"
		if m.Damaged > 0 {
			result = fmt.Sprintf("%d damaged", m.Damaged)
		}
		return []string{m.Name, strconv.Itoa(m.States), strconv.Itoa(m.Versions), result}
	})
	for _, repair := range check.Repairs {
		lines = append(lines, "repair: "+repair)
	}
	for _, line := range lines {
		_, _ = fmt.Fprintln(cmd.OutOrStdout(), problem.Printable(line))
	}
	return err
}
