package config

import (
	"cmp"
	"errors"
	"fmt"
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

// ParseDuration reads what time.ParseDuration does, and whole days before that, as in 90d or 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	invalid := errors.New("write a duration with its unit, such as 30s, 15m, 12h or 90d")
	text = strings.ToLower(text)
	var total time.Duration
	if days, rest, ok := strings.Cut(text, "d"); ok {
		n, err := strconv.ParseUint(days, 10, 64)
		if err != nil {
			return 0, invalid
		}
		total, text = time.Duration(min(n, uint64(century/day)+1))*day, cmp.Or(rest, "0")
	}
	d, err := time.ParseDuration(text)
	switch {
	case err != nil || d < 0:
		return 0, invalid
	case d > century || total+d > century:
		return 0, errors.New("it may be at most 36500d")
	}
	return total + d, nil
}

// FormatDuration writes whole days as ParseDuration reads them.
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
		d, err := ParseDuration(text)
		if err == nil && (d < least || d > most) {
			err = fmt.Errorf("it must be from %s to %s", FormatDuration(least), FormatDuration(most))
		}
		return d, err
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
		if text = strings.ToLower(text); !slices.Contains(choices, text) {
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

func listenAddress(text string) (string, error) {
	host, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err == nil && host != "" {
		_, err = parseHost(host)
	}
	if err != nil {
		return "", errors.New("write HOST:PORT, such as 127.0.0.1:14443, or :14443 for all addresses")
	}
	return text, nil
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
	set, err := boolean(text)
	switch {
	case strings.EqualFold(text, "auto"):
		return "auto", nil
	case err != nil:
		return "", errors.New("write auto, true or false")
	}
	return strconv.FormatBool(set), nil
}

func hostPatterns(text string) ([]string, error) {
	patterns := splitList(text)
	for _, pattern := range patterns {
		host, port, err := net.SplitHostPort(pattern)
		if err != nil {
			host, port = strings.Trim(pattern, "[]"), "0"
		}
		_, portErr := strconv.ParseUint(port, 10, 16)
		if _, err := parseHost(strings.TrimPrefix(host, "*.")); err != nil || portErr != nil {
			return nil, errors.New("write HOST, HOST:PORT or *.DOMAIN, with no scheme or path")
		}
	}
	return patterns, nil
}

func words(text string) ([]string, error) { return splitList(text), nil }

// etcdPrefix is one that no state's key is likely to begin with.
const etcdPrefix = "_tfstate/"

func keyPrefix(text string) (string, error) {
	if strings.Trim(text, "/") == "" || len(text) > 256 {
		return "", errors.New("write up to 256 bytes that no other key begins with, such as /terraform/_tfstate/")
	}
	return strings.TrimSuffix(text, "/") + "/", nil
}
