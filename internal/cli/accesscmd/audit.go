package accesscmd

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/client"
	"tfstate/internal/config"
)

// Audit returns `tfstate audit`.
func Audit() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "audit",
		Short:   "Show who changed or read what, newest first",
		Example: "  tfstate audit --target prod/network --since 7d\n  tfstate audit --action state.read --contains prod --since 14d --until 7d\n  tfstate audit --limit 0 --json-lines > audit.jsonl",
		Args:    command.ArgsFromUseLine,
	}
	flags := cmd.Flags()
	target := flags.String("target", "", "only entries about this `name`, such as that of a state, a secret or a token")
	actor := flags.String("actor", "", "only what the credential of this `name` did")
	action := flags.String("action", "", "only this `action`, such as state.write, or all of a kind, such as token")
	sinceText := flags.String("since", "", "only entries after this `time`: a duration ago, a date, or RFC 3339")
	untilText := flags.String("until", "", "only entries before this `time`, which is written as for --since")
	contains := flags.String("contains", "", "only entries whose target has this `text` in its name, in any letter case")
	asLines := flags.Bool("json-lines", false, "print each entry as JSON, on a line of its own")
	limit := flags.Uint32("limit", 100, "show at most this many; 0 for all")
	cmd.RunE = command.WithClient(func(cmd *cobra.Command, c *client.Client, _ []string) error {
		const badTime = "--%s cannot be %.40q: write a duration such as 7d, or a date such as 2026-01-31"
		since, err := parseTime(*sinceText, time.Now())
		if err != nil {
			return command.UsageError(cmd, badTime, "since", *sinceText)
		}
		until, err := parseTime(*untilText, time.Now())
		if err != nil {
			return command.UsageError(cmd, badTime, "until", *untilText)
		}
		params := api.AuditParams{
			Target:   strings.TrimSuffix(strings.TrimPrefix(*target, "/"), "/"),
			Actor:    *actor,
			Action:   *action,
			Since:    since,
			Until:    until,
			Contains: *contains,
		}
		entries, err := client.List(cmd.Context(), c, api.ListAudit, params, int(*limit))
		if err != nil {
			return err
		}
		printErr := printEntries(cmd, entries, *asLines)
		if !flags.Changed("limit") && len(entries) == int(*limit) {
			command.Say(cmd, "These are the newest %d; --limit 0 shows all.", *limit)
		}
		return printErr
	})
	return command.AddJSONFlag(cmd)
}

func printEntries(cmd *cobra.Command, entries []api.AuditEntry, asLines bool) error {
	if !asLines {
		return command.PrintList(cmd, entries, "No entries.", "TIME ACTOR FROM ACTION TARGET DETAIL", auditRow)
	}
	lines := json.NewEncoder(cmd.OutOrStdout())
	for _, entry := range entries {
		if err := lines.Encode(entry); err != nil {
			return err
		}
	}
	return nil
}

// parseTime reads a duration before now, a local date with or without a time, or RFC 3339. It takes "" for the zero time.
func parseTime(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, err := config.ParseDuration(text); err == nil {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.DateOnly, time.DateTime} {
		if t, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			return t, nil
		}
	}
	return time.Parse(time.RFC3339, text)
}

func auditRow(entry api.AuditEntry) []string {
	detail := entry.Detail
	if entry.Version != 0 {
		detail = command.WithDetail(fmt.Sprintf("version %d", entry.Version), detail)
	}
	return []string{command.LocalTime(entry.Time), entry.Actor, entry.Address, entry.Action, entry.Target, detail}
}
