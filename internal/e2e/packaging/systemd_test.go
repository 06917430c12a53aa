//go:build dist && linux

package packaging

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// Three hosts that follow the manual get a cluster that survives hangs, power cuts, reboots and an upgrade during applies.
func TestSystemdCluster(t *testing.T) {
	base := debian(t)
	if !harness.InOwnNamespaces(t) {
		return
	}
	team := site{t: t, hosts: newNetwork(t, base).bootHosts("a", "b", "c")}
	team.step("follow the manual", team.install)
	team.step("check the units", team.checkUnits)
	team.step("name a proxy", team.nameAProxy)
	team.step("share an address with keepalived", team.shareAnAddress)
	team.step("run a chain that looks for the key", team.runChainThatLooksForTheKey)
	team.step("stop a worker during an apply", func() { team.interruptRun("stopped", "sudo systemctl stop tfstate-worker") })
	team.step("rotate the key by reloading", team.rotateKey)
	team.step("hang a member", team.hang)
	team.step("power a host off", team.powerOneOff)
	team.step("reboot all", team.rebootAll)
	team.step("upgrade during applies", func() { team.upgrade("dist", team.hosts[0]) })
	team.step("remove a member, and its package", team.remove)
}

// On one host, wrong settings stop the service for good, a stop or a shutdown saves the running apply, and a backup restores.
func TestSystemdOneMachine(t *testing.T) {
	base := debian(t)
	if !harness.InOwnNamespaces(t) {
		return
	}
	team := site{t: t, hosts: newNetwork(t, base).bootHosts("a")}
	machine := team.hosts[0]
	machine.installPackage("dist")
	refusesToStart := func(words string) {
		t.Helper()
		require.NotZero(t, machine.run("sudo systemctl restart tfstate").ExitCode)
		require.Equal(t, "failed", machine.property("tfstate", "SubState"), "it would be auto-restart in a loop")
		require.Equal(t, "78", machine.property("tfstate", "ExecMainStatus"))
		machine.waitForOutput("sudo journalctl -u tfstate -p err", words)
	}
	refusesToStart("key file /etc/tfstate/cluster.key is missing")
	machine.ok("tfstate keygen > cluster.key; sudo cp cluster.key /etc/tfstate; echo 'lissen: :14443' | sudo tee /etc/tfstate/tfstate.yaml")
	refusesToStart("lissen")
	machine.ok(`sudo install -m 600 /dev/null /etc/tfstate/s3-credentials
		echo 'backup: {offsite: [{url: "s3://backups/tfstate?endpoint=https://127.0.0.1:9", credentials_file: /etc/tfstate/s3-credentials}]}' |
			sudo tee /etc/tfstate/tfstate.yaml`)
	refusesToStart("/etc/tfstate/s3-credentials: permission denied")
	machine.ok(`echo 'listen: ":14443"' | sudo tee /etc/tfstate/tfstate.yaml; sudo systemctl enable --now tfstate; sudo tfstate cluster init`)
	team.waitHealthy("")
	harness.RequireFailure(t, machine.run("tfstate state list"), "use sudo")
	harness.RequireFailure(t, machine.run("sudo tfstate serve"), "belongs to the service")

	team.step("stop the member during an apply", func() { team.interruptRun("stopped", "sudo systemctl stop tfstate") })
	team.step("shut down during an apply", func() {
		team.startHeldRun("halted")
		machine.shutDown()
		machine.awaitHalt()
		machine.boot()
		team.requireSaved("halted")
	})
	team.step("lose the data, and restore it", func() {
		before := machine.ok("sudo tfstate state list")
		machine.ok(`sudo tfstate backup save saved; sudo systemctl stop tfstate; sudo find /var/lib/tfstate -mindepth 1 -delete
			sudo tfstate backup restore saved; sudo systemctl start tfstate`)
		require.Equal(t, before, machine.ok("sudo tfstate state list"))
	})
	machine.ok("tfstate keygen | sudo tee /etc/tfstate/cluster.key")
	refusesToStart("key")
}

func (s site) install() {
	s.formCluster(".tools/older")
	machine := s.hosts[0]
	s.storeState()
	machine.put("remote", s.remoteVariables())
	machine.initApp()
}

func (s site) checkUnits() {
	machine := s.hosts[0]
	// The image has no man, which is all that verify would miss.
	require.Empty(s.t, machine.ok("systemd-analyze verify --man=no tfstate.service tfstate-worker.service 2>&1"))
	machine.ok("test -s /usr/share/man/man1/tfstate.1.gz -a -s /usr/share/man/man1/tfstate-chain-worker.1.gz -a -s /usr/share/doc/tfstate/config/tfstate.yaml")
	for unit, limit := range map[string]float64{"tfstate": 2, "tfstate-worker": 5} {
		text := regexp.MustCompile(`Overall exposure level for \S+ ([\d.]+)`).FindStringSubmatch(machine.ok("systemd-analyze security " + unit))
		require.NotNil(s.t, text)
		exposure, err := strconv.ParseFloat(text[1], 64)
		require.NoError(s.t, err)
		require.LessOrEqual(s.t, exposure, limit)
		s.t.Log(unit, "has an exposure of", exposure)
	}
	require.Contains(s.t, machine.ok("sudo journalctl -u tfstate -o cat -p info..info"), "\nready\n")
	require.NotContains(s.t, machine.ok("sudo journalctl -u tfstate -u tfstate-worker"), "tfs_")
}

// nameAProxy names one that is down, and leaves it so. Members and workers must go on reaching each other directly.
func (s site) nameAProxy() {
	const proxy = "HTTPS_PROXY=http://127.0.0.1:3128"
	for _, machine := range s.hosts {
		machine.ok("sudo sed -i 's|^#HTTPS_PROXY=.*|" + proxy + "|' /etc/tfstate/network.env; sudo systemctl restart tfstate")
		for _, unit := range []string{"tfstate", "tfstate-worker"} {
			machine.waitForOutput("sudo cat /proc/$(systemctl show --value -p MainPID "+unit+")/environ", proxy)
		}
		s.waitHealthy("")
	}
	s.submit("proxied", provisioned("echo the module has HTTPS_PROXY=$HTTPS_PROXY"), "--wait")
	require.Contains(s.t, s.hosts[0].ok("sudo tfstate chain logs proxied"), "the module has "+proxy)
}

// shareAnAddress installs the shipped keepalived.conf as it is, with the settings in its comment.
// Its address must leave a member that stops.
func (s site) shareAnAddress() {
	for _, machine := range s.hosts {
		machine.ok(`sed -n 's/^#   //p' /usr/share/tfstate/keepalived.conf | sudo tee -a /etc/tfstate/tfstate.yaml
			sudo systemctl restart tfstate
			sudo cp /usr/share/tfstate/keepalived.conf /etc/keepalived; sudo systemctl restart keepalived`)
		s.waitHealthy("")
	}
	waitForHolder := func(stopped *host) (holder *host) {
		harness.Eventually(s.t, func() error {
			holders := slices.DeleteFunc(slices.Clone(s.hosts), func(machine *host) bool {
				return !strings.Contains(machine.ok("ip address show eth0"), "10.0.0.9/")
			})
			if len(holders) != 1 {
				return fmt.Errorf("%d hosts have the address:\n%s", len(holders), s.hosts[0].ok("sudo journalctl -n 30 -u keepalived"))
			}
			holder = holders[0]
			return harness.Check(holder != stopped, "the stopped member's host has kept the address")
		})
		return holder
	}
	first := waitForHolder(nil)
	first.ok("sudo systemctl stop tfstate")
	waitForHolder(first)
	s.hosts[0].waitForOutput("curl -sS --cacert ca.pem -o /dev/null -w '%{http_code}' https://10.0.0.9:14443/readyz", "200")
	first.ok("sudo systemctl start tfstate")
	for _, machine := range s.hosts {
		machine.ok("sudo systemctl disable --now keepalived")
	}
	s.waitHealthy("")
}

func (s site) runChainThatLooksForTheKey() {
	secrets := []string{
		"/etc/tfstate/cluster.key", "/run/credentials/tfstate.service/cluster.key", "/var/lib/tfstate/admin.token",
		"/var/lib/tfstate/etcd/member/snap/db",
	}
	for _, machine := range s.hosts {
		machine.ok("sudo chmod 644 /etc/tfstate/cluster.key") // as after a careless copy
		for _, path := range secrets {
			machine.ok("sudo nsenter -m -t " + machine.property("tfstate", "MainPID") + " test -s " + path)
		}
	}
	s.submit("pry", provisioned(`echo "I am $(id -un)"
for f in /etc/passwd `+strings.Join(secrets, " ")+`; do cat $f >/dev/null 2>&1 && echo "read $f." || echo "denied $f."; done
echo "members in sight: $(cat /proc/*/cmdline | tr '\0' ' ' | grep -c 'tfstate [s]erve')"`), "--wait")
	log := s.hosts[0].ok("sudo tfstate chain logs pry")
	for _, words := range []string{"I am tfstate-worker", "read /etc/passwd.", "members in sight: 0"} {
		require.Contains(s.t, log, words)
	}
	for _, path := range secrets {
		require.Contains(s.t, log, "denied "+path+".")
	}
	for _, machine := range s.hosts {
		machine.ok("sudo chmod 600 /etc/tfstate/cluster.key")
	}
}

func (s site) interruptRun(name, stop string) {
	machine := s.startHeldRun(name)
	machine.ok(stop + "; sudo systemctl start tfstate")
	s.requireSaved(name)
}

// requireSaved requires that an interrupted run has saved its state, and released its locks.
func (s site) requireSaved(name string) {
	s.waitHealthy("")
	machine := s.hosts[0]
	require.Contains(s.t, machine.ok("sudo tfstate state pull chains/"+name+"/default/m"), `"first"`)
	require.Equal(s.t, "[]", machine.ok("sudo tfstate state locks --json"))
	log := machine.ok("sudo tfstate chain logs " + name + " 2>&1 || true")
	require.Equal(s.t, 1, strings.Count(log, "Interrupt received"), log)
	require.NotContains(s.t, log, "Two interrupts")
	require.Contains(s.t, machine.run("sudo tfstate chain status "+name).Output(), "the worker was stopped")
}

func (s site) rotateKey() {
	const path = "etc/tfstate/cluster.key"
	machine := s.hosts[0]
	pid := machine.property("tfstate", "MainPID")
	first := machine.ok("sudo tfstate key list")
	for _, step := range []string{"add", "activate", "retire --yes"} {
		machine.ok("sudo tfstate key " + step)
		for _, h := range s.hosts {
			harness.WriteFile(s.t, filepath.Join(h.root, path), harness.ReadFile(s.t, filepath.Join(machine.root, path)))
			h.ok("sudo systemctl reload tfstate")
		}
	}
	require.NotEqual(s.t, first, machine.ok("sudo tfstate key list"))

	machine.ok("sudo cp /" + path + " good.key; tfstate keygen | sudo tee /" + path)
	require.NotZero(s.t, machine.run("sudo systemctl reload tfstate").ExitCode)
	machine.ok("sudo cp good.key /" + path +
		"; printf 'log: {level: debug}\ngzip: never\n' | sudo tee -a /etc/tfstate/tfstate.yaml; sudo systemctl reload tfstate")
	machine.waitForOutput("sudo journalctl -u tfstate -p warning", "only at a restart settings=gzip ")
	machine.waitForOutput("sudo tfstate state list; sudo journalctl -u tfstate -p debug..debug", "route=/api/v1/states")
	machine.ok("sudo sed -i /^log:/d /etc/tfstate/tfstate.yaml; sudo systemctl kill --kill-whom=main -s HUP tfstate")
	s.waitHealthy("")
	require.Equal(s.t, pid, machine.property("tfstate", "MainPID"))
}

func (s site) hang() {
	machine := s.hosts[1]
	machine.ok(`sudo mkdir /run/systemd/system/tfstate.service.d
		printf '[Service]\nWatchdogSec=6s\nTimeoutAbortSec=1s\n' | sudo tee /run/systemd/system/tfstate.service.d/quick.conf
		sudo systemctl daemon-reload; sudo systemctl restart tfstate; sleep 13`)
	require.Equal(s.t, "0", machine.property("tfstate", "NRestarts"), "a sound member feeds the watchdog")
	machine.ok("sudo systemctl kill --kill-whom=main -s STOP tfstate")
	machine.waitForOutput("systemctl show -p NRestarts tfstate", "NRestarts=1")
	require.Contains(s.t, machine.ok("sudo journalctl -u tfstate"), "Watchdog timeout")
	s.waitHealthy("")
}

func (s site) powerOneOff() {
	machine := s.hosts[0]
	c := s.hosts[2]
	c.powerOff()
	machine.ok(applyScript("1"))
	machine.waitForOutput("sudo tfstate cluster status", "cannot survive")
	c.boot()
	s.waitHealthy("")
	require.Equal(s.t, machine.ok("sudo tfstate state pull app"), c.ok("sudo tfstate state pull app"))
}

func (s site) rebootAll() {
	machine := s.hosts[0]
	before := machine.ok("sudo tfstate state pull app")
	for _, h := range s.hosts {
		h.shutDown()
	}
	for _, h := range s.hosts {
		h.awaitHalt()
	}
	machine.boot() // which returns only once the service has started
	require.Equal(s.t, "active", machine.property("tfstate", "ActiveState"))
	machine.waitForStatus("majority")
	s.hosts[1].boot()
	s.hosts[2].boot()
	s.waitHealthy("0.0.1")
	require.Equal(s.t, before, machine.ok("sudo tfstate state pull app"))
}

func (s site) remove() {
	machine := s.hosts[2]
	s.hosts[0].ok("sudo tfstate cluster remove c --yes")
	machine.waitForStatus("was removed")
	machine.ok("sudo systemctl restart tfstate")
	machine.waitForStatus("was removed")
	require.Equal(s.t, "running 0", machine.property("tfstate", "SubState")+" "+machine.property("tfstate", "NRestarts"))

	machine.terminal().follow(installPage, "apt purge")
	require.Equal(s.t, "inactive inactive",
		machine.property("tfstate", "ActiveState")+" "+machine.property("tfstate-worker", "ActiveState"))
	machine.ok("sudo test -s /etc/tfstate/cluster.key -a -s /var/lib/tfstate/etcd/member/snap/db -a ! -e /usr/bin/tfstate")
}
