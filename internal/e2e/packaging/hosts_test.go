//go:build dist && linux

package packaging

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// host is a Debian that boots under systemd-nspawn, with a network namespace of its own and a user who may sudo.
type host struct {
	t                  *testing.T
	name, root, cgroup string
	// network is the path of its namespace, which outlives a boot.
	network string
	nas     string
	nspawn  *exec.Cmd
	// init is the ID of its systemd, as seen from here.
	init string
}

// sh runs a script that must succeed on this machine, with args as $1, $2 and so on.
func sh(t *testing.T, script string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "sh", append([]string{"-ec", script, "sh"}, args...)...).CombinedOutput()
	require.NoError(t, err, "%s\n%s", script, out)
	return string(out)
}

// debian returns a root file system, which is made once. Making it needs the machine's own network.
func debian(t *testing.T) string {
	t.Helper()
	require.Zero(t, os.Geteuid(), "booting a host needs root")
	root := harness.RepoPath(".tools", "debian")
	sh(t, `[ ! -x "$1/usr/sbin/keepalived" ] || exit 0
		rm -rf "$1" "$1.partial"
		debootstrap --variant=minbase --include=systemd,systemd-sysv,dbus,sudo,ca-certificates,curl,keepalived bookworm "$1.partial"
		mv "$1.partial" "$1"`, root)
	return root
}

// ownCgroup returns a new group below this process's, in the unified hierarchy, which the hosts then use alone.
func ownCgroup(t *testing.T) string {
	t.Helper()
	const top = "/sys/fs/cgroup"
	if _, err := os.Stat(top + "/unified"); err == nil {
		require.NoError(t, syscall.Mount(top+"/unified", top, "", syscall.MS_BIND, ""))
	}
	_, own, _ := strings.Cut(string(harness.ReadFile(t, "/proc/self/cgroup")), "0::")
	group, err := os.MkdirTemp(filepath.Join(top, strings.TrimSpace(own)), "tfstate-test")
	require.NoError(t, err)
	t.Cleanup(func() { removeCgroup(t, group) })
	return group
}

func removeCgroup(t *testing.T, group string) {
	harness.Eventually(t, func() error {
		return exec.CommandContext(context.Background(), "find", group, "-depth", "-type", "d", "-delete").Run()
	})
}

// hubAddress is the test's own address on the hosts' network.
const hubAddress = "10.0.0.254"

// network is a bridge with hosts on it. It leads nowhere else.
type network struct {
	t *testing.T
	// base is the file system of which each host gets a copy.
	base, cgroup string
	// nas is the folder that every host has at /mnt/nas.
	nas string
}

func newNetwork(t *testing.T, base string) network {
	t.Helper()
	require.NoError(t, syscall.Mount("tmpfs", "/run", "tmpfs", 0, "")) // for nspawn's own files
	const addBridge = "link add hub type bridge\naddr add " + hubAddress + "/24 dev hub\nlink set hub up"
	harness.RunWithInput(t, addBridge, harness.Tool(t, "ip"), "-batch", "-")
	nas := t.TempDir()
	require.NoError(t, os.Chmod(nas, 0o755))
	return network{t: t, base: base, cgroup: ownCgroup(t), nas: nas}
}

// bootHosts gives the hosts the addresses in docs/operate/install.md, and host names that are not in its member list.
func (n network) bootHosts(names ...string) (hosts []*host) {
	n.t.Helper()
	for i, name := range names {
		hosts = append(hosts, n.bootHost(name, fmt.Sprint("10.0.0.", i+1)))
	}
	return hosts
}

func (n network) bootHost(name, address string) *host {
	t := n.t
	t.Helper()
	machine := &host{
		t:       t,
		name:    name,
		root:    filepath.Join(t.TempDir(), "root"),
		cgroup:  filepath.Join(n.cgroup, name),
		network: "/run/netns/" + name,
		nas:     n.nas,
	}
	sh(t, `ip netns add $1
		ip link add to-$1 type veth peer name eth0 netns $1
		ip link set to-$1 master hub up
		ip netns exec $1 sh -c 'echo 1 > /proc/sys/net/ipv4/conf/eth0/arp_notify'
		printf 'link set lo up\naddr add %s/24 dev eth0\nlink set eth0 up\n' $2 | ip -n $1 -batch -
		cp -a "$3" "$4"
		cd "$4"
		echo vm-$1 > etc/hostname
		echo 127.0.0.1 localhost vm-$1 > etc/hosts
		: > etc/resolv.conf
		echo $(od -An -N16 -tx1 /dev/urandom | tr -d ' ') > etc/machine-id
		cp -L "$5" usr/local/bin/tofu
		chroot . useradd -m ops
		echo 'ops ALL=(ALL) NOPASSWD: ALL' > etc/sudoers.d/ops`, name, address, n.base, machine.root, harness.Tool(t, "tofu"))
	t.Cleanup(func() {
		if t.Failed() && machine.nspawn != nil {
			out, _ := machine.command(context.Background(), "sudo journalctl -n 60 -u tfstate -u tfstate-worker").CombinedOutput()
			t.Logf("the journal of %s:\n%s", name, out)
		}
		machine.powerOff()
	})
	machine.boot()
	t.Logf("to enter %s: nsenter --all --target %s", name, machine.init)
	return machine
}

func (h *host) boot() {
	h.t.Helper()
	require.NoError(h.t, os.Mkdir(h.cgroup, 0o755))
	group, err := os.Open(h.cgroup)
	require.NoError(h.t, err)
	defer group.Close()
	// Its own time namespace has it seem to have been up for an hour, whatever this machine's uptime.
	h.nspawn = exec.CommandContext(context.Background(), "unshare", "--time", "--monotonic", "3600", "--boottime", "3600",
		harness.Tool(h.t, "systemd-nspawn"), "--quiet", "--boot", "--register=no", "--keep-unit", "--console=passive",
		"--resolv-conf=off", "--link-journal=no", "--machine", "vm-"+h.name, "--network-namespace-path",
		h.network, "--directory", h.root, "--bind", h.nas+":/mnt/nas", "--capability=CAP_NET_ADMIN") // keepalived adds an address
	h.nspawn.Stderr = os.Stderr
	h.nspawn.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM, UseCgroupFD: true, CgroupFD: int(group.Fd())}
	require.NoError(h.t, h.nspawn.Start())
	harness.Eventually(h.t, func() error {
		first, err := os.ReadFile(filepath.Join(h.cgroup, "payload", "init.scope", "cgroup.procs"))
		if err != nil {
			return err
		}
		h.init, _, _ = strings.Cut(string(first), "\n")
		state := h.run("sudo systemctl is-system-running")
		return harness.Check(state.Stdout == "running\n" || state.Stdout == "degraded\n", "%s is %s", h.name, state.Output())
	})
}

// powerOff gives nothing on the host a chance to finish.
func (h *host) powerOff() {
	if h.nspawn != nil {
		harness.WriteFile(h.t, filepath.Join(h.cgroup, "payload", "cgroup.kill"), []byte("1"))
		h.awaitHalt()
	}
}

// destroy takes the host off the network, and deletes its disk.
func (h *host) destroy() {
	h.powerOff()
	sh(h.t, `ip link delete to-$1; ip netns delete $1; rm -r "$2"`, h.name, h.root)
}

// shutDown starts an orderly halt.
func (h *host) shutDown() { require.NoError(h.t, h.nspawn.Process.Signal(syscall.SIGTERM)) }

func (h *host) awaitHalt() {
	_ = h.nspawn.Wait()
	h.nspawn = nil
	removeCgroup(h.t, h.cgroup)
}

func (h *host) command(ctx context.Context, script string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "nsenter", "--all", "--target", h.init, "setpriv", "--reuid=ops", "--regid=ops",
		"--init-groups", "sh", "-ec", "cd; "+script)
	cmd.Env = []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=/home/ops", "TF_CLI_ARGS=-no-color", "TF_CLI_ARGS_apply=-auto-approve",
	}
	return cmd
}

// run runs a script as the user, in their home.
func (h *host) run(script string) harness.Result {
	h.t.Helper()
	return harness.Run(h.t, h.command(h.t.Context(), script))
}

func (h *host) ok(script string) string {
	h.t.Helper()
	return strings.TrimSpace(harness.RequireSuccess(h.t, h.run(script)))
}

// waitForOutput waits until a script prints these words.
func (h *host) waitForOutput(script, words string) {
	h.t.Helper()
	harness.Eventually(h.t, func() error {
		out := h.run(script).Output()
		return harness.Check(strings.Contains(out, words), "on %s, `%s` does not print %q:\n%s", h.name, script, words, out)
	})
}

func (h *host) property(unit, name string) string {
	h.t.Helper()
	return h.ok("systemctl show --value -p " + name + " " + unit)
}

func (h *host) waitForStatus(words string) {
	h.t.Helper()
	h.waitForOutput("systemctl show --value -p StatusText tfstate", words)
}

func (h *host) home(name string) string { return filepath.Join(h.root, "home", "ops", name) }

// put writes a file in the user's home.
func (h *host) put(name string, content []byte) {
	h.t.Helper()
	require.NoError(h.t, os.MkdirAll(filepath.Dir(h.home(name)), 0o755))
	harness.WriteFile(h.t, h.home(name), content)
	h.ok("sudo chown -R ops .")
}

// get returns a file from the user's home.
func (h *host) get(name string) []byte { return harness.ReadFile(h.t, h.home(name)) }

func hostJSON[T any](machine *host, script string) (out T, err error) {
	result := machine.run(script + " --json")
	if result.ExitCode != 0 {
		return out, errors.New(result.Output())
	}
	err = json.Unmarshal([]byte(result.Stdout), &out)
	return out, err
}
