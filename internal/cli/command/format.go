package command

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"tfstate/internal/api"
)

// LocalTime formats a time for people, and the zero time as "".
func LocalTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

// Decimal formats a number for a cell of a table.
func Decimal(n uint64) string { return strconv.FormatUint(n, 10) }

// WithDetail returns "text: detail", or only the text if there is no detail.
func WithDetail(text, detail string) string { return strings.TrimSuffix(text+": "+detail, ": ") }

// DescribeInventory says how many states and versions a store or a backup holds.
func DescribeInventory(found api.Inventory) string {
	return fmt.Sprintf("%s with %s", english.Plural(found.States, "state", ""), english.Plural(found.Versions, "version", ""))
}

// DescribeDamage says what is damaged, and how.
func DescribeDamage(damage api.Damage) string {
	if damage.State == "" {
		return damage.Error
	}
	return fmt.Sprintf("version %d of %s: %s", damage.Version, damage.State, damage.Error)
}

// SayDamage lists what is damaged in a store or a backup, on stderr.
func SayDamage(cmd *cobra.Command, found api.Inventory) {
	for _, damage := range found.Damage {
		Say(cmd, "damaged: %s", DescribeDamage(damage))
	}
}

// SayTokensAreBack follows a report which names the time that the store has gone back to.
func SayTokensAreBack(cmd *cobra.Command) {
	Say(cmd, "A token that was revoked after that time works again. Once the member serves, check `tfstate token list`.")
}
