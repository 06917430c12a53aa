package harness

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// InOwnNamespaces reports whether this process has its network and its mounts to itself.
// If not, it runs the test in a copy of the process that has, and the caller must return at once.
// So the machine's own network and mounts are never touched.
func InOwnNamespaces(t *testing.T) bool {
	t.Helper()
	return InOwnNamespacesWith(t, Binary(t))
}

const namespacesVariable = "E2E_OWN_NAMESPACES"

// HasOwnNamespaces reports whether this process is such a copy.
func HasOwnNamespaces() bool { return os.Getenv(namespacesVariable) != "" }

// InOwnNamespacesWith is like InOwnNamespaces, and has the copy test this binary.
func InOwnNamespacesWith(t *testing.T, binary string) bool {
	t.Helper()
	if HasOwnNamespaces() {
		require.NoError(t, syscall.Mount("", "/", "", syscall.MS_REC|syscall.MS_PRIVATE, ""))
		raiseLoopback(t)
		return true
	}

	onlyThisTest := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	args := slices.Concat(os.Args[1:], []string{"-test.run=" + onlyThisTest})
	// The copy would overwrite the log from which `go test` learns when to use its cache.
	args = slices.DeleteFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-test.testlogfile") })
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	// The copy is handed the binary, because without a network it might be unable to build one.
	cmd.Env = append(os.Environ(), namespacesVariable+"=1", binaryVariable+"="+binary, "PATH="+os.Getenv("PATH")+":/usr/sbin:/sbin")
	cmd.Stdout = os.Stdout
	cmd.Stderr = os.Stderr
	DieWithParent(cmd)
	cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWNET | syscall.CLONE_NEWNS
	if os.Geteuid() != 0 {
		cmd.SysProcAttr.Cloneflags |= syscall.CLONE_NEWUSER
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}}
	}
	require.NoError(t, cmd.Run(), "the test failed, or this user may not make network namespaces")
	return false
}

// raiseLoopback is `ip link set lo up`, for machines that lack that program.
func raiseLoopback(t *testing.T) {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	defer func() { _ = unix.Close(socket) }()
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK)
	require.NoError(t, unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request))
}
