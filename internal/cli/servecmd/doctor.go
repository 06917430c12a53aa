package servecmd

import (
	"fmt"
	"io"
	"strings"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
	"tfstate/internal/cli/doctor"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// Doctor returns `tfstate doctor`.
func Doctor() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check this machine, its member and the cluster",
		Long: `Check the settings, file modes, ports, the other members, clocks, the disk,
certificates, identity providers, backups, the off-site copy, forks, the mirror,
chains and workers. Run it on a member's machine, with the flags or --config
of its serve; the member may be running or not. It exits 1 if a check fails.`,
		Args: command.ArgsFromUseLine,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings := examine(cmd)
			if err := printFindings(cmd, findings); err != nil {
				return err
			}
			return failedChecks(findings)
		},
	}
	command.AddServeFlags(cmd)
	return command.AddJSONFlag(cmd)
}

func examine(cmd *cobra.Command) []doctor.Finding {
	cfg, err := command.LoadServeConfig(cmd)
	if err != nil {
		return doctor.InvalidSettings(err)
	}
	return doctor.Examine(cmd.Context(), cfg, func() (*client.Client, error) {
		target, err := command.LocalTarget(cfg.DataDir)
		if err != nil {
			return nil, err
		}
		return client.New(target.Config), nil
	})
}

func printFindings(cmd *cobra.Command, findings []doctor.Finding) error {
	if command.WantsJSON(cmd) {
		return command.PrintJSON(cmd, findings)
	}
	var text strings.Builder
	for _, finding := range findings {
		fmt.Fprintf(&text, "%-4s  %-13s  %s\n", finding.Result, finding.Check, problem.Printable(finding.Message))
		if finding.Hint != "" {
			fmt.Fprintf(&text, "%21shint: %s\n", "", problem.Printable(finding.Hint))
		}
	}
	_, err := io.WriteString(cmd.OutOrStdout(), text.String())
	return err
}

// failedChecks returns an error if a check has failed. A warning is no failure.
func failedChecks(findings []doctor.Finding) error {
	failed := 0
	for _, finding := range findings {
		if finding.Result == doctor.Fail {
			failed++
		}
	}
	if failed == 0 {
		return nil
	}
	return problem.New(problem.Invalid, "%s failed", english.Plural(failed, "check", ""))
}
