package server

import (
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzRouteMatch compares with a regular expression.
func FuzzRouteMatch(f *testing.F) {
	for _, path := range []string{"/states/a/b", "/app/o/w/runs/1", "/app//w/runs/1", "/app/o/w/runs/1/", "/livez", "/states/{name}"} {
		f.Add(path)
	}
	references := map[string]*regexp.Regexp{
		"/livez":                           regexp.MustCompile(`^/livez$`),
		"/states/" + AnyName:               regexp.MustCompile(`(?s)^/states/(.*)$`),
		"/app/{org}/{workspace}/runs/{id}": regexp.MustCompile(`^/app/([^/]+)/([^/]+)/runs/([^/]+)$`),
	}
	f.Fuzz(func(t *testing.T, path string) {
		for pattern, reference := range references {
			found := []string{path}
			if !(Route{Path: pattern}).match(path, func(_, value string) { found = append(found, value) }) {
				found = nil
			}
			require.Equal(t, reference.FindStringSubmatch(path), found, pattern)
		}
	})
}
