//go:build faults && linux

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

// inOwnNamespaces reports whether this process has its network and its mounts to itself.
// If not, it runs the test in a copy that has, so that the machine's own are never touched.
func inOwnNamespaces(t *testing.T) bool {
	t.Helper()
	const marker = "E2E_OWN_NAMESPACES"
	if os.Getenv(marker) != "" {
		require.NoError(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
		network{t: t}.ip(nil, "link set lo up")
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], append(os.Args[1:], "-test.run=^"+t.Name()+"$")...)
	cmd.Env = append(os.Environ(), marker+"=1", binaryVariable+"="+binary, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	dieWithParent(cmd)
	if cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS; os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	require.NoError(t, cmd.Run(), "the test failed, or this user may not make network namespaces")
	return false
}

// network is one namespace per member, joined by a bridge in the test's own.
type network struct {
	t *testing.T
	// enter is the command that runs another on a member's host.
	enter map[*member][]string
}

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

// run feeds a script to a program on a member's host, or on the test's for nil.
func (n network) run(on *member, script string, args ...string) {
	n.t.Helper()
	args = slices.Concat(n.enter[on], args)
	cmd := exec.CommandContext(n.t.Context(), args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(script + "\n")
	succeeded(n.t, start(n.t, cmd)())
}

func (n network) ip(on *member, script string) { n.run(on, script, tool(n.t, "ip"), "-batch", "-") }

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
