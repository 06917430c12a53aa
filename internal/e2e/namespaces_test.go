//go:build (faults || dist) && linux

package e2e

import (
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

// run feeds a script to a program on a member's host, or on the test's for nil.
func (n network) run(on *member, script string, args ...string) {
	n.t.Helper()
	args = slices.Concat(n.enter[on], args)
	cmd := exec.CommandContext(n.t.Context(), args[0], args[1:]...)
	cmd.Stdin = strings.NewReader(script + "\n")
	succeeded(n.t, start(n.t, cmd)())
}

func (n network) ip(on *member, script string) { n.run(on, script, tool(n.t, "ip"), "-batch", "-") }
