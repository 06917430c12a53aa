//go:build faults && linux

package e2e

import (
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func formedOnHosts(t *testing.T, env ...string) (*fleet, network) {
	t.Helper()
	n := network{t, map[*member][]string{}}
	n.ip(nil, "link add hub type bridge\naddr add 10.77.0.254/24 dev hub\nlink set hub up")
	f := newFleet(t, 3, env...)
	for i, m := range f.members {
		// The namespace lives as long as this process, which waits for input that never comes.
		keeper := exec.CommandContext(t.Context(), "cat")
		dieWithParent(keeper)
		keeper.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET
		_, err := keeper.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, keeper.Start())
		t.Cleanup(func() { _ = keeper.Wait() })

		m.host = fmt.Sprint("10.77.0.", i+1)
		n.enter[m] = []string{tool(t, "nsenter"), fmt.Sprintf("--net=/proc/%d/ns/net", keeper.Process.Pid)}
		m.command = slices.Concat(n.enter[m], m.command)
		n.ip(nil, fmt.Sprintf("link add to-%s type veth peer name eth0 netns %d\nlink set to-%[1]s master hub up", m.name, keeper.Process.Pid))
		n.ip(m, "link set lo up\naddr add "+m.host+"/24 dev eth0\nlink set eth0 up")
	}
	f.configure()
	f.form()
	return f, n
}

type direction bool

const (
	inbound direction = false
	both    direction = true
)

// drop silently discards the packets between victim and others, until heal is called. Clients still reach all.
func (n network) drop(victim *member, d direction, others ...*member) (heal func()) {
	var hosts []string
	for _, m := range others {
		hosts = append(hosts, m.host)
	}
	chain := func(hook, match string) string {
		return fmt.Sprintf("chain %s {\ntype filter hook %[1]s priority 0\nip %s { %s } drop\n}\n", hook, match, strings.Join(hosts, ", "))
	}
	rules := chain("input", "saddr")
	if d == both {
		rules += chain("output", "daddr")
	}
	n.run(victim, "table ip partition {\n"+rules+"}", tool(n.t, "nft"), "-f", "-")
	return func() { n.run(victim, "delete table ip partition", tool(n.t, "nft"), "-f", "-") }
}
