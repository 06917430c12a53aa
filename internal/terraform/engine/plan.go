package engine

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"

	"tfstate/internal/host/lazyregexp"
)

// Plan is a saved plan, as the engine showed it.
type Plan struct {
	// Changed is set if applying it would change anything, even if only an output.
	Changed bool
	Text    string
}

const (
	// maxPlanText limits what is kept of a plan's text.
	maxPlanText = 64 << 20
	// exitChanges is the status of `plan -detailed-exitcode` for a plan with changes. A crash has the same status.
	exitChanges = 2
)

var progressLine = lazyregexp.New(`^(` +
	`\S.*: (Refreshing state|Reading|Still \w+|Preparing import|Opening|Closing)\.\.\.|` +
	`\S.*: \w+ complete after |` +
	`(Acquiring|Releasing) state lock)`)

// Plan saves a plan to file. Lines of progress are logged as they come, and the rest becomes the plan's text.
// A module can put anything into that text, so what the plan does is for [Engine.Show] and [ReadPlan] to say.
func (e Engine) Plan(ctx context.Context, file string, args ...string) (Plan, error) {
	var lines []string
	size := 0
	onLine := func(line string) {
		if progressLine().MatchString(line) {
			e.log(line)
			return
		}
		size += len(line)
		if size <= maxPlanText {
			lines = append(lines, line)
		}
	}
	args = append([]string{"plan", "-no-color", "-input=false", "-detailed-exitcode", "-out=" + file}, args...)
	err := e.run(ctx, command{args: args, onLine: onLine})
	if size > maxPlanText {
		lines = append(lines, "(the rest of this plan is left out, since it is longer than 64 MiB)")
	}
	if !savedChanges(err, file) {
		e.logWarnings(lines)
		return Plan{}, err
	}
	text := strings.Trim(strings.Join(withoutFooter(lines), "\n"), "\n─")
	return Plan{Changed: true, Text: e.Mask(text)}, nil
}

// savedChanges reports whether the error of a plan only means that it has changes.
// The saved file tells that from a crash.
func savedChanges(err error, file string) bool {
	failure, ok := errors.AsType[*Failure](err)
	if !ok || failure.exitCode != exitChanges {
		return false
	}
	info, err := os.Stat(file)
	return err == nil && info.Size() > 0
}

// logWarnings logs the lines from the first warning on. It is for a plan whose text will not be shown.
func (e Engine) logWarnings(lines []string) {
	first := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "Warning: ") })
	if first < 0 {
		return
	}
	for _, line := range lines[first:] {
		e.log(line)
	}
}

// withoutFooter drops the advice on how to apply the file.
func withoutFooter(lines []string) []string {
	// The footer is the last such line. An earlier one is a module's text, and must not hide what follows it.
	from := len(lines) - 1
	for from >= 0 && !strings.HasPrefix(lines[from], "Saved the plan to:") {
		from--
	}
	if from < 0 {
		return lines
	}
	length := 1 + slices.IndexFunc(lines[from:], func(line string) bool { return strings.Contains(line, ` apply "`) })
	return slices.Delete(lines, from, from+length)
}
