package backupcmd

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/backup"
	"tfstate/internal/backup/offsite"
	"tfstate/internal/backup/target"
	"tfstate/internal/cli/command"
	"tfstate/internal/config"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// targetFlags are those that addTargetFlags defines.
var targetFlags = []string{"copy", "credentials-file", "s3-ca-file", "ssh-key-file", "host-key"}

func addTargetFlags(cmd *cobra.Command) *cobra.Command {
	flags := cmd.Flags()
	flags.String("copy", "", "use only the copy with this `name`, if the URL holds several")
	flags.String("credentials-file", "", "S3 credentials `file` (default: the AWS_* variables)")
	flags.String("s3-ca-file", "", "`file` with the authority of the S3 server's certificate ($AWS_CA_BUNDLE)")
	flags.String("ssh-key-file", "", "private SSH key `file` (default: that in ~/.ssh)")
	flags.String("host-key", "", "the SFTP server's public `key`, or its SHA256: fingerprint (default: that in ~/.ssh/known_hosts)")
	return cmd
}

// addSourceFlags is for a command that reads one moment, from a file or a URL.
func addSourceFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("at", "", "with a URL, the `time` to go back to, such as '2026-03-02 09:14:05' (default: the newest)")
	return addTargetFlags(cmd)
}

func stringFlag(cmd *cobra.Command, name string) string {
	value, _ := cmd.Flags().GetString(name) // it is defined
	return value
}

// openTarget returns a source whose target must be closed.
func openTarget(cmd *cobra.Command, text string, ring *keyring.Ring) (offsite.Source, error) {
	if err := command.RequireFilled(cmd, targetFlags...); err != nil {
		return offsite.Source{}, err
	}
	url, err := config.ParseOffsiteURL(text)
	if err != nil {
		return offsite.Source{}, problem.New(problem.Invalid, "the URL is not valid: %w", err)
	}
	cfg := config.OffsiteTarget{
		URL: url, CredentialsFile: stringFlag(cmd, "credentials-file"), CAFile: stringFlag(cmd, "s3-ca-file"),
		KeyFile: stringFlag(cmd, "ssh-key-file"), HostKey: stringFlag(cmd, "host-key"),
	}
	if err := cfg.Check(); err != nil {
		return offsite.Source{}, command.UsageError(cmd, "%w", err)
	}
	opened, err := target.Open(cfg)
	return offsite.Source{Target: opened, Ring: ring, Copy: stringFlag(cmd, "copy")}, err
}

// opened is a backup file, or one moment of an off-site copy.
type opened struct {
	*backup.Archive
	// moment is nil for a file.
	moment *offsite.Moment
	source offsite.Source
}

func (o opened) close() {
	o.Close()
	if o.moment != nil {
		o.source.Target.Close()
	}
}

// openSource opens a file or a URL. What it fetches goes to a temporary file in scratch, or in $TMPDIR if that is "".
func openSource(cmd *cobra.Command, place string, ring *keyring.Ring, scratch string) (opened, error) {
	if !config.IsURL(place) {
		return openFile(cmd, place, ring)
	}
	if err := command.RequireFilled(cmd, "at"); err != nil {
		return opened{}, err
	}
	at, err := parseMoment(stringFlag(cmd, "at"), time.Now())
	if err != nil {
		return opened{}, command.UsageError(cmd, "--at %w", err)
	}
	source, err := openTarget(cmd, place, ring)
	if err != nil {
		return opened{}, err
	}
	source.Scratch = scratch
	moment, err := source.Open(cmd.Context(), at)
	if err != nil {
		source.Target.Close()
		return opened{}, err
	}
	if moment.OtherCopies > 0 {
		command.Say(cmd, "Using copy %s, the last to begin. If that was a drill, find yours with `tfstate backup list`, and give --copy.", moment.Copy)
	}
	for _, damage := range moment.Bypassed {
		command.Say(cmd, "Other objects stand in for this one: %s.", damage)
	}
	return opened{Archive: moment.Archive, moment: moment, source: source}, nil
}

func openFile(cmd *cobra.Command, path string, ring *keyring.Ring) (opened, error) {
	for _, flag := range append([]string{"at"}, targetFlags...) {
		if cmd.Flags().Changed(flag) {
			return opened{}, command.UsageError(cmd, "--%s is only for the URL of an off-site copy, such as file:///mnt/nas/tfstate", flag)
		}
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() {
		whole, _ := filepath.Abs(path)
		return opened{}, problem.New(problem.Invalid, "backup %s: it is not a regular file", path).
			Hint("name one backup in that folder; if it holds an off-site copy, give file://%s", whole)
	}
	archive, err := backup.Open(cmd.Context(), path, ring)
	return opened{Archive: archive}, err
}

// parseMoment reads --at. A time in whole seconds includes all of that second, since that is how times are shown.
func parseMoment(text string, now time.Time) (time.Time, error) {
	if text == "" {
		return offsite.Newest, nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02T15:04:05"} {
		at, err := time.ParseInLocation(layout, text, time.Local)
		switch {
		case err != nil:
			continue
		case at.After(now):
			return at, problem.New(problem.Invalid, "%s lies in the future; leave it out to get the newest moment", text)
		case strings.ContainsAny(text, ".,"):
			return at, nil
		}
		return at.Add(time.Second - time.Microsecond), nil
	}
	return time.Time{}, problem.New(problem.Invalid, "cannot be %.80q; write '2026-03-02 09:14:05' for local time, or 2026-03-02T08:14:05Z", text)
}
