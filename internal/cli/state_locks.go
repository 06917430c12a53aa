package cli

import (
	"cmp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
)

func newStateLocks() *cobra.Command {
	return addJSONFlag(&cobra.Command{
		Use:   "locks",
		Short: "List the held locks",
		Args:  argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
			locks, err := c.Locks(cmd.Context())
			if err != nil {
				return err
			}
			return printList(cmd, locks, "No state is locked.", "NAME WHO TOKEN OPERATION SINCE LEASE ID", func(l api.Lock) []string {
				lease := ""
				if l.LeaseTTL > 0 {
					lease = (time.Duration(l.LeaseTTL) * time.Second).String()
				}
				return []string{l.Name, l.Who, l.Actor, strings.ToLower(strings.TrimPrefix(l.Operation, "OperationType")), when(l.Since), lease, l.ID}
			})
		}),
	})
}

func holder(l api.Lock) string { return cmp.Or(l.Who, "token "+l.Actor) }
