package page

import (
	"regexp"
	"strings"

	"github.com/charmbracelet/x/ansi"
)

// varying is the text that differs from run to run, with the word that stands for it in a comparison.
var varying = []struct {
	pattern *regexp.Regexp
	word    string
}{
	{regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d:\d\d`), "<time>"},
	{regexp.MustCompile(`\b(\d+m)?[\d.]+m?s\b`), "<duration>"},
	{regexp.MustCompile(`\b[\d.]+ (B|KiB|MiB)\b`), "<size>"},
	{regexp.MustCompile(`\b[0-9a-f]{12,}\b`), "<id>"},
	{regexp.MustCompile(`\b\d+-[0-9a-z]{6}\b`), "<run>"},
	{regexp.MustCompile(`\b(OpenTofu|Terraform)\b`), "<engine>"},
}

// comparableLines removes what a page need not repeat: colours, the frame of an error, alignment and empty lines.
func comparableLines(output string) []string {
	output = ansi.Strip(output)
	for _, v := range varying {
		output = v.pattern.ReplaceAllString(output, v.word)
	}
	var lines []string
	for line := range strings.Lines(output) {
		words := strings.Fields(strings.TrimLeft(line, "╷│╵"))
		if len(words) > 0 {
			lines = append(lines, strings.Join(words, " ")+"\n")
		}
	}
	return lines
}

// Matches reports whether a command has printed what the page shows.
func Matches(shown, printed string) bool {
	var pattern strings.Builder
	for _, line := range comparableLines(shown) {
		if line == "…\n" {
			pattern.WriteString(`(.*\n)*`)
		} else {
			pattern.WriteString(strings.ReplaceAll(regexp.QuoteMeta(line), "…", ".*"))
		}
	}
	whole := regexp.MustCompile("^" + pattern.String() + "$")
	return whole.MatchString(strings.Join(comparableLines(printed), ""))
}
