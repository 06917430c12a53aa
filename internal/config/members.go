package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxMembers limits the member list. Beyond it, every write only waits for more disks.
const MaxMembers = 9

// Member is an entry of the member list.
type Member struct {
	Name string
	Host string
	// Port is the API's. Members talk to each other on the next one up.
	Port int
}

// Address is where the member serves the API.
func (m Member) Address() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.Port)) }

// PeerAddress is where the member serves the other members.
func (m Member) PeerAddress() string { return net.JoinHostPort(m.Host, strconv.Itoa(m.Port+1)) }

func (m Member) String() string { return m.Name + "=" + m.Address() }

// bindHost is the address to listen on. A host name gives all addresses,
// because many systems resolve their own name to loopback.
func (m Member) bindHost() string {
	if _, err := netip.ParseAddr(m.Host); err == nil || m.Host == "localhost" {
		return m.Host
	}
	return ""
}

// Find returns the member with this name.
func Find(members []Member, name string) (Member, bool) {
	i := slices.IndexFunc(members, func(m Member) bool { return m.Name == name })
	if i < 0 {
		return Member{}, false
	}
	return members[i], true
}

// Names returns the members' names.
func Names(members []Member) []string {
	names := make([]string, len(members))
	for i, m := range members {
		names[i] = m.Name
	}
	return names
}

// ParseMembers reads NAME=HOST[:PORT],… and sorts it by name. Letter case does not matter.
func ParseMembers(text string) ([]Member, error) {
	entries := splitList(text)
	if len(entries) > MaxMembers {
		return nil, fmt.Errorf("a cluster may have at most %d members", MaxMembers)
	}
	var members []Member
	for _, entry := range entries {
		m, err := parseMember(entry)
		if err != nil {
			return nil, fmt.Errorf("entry %.80q: %w", entry, err)
		}
		for _, other := range members {
			switch {
			case other.Name == m.Name:
				return nil, fmt.Errorf("%s is listed twice", m.Name)
			case other.Host == m.Host && max(other.Port-m.Port, m.Port-other.Port) < 2:
				return nil, fmt.Errorf("%s and %s would share a port: each member uses its own and the next one up", other.Name, m.Name)
			}
		}
		members = append(members, m)
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return members, nil
}

func parseMember(entry string) (m Member, err error) {
	name, address, ok := strings.Cut(entry, "=")
	if address = strings.TrimSpace(address); !ok || strings.Contains(address, "/") {
		return m, errors.New("write NAME=HOST:PORT, such as a=10.0.0.1:14443")
	}
	if m.Name, err = parseName(strings.TrimSpace(name)); err != nil {
		return m, err
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		if strings.Contains(address, ":") && !strings.HasPrefix(address, "[") {
			return m, errors.New("an IPv6 address goes in brackets, such as [fd00::1]:14443")
		}
		host, port = strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), strconv.Itoa(DefaultPort)
	}
	if m.Port, err = strconv.Atoi(port); err != nil || m.Port < 1 || m.Port > 65534 {
		return m, errors.New("the port must be from 1 to 65534")
	}
	if m.Host, err = parseHost(host); err != nil {
		return m, err
	}
	if ip, err := netip.ParseAddr(m.Host); err == nil && ip.IsUnspecified() {
		return m, fmt.Errorf("the others cannot reach a member at %s; give its real address", m.Host)
	}
	return m, nil
}

func parseName(text string) (string, error) {
	if !memberName.MatchString(text) {
		return "", errors.New("a member's name is up to 63 letters, digits and . _ -")
	}
	return strings.ToLower(text), nil
}

var hostPattern = regexp.MustCompile(`^[A-Za-z0-9_]([A-Za-z0-9._-]{0,251}[A-Za-z0-9])?$`)

func parseHost(text string) (string, error) {
	if ip, err := netip.ParseAddr(text); err == nil && ip.Zone() == "" {
		return ip.Unmap().String(), nil
	}
	if !hostPattern.MatchString(text) {
		return "", fmt.Errorf("%.80q is neither a host name nor an IP address", text)
	}
	return strings.ToLower(text), nil
}

func splitList(text string) []string {
	var items []string
	for item := range strings.SplitSeq(text, ",") {
		if item = strings.TrimSpace(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}
