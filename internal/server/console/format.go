package console

import (
	"cmp"
	"fmt"
	"html/template"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// functions format values for the templates. None returns markup, so all that they return is escaped.
var functions = template.FuncMap{
	"link":      link,
	"provider":  provider,
	"text":      problem.Printable,
	"prose":     func(text string) string { return problem.Printable(strings.Join(strings.Fields(text), " ")) },
	"sentence":  sentence,
	"pieces":    pieces,
	"tone":      tone,
	"phase":     phase,
	"ago":       ago,
	"took":      took,
	"operation": func(op string) string { return strings.ToLower(strings.TrimPrefix(op, "OperationType")) },
	"spaced":    func(flag api.Flag) string { return strings.ReplaceAll(string(flag), "_", " ") },
	"size":      problem.Size,
	"number":    number,
	"count": func(n int, noun string) string {
		return humanize.Comma(int64(n)) + " " + english.PluralWord(n, noun, "")
	},
	"short":  shortDigest,
	"client": func(id string) string { return cmp.Or(clientNames[id], id) },
	"join":   func(words []string) string { return strings.Join(words, ", ") },
}

func shortDigest(digest string) string { return fmt.Sprintf("%.12s", digest) }

// number returns "" for 0, which link then leaves out.
func number(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

// capitalisedWords get a capital when they begin a message. Any other word may be a user's name for something, and keeps its spelling.
var capitalisedWords = strings.Fields(`a add an another applied ask cannot chain check destroyed generation give go it its locked look member module more no nothing
	one only open planned policy read run see start that the there this token too try use version wait worker`)

// sentence gives a message, as the command line would print it, a capital and a full stop.
func sentence(message string) string {
	if word, _, _ := strings.Cut(message, " "); slices.Contains(capitalisedWords, word) {
		message = strings.ToUpper(word[:1]) + message[1:]
	}
	if message == "" || strings.HasSuffix(message, ".") || strings.HasSuffix(message, "?") {
		return message
	}
	return message + "."
}

type piece struct {
	Text string
	Code bool
}

// pieces splits a message at its backquotes, into text and code. A message with an odd backquote stays whole.
func pieces(message string) (all []piece) {
	parts := strings.Split(problem.Printable(message), "`")
	if len(parts)%2 == 0 {
		return []piece{{Text: strings.Join(parts, "`")}}
	}
	for i, part := range parts {
		all = append(all, piece{Text: part, Code: i%2 == 1})
	}
	return all
}

// tone is the colour of a phase, a result or a status.
func tone(word string) string {
	switch word {
	case api.PhaseSucceeded, api.RunSucceeded, api.PolicyPass, api.RunApproved, api.ModuleApplied, api.ModuleUnchanged, api.ModuleDestroyed, api.StatusCurrent, string(api.Added):
		return "good"
	case api.PhaseFailed, api.RunFailed, api.RunDenied, api.PolicyDeny, api.ModuleInterrupted, api.StatusRefused, string(api.Removed):
		return "bad"
	case api.PhaseAwaitingApproval, api.RunAwaiting, api.PolicyWarn, string(api.Changed):
		return "warn"
	case api.PhaseRunning, api.RunRunning, api.ModulePlanned, string(api.Moved):
		return "busy"
	}
	return "plain"
}

// provider shortens a provider's address by its registry, which is the same for nearly all.
func provider(address string) string {
	address = strings.NewReplacer(`provider["`, "", `"]`, "").Replace(address)
	parts := strings.Split(address, "/")
	return strings.Join(parts[max(0, len(parts)-2):], "/")
}

func phase(name string) string {
	if name == api.PhaseAwaitingApproval {
		return "awaiting approval"
	}
	return strings.ToLower(name)
}

func ago(t time.Time) string {
	if time.Since(t) < time.Minute {
		return "just now"
	}
	return humanize.Time(t)
}

func took(from, to time.Time) string {
	if d := to.Sub(from); d >= time.Second {
		return d.Round(time.Second).String()
	}
	return "under 1s"
}
