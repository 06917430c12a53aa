package config

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

const (
	day     = 24 * time.Hour
	century = 36500 * day
)

// The functions in this file parse the text of a setting. Their errors say what to write, and Load adds where.

var errNotADuration = errors.New("write a duration with its unit, such as 30s, 15m, 12h or 90d")

// ParseDuration reads what time.ParseDuration does, and whole days before that, as in 90d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	text = strings.ToLower(text)
	var wholeDays time.Duration
	if digits, after, hasDays := strings.Cut(text, "d"); hasDays {
		days, err := strconv.ParseUint(digits, 10, 64)
		if err != nil {
			return 0, errNotADuration
		}
		// One day too many is enough to be refused below, and cannot overflow.
		wholeDays = time.Duration(min(days, uint64(century/day)+1)) * day
		text = cmp.Or(after, "0")
	}
	rest, err := time.ParseDuration(text)
	switch {
	case err != nil || rest < 0:
		return 0, errNotADuration
	case rest > century || wholeDays+rest > century:
		return 0, errors.New("it may be at most 36500d")
	}
	return wholeDays + rest, nil
}

// FormatDuration writes a duration as ParseDuration reads it, in whole days or hours if it can.
func FormatDuration(d time.Duration) string {
	if d >= day && d%day == 0 {
		return fmt.Sprintf("%dd", d/day)
	}
	if d >= time.Hour && d%time.Hour == 0 {
		return fmt.Sprintf("%dh", d/time.Hour)
	}
	return d.String()
}

func duration(least, most time.Duration) func(string) (time.Duration, error) {
	return func(text string) (time.Duration, error) {
		parsed, err := ParseDuration(text)
		if err != nil {
			return 0, err
		}
		if parsed < least || parsed > most {
			return 0, fmt.Errorf("it must be from %s to %s", FormatDuration(least), FormatDuration(most))
		}
		return parsed, nil
	}
}

func size(least, most uint64) func(string) (int64, error) {
	return func(text string) (int64, error) {
		n, err := humanize.ParseBytes(text)
		if err != nil || n < least || n > most {
			return 0, fmt.Errorf("write a size from %s to %s, such as 256MiB", humanize.IBytes(least), humanize.IBytes(most))
		}
		return int64(n), nil
	}
}

func count(most int) func(string) (int, error) {
	return func(text string) (int, error) {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 || n > most {
			return 0, fmt.Errorf("write a whole number from 1 to %d", most)
		}
		return n, nil
	}
}

func oneOf(choices ...string) func(string) (string, error) {
	return func(text string) (string, error) {
		text = strings.ToLower(text)
		if !slices.Contains(choices, text) {
			return "", fmt.Errorf("write one of %s", strings.Join(choices, ", "))
		}
		return text, nil
	}
}

func boolean(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "y", "on", "1":
		return true, nil
	case "false", "no", "n", "off", "0":
		return false, nil
	}
	return false, errors.New("write true or false")
}

func verbatim[T ~string](text string) (T, error) { return T(text), nil }

func logLevel(text string) (slog.Level, error) {
	name, err := oneOf("debug", "info", "warn", "error")(text)
	if err != nil {
		return 0, err
	}
	var level slog.Level
	err = level.UnmarshalText([]byte(name))
	return level, err
}

func listenAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	hostIsValid := host == "" || isHost(host)
	if err != nil || !hostIsValid || !isPort(port) {
		return "", errors.New("write HOST:PORT, such as 127.0.0.1:14443, or :14443 for all addresses")
	}
	return text, nil
}

func isHost(text string) bool {
	_, err := parseHost(text)
	return err == nil
}

func isPort(text string) bool {
	_, err := strconv.ParseUint(text, 10, 16)
	return err == nil
}

func certificateNames(text string) ([]string, error) {
	names := splitList(text)
	if len(names) > 100 {
		return nil, errors.New("a certificate may have at most 100 extra names")
	}
	for _, name := range names {
		if _, err := parseHost(strings.TrimPrefix(name, "*.")); err != nil {
			return nil, err
		}
	}
	return names, nil
}

func autoOrBoolean(text string) (string, error) {
	if strings.EqualFold(text, "auto") {
		return "auto", nil
	}
	on, err := boolean(text)
	if err != nil {
		return "", errors.New("write auto, true or false")
	}
	return strconv.FormatBool(on), nil
}

func hostPatterns(text string) ([]string, error) {
	patterns := splitList(text)
	for _, pattern := range patterns {
		if !isHostPattern(pattern) {
			return nil, errors.New("write HOST, HOST:PORT or *.DOMAIN, with no scheme or path")
		}
	}
	return patterns, nil
}

func exactHosts(text string) ([]string, error) {
	hosts := splitList(text)
	for _, host := range hosts {
		if !isHostPattern(host) || strings.Contains(host, "*") {
			return nil, errors.New("write HOST or HOST:PORT, with no scheme or path")
		}
	}
	return hosts, nil
}

func isHostPattern(pattern string) bool {
	host, port, err := net.SplitHostPort(pattern)
	if err != nil {
		host = strings.Trim(pattern, "[]")
	} else if !isPort(port) {
		return false
	}
	return isHost(strings.TrimPrefix(host, "*."))
}

func wordList(text string) ([]string, error) { return splitList(text), nil }

// splitList returns the items between commas, without the empty ones.
func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}
