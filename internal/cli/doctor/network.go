package doctor

import (
	"fmt"
	"math"
	"net"
	"slices"
	"strings"
	"time"
)

const dialTimeout = 3 * time.Second

func (c *checker) ports() string {
	if c.statusErr != nil {
		c.addError(c.statusErr, "see the member's log")
	}
	if c.running {
		return "the member answers at " + c.endpoint.URL
	}
	var free []string
	for _, address := range []string{c.cfg.Listen, c.cfg.Cluster.PeerListen, c.cfg.MetricsListen} {
		if address == "" {
			continue
		}
		listener, err := new(net.ListenConfig).Listen(c.ctx, "tcp", address)
		if err != nil {
			c.addError(err, "stop what listens there, or check --listen, --name and --members")
			continue
		}
		_ = listener.Close()
		free = append(free, address)
	}
	return "the member is not running, and can listen on " + strings.Join(free, " and ")
}

func (c *checker) members() string {
	if c.status == nil {
		return c.listedMembers()
	}
	for _, member := range c.status.Members {
		switch {
		case !member.Healthy:
			const hint = "run `tfstate doctor` on that machine, and see `tfstate cluster status`"
			c.add(Fail, fmt.Sprintf("member %s: %s", member.Name, member.Problem), hint)
		case member.Name != c.status.AnsweredBy:
			// Members do not use each other's port for clients, so a healthy one may still have that port blocked.
			c.checkReachable(member.Name, member.Address)
		}
	}
	for _, warning := range c.status.Warnings {
		isCovered := slices.ContainsFunc(c.covered, func(text string) bool { return strings.Contains(warning, text) })
		if !isCovered {
			c.add(Warn, warning, "docs/operate/recovery.md has more")
		}
	}
	return c.status.Summary
}

// listedMembers checks the members in the settings, when this one does not answer.
func (c *checker) listedMembers() string {
	for _, member := range c.cfg.Members {
		if member.Name != c.cfg.Name {
			c.checkReachable(member.Name, member.PeerAddress())
		}
	}
	if len(c.cfg.Members) < 2 {
		c.add(Skip, "no other members are listed", "if this machine is part of a cluster, give the flags or --config of its serve")
	}
	return "all other members take connections"
}

func (c *checker) checkReachable(name, address string) {
	dialer := net.Dialer{Timeout: dialTimeout}
	conn, err := dialer.DialContext(c.ctx, "tcp", address)
	if err != nil {
		const hint = "check that it is running, and that no firewall blocks that port"
		c.add(Fail, fmt.Sprintf("member %s cannot be reached: %v", name, err), hint)
		return
	}
	_ = conn.Close()
}

// maxSkew is where tokens' expiry and the order of the audit log begin to suffer.
const maxSkew = 2 * time.Second

func (c *checker) clocks() string {
	if c.status == nil {
		c.skipWithoutMember()
		return ""
	}
	worst := 0.0
	for _, member := range c.status.Members {
		skew := math.Abs(member.ClockSkew)
		worst = max(worst, skew)
		if skew > maxSkew.Seconds() {
			message := fmt.Sprintf("the clock of member %s is %+.1f s off this one", member.Name, member.ClockSkew)
			c.add(Warn, message, "run an NTP client on every member")
		}
	}
	return fmt.Sprintf("the members that answer agree to within %.1f s", max(worst, 0.1))
}
