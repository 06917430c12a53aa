package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/config"
)

func newAudit() *cobra.Command {
	var q client.AuditQuery
	var since string
	var limit uint32
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show who changed what, newest first",
		Example: "  tfstate audit --target prod/network --since 7d\n  tfstate audit --action token --limit 0 --json",
		Args:    argsAsInUse,
		RunE: withClient(func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
			if q.Since, err = parseSince(since); err != nil {
				return usageError(cmd, "--since cannot be %.40q: write a duration such as 7d, or a date such as 2026-01-31", since)
			}
			q.Target, q.Limit = strings.TrimSuffix(strings.TrimPrefix(q.Target, "/"), "/"), int(limit)
			entries, err := c.Audit(cmd.Context(), q)
			if err != nil {
				return err
			}
			err = printList(cmd, entries, "No entries.", "TIME ACTOR FROM ACTION TARGET DETAIL", auditRow)
			if limit > 0 && len(entries) == q.Limit && !cmd.Flags().Changed("limit") {
				say(cmd, "These are the newest %d; --limit 0 shows all.", limit)
			}
			return err
		}),
	}
	flags := cmd.Flags()
	flags.StringVar(&q.Target, "target", "", "only entries about the state, token or member of this `name`")
	flags.StringVar(&q.Actor, "actor", "", "only what the token of this `name` did")
	flags.StringVar(&q.Action, "action", "", "only this `action`, such as state.write, or all of a kind, such as token")
	flags.StringVar(&since, "since", "", "only entries after this `time`: a duration ago, a date, or RFC 3339")
	flags.Uint32Var(&limit, "limit", 100, "show at most this many; 0 for all")
	return addJSONFlag(cmd)
}

func parseSince(text string) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := config.ParseDuration(text); err == nil {
		return time.Now().Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Parse(time.RFC3339, text)
}

func auditRow(e api.AuditEntry) []string {
	detail := e.Detail
	if e.Version != 0 {
		detail = strings.TrimSuffix(fmt.Sprintf("version %d: %s", e.Version, detail), ": ")
	}
	return []string{when(e.Time), e.Actor, e.Address, e.Action, e.Target, detail}
}
