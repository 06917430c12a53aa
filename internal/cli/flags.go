package cli

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/config"
)

// setting returns a flag's value, or else its variable's.
func setting(cmd *cobra.Command, flag string) string {
	variable := "TFSTATE_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	return strings.TrimSpace(cmp.Or(cmd.Flag(flag).Value.String(), os.Getenv(variable)))
}

// requireFilled keeps an unset shell variable from quietly choosing a default, such as the local member or its admin token.
func requireFilled(cmd *cobra.Command, flags ...string) error {
	for _, flag := range flags {
		if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" {
			return usageError(cmd, "--%s is empty", flag)
		}
	}
	return nil
}

func durationSetting(cmd *cobra.Command, flag string, fallback time.Duration) (time.Duration, error) {
	text := cmp.Or(setting(cmd, flag), fallback.String())
	d, err := config.ParseDuration(text)
	if err != nil {
		return 0, usageError(cmd, "--%s cannot be %.40q: %w", flag, text, err)
	}
	return d, nil
}
