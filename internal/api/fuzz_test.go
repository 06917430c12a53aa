package api

import (
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzNames checks that an accepted name is in its final form, and that no proxy or file system would take it for another.
func FuzzNames(f *testing.F) {
	for _, text := range []string{"/prod/network/", "acme/app", "Acme/Net/aws", "a/../b", "secrets/x", "chains/a", "a//", "a/b/"} {
		f.Add(text)
	}
	parsers := map[string]func(string) (string, error){
		"secret": ParseSecretName, "module": ParseModuleName,
		"state":     func(text string) (string, error) { return asText(ParseStateName(text)) },
		"workspace": func(text string) (string, error) { return asText(ParseWorkspaceName(text)) },
	}
	f.Fuzz(func(t *testing.T, text string) {
		for kind, parse := range parsers {
			name, err := parse(text)
			if err != nil {
				continue
			}
			require.Equal(t, "/"+name, path.Clean("/"+name), kind)
			again, err := parse(name)
			require.NoError(t, err, kind)
			require.Equal(t, name, again, kind)
			if kind == "workspace" {
				require.Equal(t, 1, strings.Count(name, "/"))
			}
		}
	})
}

func asText(name StateName, err error) (string, error) { return string(name), err }

// FuzzParamsRoundTrip checks that a client would send the same parameters as the server has read.
func FuzzParamsRoundTrip(f *testing.F) {
	f.Add("chain=a&instance=&run=1&from=007&batches=16")
	f.Add("name=/a/&limit=5&changes=T&after=%00")
	f.Fuzz(func(t *testing.T, raw string) {
		query, _ := url.ParseQuery(raw)
		requireStableParams[LogParams](t, query)
		requireStableParams[ListVersionsParams](t, query)
	})
}

func requireStableParams[Params any](t *testing.T, query url.Values) {
	params, err := DecodeParams[Params](query, nil)
	if err != nil {
		return
	}
	again, err := DecodeParams[Params](EncodeParams(params))
	require.NoError(t, err)
	require.Equal(t, params, again)
}
