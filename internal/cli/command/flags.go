package command

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"tfstate/internal/config"
)

// Setting returns a flag's value, or else that of its variable: TFSTATE_DATA_DIR for --data-dir.
func Setting(cmd *cobra.Command, flag string) string {
	variable := "TFSTATE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	return strings.TrimSpace(cmp.Or(cmd.Flag(flag).Value.String(), os.Getenv(variable)))
}

// DurationSetting is Setting for a duration, which may be in days.
func DurationSetting(cmd *cobra.Command, flag string, fallback time.Duration) (time.Duration, error) {
	text := cmp.Or(Setting(cmd, flag), fallback.String())
	duration, err := config.ParseDuration(text)
	if err != nil {
		return 0, UsageError(cmd, "--%s cannot be %.40q: %w", flag, text, err)
	}
	return duration, nil
}

// BoolFlag returns a flag's value, and false if the command has no such flag.
func BoolFlag(cmd *cobra.Command, flag string) bool {
	value, _ := cmd.Flags().GetBool(flag)
	return value
}

// RequireFilled fails if one of the flags is given with an empty value. That keeps an unset shell variable from
// quietly choosing a default, such as the local member or its admin token.
func RequireFilled(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		flag := cmd.Flag(name)
		if flag.Changed && isBlank(flag.Value) {
			return UsageError(cmd, "--%s is empty", name)
		}
	}
	return nil
}

// isBlank is also true for a list that has no item, or a blank one.
func isBlank(value pflag.Value) bool {
	items := []string{value.String()}
	if list, ok := value.(pflag.SliceValue); ok {
		items = list.GetSlice()
	}
	return len(items) == 0 || slices.ContainsFunc(items, func(item string) bool { return strings.TrimSpace(item) == "" })
}
