// Package allowlist says which other hosts this one may connect to.
package allowlist

import (
	"cmp"
	"net"
	"net/url"
	"slices"
	"strings"
)

// Hosts are those that requests of one kind may go to. Each is HOST, HOST:PORT or *.DOMAIN.
type Hosts []string

var defaultPorts = map[string]string{"http": "80", "https": "443", "ssh": "22"}

// Allow reports whether an address is at one of the hosts.
func (hosts Hosts) Allow(address *url.URL) bool {
	name := strings.ToLower(address.Hostname())
	port := cmp.Or(address.Port(), defaultPorts[address.Scheme])
	return slices.ContainsFunc(hosts, func(pattern string) bool { return matchesHost(pattern, name, port) })
}

func matchesHost(pattern, name, port string) bool {
	patternName, patternPort, err := net.SplitHostPort(pattern)
	if err != nil {
		// A pattern without a port allows every port.
		patternName = strings.Trim(pattern, "[]")
		patternPort = port
	}
	if patternPort != port {
		return false
	}
	domain, wildcard := strings.CutPrefix(strings.ToLower(patternName), "*")
	if wildcard {
		return strings.HasSuffix(name, domain)
	}
	return name == domain
}
