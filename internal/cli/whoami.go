package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"tfstate/internal/client"
	"tfstate/internal/problem"
)

func newWhoAmI() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:   "whoami",
		Short: "Show who the server takes you for, and what you may do",
		Long: `Show who the server takes you for, and what you may do; or why it refuses you, which Terraform
does not show. For a JWT or a certificate it lists the claims, and why rules gave no grant.`,
		Example: `  TFSTATE_TOKEN="$TF_HTTP_PASSWORD" tfstate whoami`,
		Args:    argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			id, err := c.WhoAmI(cmd.Context())
			if err != nil {
				return err
			}
			if wantsJSON(cmd) {
				return printJSON(cmd, id)
			}
			var text strings.Builder
			table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
			section := func(title string, lines ...string) {
				for _, line := range lines {
					if line != "" {
						_, _ = fmt.Fprintf(table, "%s\t%s\n", title, problem.Printable(line))
						title = ""
					}
				}
			}
			var claims []string
			for _, name := range slices.Sorted(maps.Keys(id.Claims)) {
				claims = append(claims, name+": "+strings.Join(id.Claims[name], ", "))
			}
			section("Name", id.Name)
			section("Expires", when(id.Expires))
			section("Grants", id.Grants...)
			section("Not granted", id.Notes...)
			section("Claims", claims...)
			_ = table.Flush()
			_, err = io.WriteString(cmd.OutOrStdout(), text.String())
			return err
		}),
	})
}
