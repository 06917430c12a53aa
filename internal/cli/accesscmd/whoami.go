package accesscmd

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// WhoAmI returns `tfstate whoami`.
func WhoAmI() *cobra.Command {
	return command.AddJSONFlag(&cobra.Command{
		Use:   "whoami",
		Short: "Show your name and your grants, or why the server refuses you",
		Long: `Show your name and your grants. If the server refuses you, show the reason, which Terraform
does not show. For a JWT, a certificate or single sign-on it lists the claims, and why rules gave no grant.`,
		Example: `  TFSTATE_TOKEN="$TF_HTTP_PASSWORD" tfstate whoami`,
		Args:    command.ArgsFromUseLine,
		RunE: command.WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			identity, err := client.Call(cmd.Context(), c, api.WhoAmI, api.NoParams{})
			if err != nil {
				return err
			}
			if command.WantsJSON(cmd) {
				return command.PrintJSON(cmd, identity)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), describeIdentity(identity))
			return err
		}),
	})
}

func describeIdentity(identity api.Identity) string {
	var claims []string
	for _, name := range slices.Sorted(maps.Keys(identity.Claims)) {
		claims = append(claims, name+": "+strings.Join(identity.Claims[name], ", "))
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	writeSection(table, "Name", identity.Name)
	writeSection(table, "Session", identity.Session)
	writeSection(table, "Expires", command.LocalTime(identity.Expires))
	writeSection(table, "Grants", identity.Grants...)
	writeSection(table, "Not granted", identity.Notes...)
	writeSection(table, "Claims", claims...)
	_ = table.Flush() // into memory
	return text.String()
}

// writeSection puts the title beside the first line. A section with nothing in it is left out.
func writeSection(table *tabwriter.Writer, title string, lines ...string) {
	for _, line := range lines {
		if line != "" {
			_, _ = fmt.Fprintf(table, "%s\t%s\n", title, problem.Printable(line))
			title = ""
		}
	}
}
