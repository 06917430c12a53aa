package cli

import (
	"bufio"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"tfstate/internal/problem"
)

// say prints one line that is not the command's result.
func say(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintln(cmd.ErrOrStderr(), problem.Printable(fmt.Sprintf(format, args...)))
}

func addJSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func wantsJSON(cmd *cobra.Command) bool {
	set, _ := cmd.Flags().GetBool("json")
	return set
}

func printJSON[T any](cmd *cobra.Command, value T) error {
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// report prints the result of a change: value under --json, else a sentence.
func report[T any](cmd *cobra.Command, value T, format string, args ...any) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, value)
	}
	_, err := fmt.Fprintln(cmd.OutOrStdout(), problem.Printable(fmt.Sprintf(format, args...)))
	return err
}

// printList prints items as JSON or as a table whose columns are the words of header.
func printList[T any](cmd *cobra.Command, items []T, whenEmpty, header string, row func(T) []string) error {
	if wantsJSON(cmd) {
		return printJSON(cmd, items)
	}
	if len(items) == 0 {
		say(cmd, "%s", whenEmpty)
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, strings.Join(strings.Fields(header), "\t"))
	for _, item := range items {
		cells := row(item)
		for i, cell := range cells {
			if cells[i] = problem.Printable(cell); cell == "" && i < len(cells)-1 {
				cells[i] = "-"
			}
		}
		_, _ = fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	_ = table.Flush() // into memory
	out := bufio.NewWriter(cmd.OutOrStdout())
	for line := range strings.Lines(text.String()) {
		_, _ = out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return out.Flush()
}

func when(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func decimal(n uint64) string { return strconv.FormatUint(n, 10) }

func resources(count *int, encrypted bool) string {
	switch {
	case encrypted:
		return "encrypted"
	case count == nil:
		return ""
	}
	return strconv.Itoa(*count)
}
