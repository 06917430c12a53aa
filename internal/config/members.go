package config

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"tfstate/internal/host/lazyregexp"
)

// MaxMembers limits the member list. More members would only make every write wait for more disks.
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
	_, err := netip.ParseAddr(m.Host)
	isIP := err == nil
	if isIP || m.Host == "localhost" {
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
		member, err := parseMember(entry)
		if err != nil {
			return nil, fmt.Errorf("entry %.80q: %w", entry, err)
		}
		for _, earlier := range members {
			if err := checkDistinct(earlier, member); err != nil {
				return nil, err
			}
		}
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b Member) int { return strings.Compare(a.Name, b.Name) })
	return members, nil
}

func checkDistinct(a, b Member) error {
	portsApart := max(a.Port-b.Port, b.Port-a.Port)
	switch {
	case a.Name == b.Name:
		return fmt.Errorf("%s is listed twice", b.Name)
	case a.Host == b.Host && portsApart < 2:
		return fmt.Errorf("%s and %s would share a port: each member uses its own and the next one up", a.Name, b.Name)
	}
	return nil
}

func parseMember(entry string) (Member, error) {
	nameText, address, hasAddress := strings.Cut(entry, "=")
	if !hasAddress || strings.Contains(address, "/") {
		return Member{}, errors.New("write NAME=HOST:PORT, such as a=10.0.0.1:14443")
	}
	name, err := parseName(strings.TrimSpace(nameText))
	if err != nil {
		return Member{}, err
	}
	hostText, port, err := splitAddress(strings.TrimSpace(address))
	if err != nil {
		return Member{}, err
	}
	host, err := parseHost(hostText)
	if err != nil {
		return Member{}, err
	}
	if net.ParseIP(host).IsUnspecified() {
		return Member{}, fmt.Errorf("the others cannot reach a member at %s; give its real address", host)
	}
	return Member{Name: name, Host: host, Port: port}, nil
}

// splitAddress reads HOST[:PORT].
func splitAddress(address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		if strings.Contains(address, ":") && !strings.HasPrefix(address, "[") {
			return "", 0, errors.New("an IPv6 address goes in brackets, such as [fd00::1]:14443")
		}
		return strings.TrimSuffix(strings.TrimPrefix(address, "["), "]"), DefaultPort, nil
	}
	port, err = strconv.Atoi(portText)
	// The highest port is left for the peer address.
	if err != nil || port < 1 || port > 65534 {
		return "", 0, errors.New("the port must be from 1 to 65534")
	}
	return host, port, nil
}

// namePattern is for the names of members and of issuers.
var namePattern = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

func parseName(text string) (string, error) {
	if !namePattern().MatchString(text) {
		return "", errors.New("a member's name is up to 63 letters, digits and . _ -")
	}
	return strings.ToLower(text), nil
}

var hostNamePattern = lazyregexp.New(`^[A-Za-z0-9_]([A-Za-z0-9._-]{0,251}[A-Za-z0-9])?$`)

// parseHost returns an IP address or a host name in its one spelling.
func parseHost(text string) (string, error) {
	ip, err := netip.ParseAddr(text)
	if err == nil && ip.Zone() == "" {
		return ip.Unmap().String(), nil
	}
	if !hostNamePattern().MatchString(text) {
		return "", fmt.Errorf("%.80q is neither a host name nor an IP address", text)
	}
	return strings.ToLower(text), nil
}
