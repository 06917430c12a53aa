package config

import (
	"cmp"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"tfstate/internal/host/datadir"
	"tfstate/internal/problem"
)

// minAuditSize holds about 700 entries.
const minAuditSize = 256 << 10

// complete fills in the defaults that depend on other settings, and checks settings against each other.
func (c *Config) complete() error {
	if c.AuthDisabled && c.BasicAuthFile != "" {
		return problem.New(problem.Invalid, "authentication is turned off, yet a basic-auth file is set").Hint("remove one of the two")
	}
	c.AuditMaxSize = cmp.Or(c.AuditMaxSize, max(c.Cluster.Quota/16, minAuditSize))
	if err := c.completeDirectories(); err != nil {
		return err
	}
	if err := c.completeNameAndAddresses(); err != nil {
		return err
	}
	if err := c.checkTLS(); err != nil {
		return err
	}
	return c.checkIdentities()
}

func (c *Config) completeDirectories() error {
	if c.DataDir == "" && !c.Stateless {
		c.DataDir = datadir.Default()
		if c.DataDir == "" {
			return problem.New(problem.Invalid, "there is no home directory to keep the data in").Hint("give --data-dir")
		}
	}
	c.Backup.Dir = cmp.Or(c.Backup.Dir, c.DataDir.Backups())
	return nil
}

func (c *Config) completeNameAndAddresses() error {
	if c.Name == "" {
		c.Name = defaultName(c.Members)
	}
	if len(c.Members) == 0 {
		c.Listen = cmp.Or(c.Listen, net.JoinHostPort("127.0.0.1", strconv.Itoa(DefaultPort)))
		return nil
	}
	self, listed := c.Self()
	if !listed {
		return problem.New(problem.Invalid, "this member's name, %q, is not in the member list", c.Name).
			Hint("give --name, or name in the file, one of %s", strings.Join(Names(c.Members), ", "))
	}
	self.Host = self.bindHost()
	c.Listen = cmp.Or(c.Listen, self.Address())
	c.Cluster.PeerListen = cmp.Or(c.Cluster.PeerListen, self.PeerAddress())
	return nil
}

func (c *Config) checkTLS() error {
	hasCertificate := c.TLS.Certificate != ""
	hasKey := c.TLS.Key != ""
	switch {
	case hasCertificate != hasKey:
		return problem.New(problem.Invalid, "tls.certificate and tls.key must be set together")
	case c.TLS.Disabled && hasCertificate:
		return problem.New(problem.Invalid, "TLS is turned off, yet tls.certificate is set").Hint("remove one of the two")
	}
	return nil
}

// defaultName is the host name. If the member list does not have that, and exactly one of its entries
// has an address of this machine, it is that entry's name.
func defaultName(members []Member) string {
	host := hostName()
	if _, listed := Find(members, host); listed {
		return host
	}
	addresses, _ := net.InterfaceAddrs()
	var local []Member
	for _, member := range members {
		if containsIP(addresses, net.ParseIP(member.Host)) {
			local = append(local, member)
		}
	}
	if len(local) == 1 {
		return local[0].Name
	}
	return host
}

func containsIP(addresses []net.Addr, ip net.IP) bool {
	return slices.ContainsFunc(addresses, func(address net.Addr) bool {
		network, ok := address.(*net.IPNet)
		return ok && network.IP.Equal(ip)
	})
}

// hostName returns the first label of the host name, or "tfstate" if a member cannot have that name.
func hostName() string {
	host, _ := os.Hostname()
	label, _, _ := strings.Cut(host, ".")
	if !namePattern().MatchString(label) {
		return "tfstate"
	}
	return strings.ToLower(label)
}
