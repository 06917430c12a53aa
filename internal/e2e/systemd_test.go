//go:build dist && linux

package e2e

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// built returns the one file that matches a pattern in a folder of the repository.
func built(t *testing.T, dir, pattern string) string {
	t.Helper()
	found, _ := filepath.Glob(filepath.Join(repository, dir, pattern))
	require.Len(t, found, 1, "%s in %s; the make target builds it", pattern, dir)
	path, _ := filepath.Abs(found[0])
	return path
}

func (h *host) getPackage(dir string) {
	deb := built(h.t, dir, "*_"+runtime.GOARCH+".deb")
	h.ok("rm -f tfstate_*.deb")
	h.put(filepath.Base(deb), readFile(h.t, deb))
}

// site is the hosts of one team.
type site struct {
	t     *testing.T
	hosts []*host
}

func (s site) step(name string, do func()) {
	s.t.Log(name)
	do()
}

// healthy waits until every member serves, at this version, and every worker asks for runs.
func (s site) healthy(version string) {
	s.t.Helper()
	eventually(s.t, func() error {
		status, err := hostJSON[api.ClusterStatus](s.hosts[0], "sudo tfstate cluster status")
		sound := !slices.ContainsFunc(status.Members, func(m api.Member) bool { return !m.Healthy || !strings.HasPrefix(m.Version, version) })
		return cmp.Or(err, expect(sound && len(status.Members) == len(s.hosts), "%+v", status))
	})
	for _, h := range s.hosts {
		h.hasStatus("serving as member")
		h.shows("systemctl show --value -p StatusText tfstate-worker", "taking the runs")
	}
}

func TestSystemdCluster(t *testing.T) {
	base := debian(t)
	if !inOwnNamespaces(t) {
		return
	}
	s := site{t, bootHosts(t, base, "a", "b", "c")}
	s.step("follow the manual", s.install)
	s.step("check the units", s.checkUnits)
	s.step("run a chain that looks for the key", s.runPryingChain)
	s.step("stop a worker during an apply", func() { s.interruptRun("stopped", "sudo systemctl stop tfstate-worker") })
	s.step("rotate the key by reloading", s.rotateKey)
	s.step("hang a member", s.hang)
	s.step("power a host off", s.powerOneOff)
	s.step("reboot all", s.rebootAll)
	s.step("upgrade during applies", s.upgrade)
	s.step("remove a member, and its package", s.remove)
}

func TestSystemdOneMachine(t *testing.T) {
	base := debian(t)
	if !inOwnNamespaces(t) {
		return
	}
	s := site{t, bootHosts(t, base, "a")}
	h := s.hosts[0]
	h.getPackage("dist")
	h.follow("1. Install the package", "")
	refusesToStart := func(words string) {
		t.Helper()
		require.NotZero(t, h.run("sudo systemctl restart tfstate").code)
		require.Equal(t, "failed", h.property("tfstate", "SubState"), "it would be auto-restart in a loop")
		require.Equal(t, "78", h.property("tfstate", "ExecMainStatus"))
		h.shows("sudo journalctl -u tfstate -p err", words)
	}
	refusesToStart("key file /etc/tfstate/cluster.key is missing")
	h.ok("tfstate keygen > cluster.key; sudo cp cluster.key /etc/tfstate; echo 'lissen: :14443' | sudo tee /etc/tfstate/tfstate.yaml")
	refusesToStart("lissen")
	h.ok(`echo 'listen: ":14443"' | sudo tee /etc/tfstate/tfstate.yaml; sudo systemctl enable --now tfstate; sudo tfstate cluster init`)
	s.healthy("")
	failedWith(t, h.run("tfstate state list"), "use sudo")
	failedWith(t, h.run("sudo tfstate serve"), "belongs to the service")

	s.step("stop the member during an apply", func() { s.interruptRun("stopped", "sudo systemctl stop tfstate") })
	s.step("shut down during an apply", func() {
		s.startHeldRun("halted")
		h.shutDown()
		h.awaitHalt()
		h.boot()
		s.requireSaved("halted")
	})
	s.step("lose the data, and restore it", func() {
		before := h.ok("sudo tfstate state list")
		h.ok(`sudo tfstate backup save saved; sudo systemctl stop tfstate; sudo find /var/lib/tfstate -mindepth 1 -delete
			sudo tfstate backup restore saved; sudo systemctl start tfstate`)
		require.Equal(t, before, h.ok("sudo tfstate state list"))
	})
	h.ok("tfstate keygen | sudo tee /etc/tfstate/cluster.key")
	refusesToStart("key")
}

func (s site) install() {
	a := s.hosts[0]
	for _, h := range s.hosts {
		h.getPackage(".tools/older")
		h.follow("1. Install the package", "")
		require.Equal(s.t, "inactive", h.property("tfstate", "ActiveState"))
	}
	a.follow("2. Write two files", "")
	for _, h := range slices.Backward(s.hosts) {
		h.put("cluster.key", readFile(s.t, a.home("cluster.key")))
		h.put("tfstate.yaml", readFile(s.t, a.home("tfstate.yaml")))
		h.follow("3. Start the members", "")
		h.hasStatus("is empty and waiting")
	}
	a.hasStatus("cluster init")
	require.Contains(s.t, s.hosts[1].follow("4. Form the cluster", ""), "can survive the failure of 1 more member")
	s.healthy("0.0.1")
	a.put("network/main.tf", []byte(`variable "n" { default = 0 }`+"\n"+`resource "terraform_data" "n" { input = var.n }`))
	require.Contains(s.t, a.follow("5. Store a state", "cd network"), "Apply complete! Resources: 1 added")
	a.put("remote", fmt.Appendf(nil, "export TFSTATE_SERVER=https://10.0.0.1:14443,https://10.0.0.2:14443,https://10.0.0.3:14443 TFSTATE_CA_FILE=~/ca.pem TFSTATE_TOKEN=%s",
		a.ok("sudo cat /var/lib/tfstate/ca.pem > ca.pem; sudo tfstate token create all --grant 'write:*'")))
	a.ok(`mkdir app; cp network/main.tf app; cd app; printf 'terraform {\n backend "http" {}\n}\n' > backend.tf; . ../remote; tfstate exec app -- tofu init`)
}

// applyScript changes the state "app" from the first host, through whichever member answers.
func applyScript(n string) string {
	return "cd ~/app; . ../remote; tfstate exec app -- tofu apply -var n=" + n
}

func (s site) checkUnits() {
	h := s.hosts[0]
	// The image has no man, which is all that verify would miss.
	require.Empty(s.t, h.ok("systemd-analyze verify --man=no tfstate.service tfstate-worker.service 2>&1"))
	h.ok("test -s /usr/share/man/man1/tfstate.1.gz -a -s /usr/share/man/man1/tfstate-chain-worker.1.gz -a -s /usr/share/doc/tfstate/config/tfstate.yaml")
	for unit, limit := range map[string]float64{"tfstate": 2, "tfstate-worker": 5} {
		text := regexp.MustCompile(`Overall exposure level for \S+ ([\d.]+)`).FindStringSubmatch(h.ok("systemd-analyze security " + unit))
		require.NotNil(s.t, text)
		exposure, err := strconv.ParseFloat(text[1], 64)
		require.NoError(s.t, err)
		require.LessOrEqual(s.t, exposure, limit)
		s.t.Log(unit, "has an exposure of", exposure)
	}
	require.Contains(s.t, h.ok("sudo journalctl -u tfstate -o cat -p info..info"), "\nready\n")
	require.NotContains(s.t, h.ok("sudo journalctl -u tfstate -u tfstate-worker"), "tfs_")
}

func (s site) submit(name, main, flags string) {
	h := s.hosts[0]
	h.put(name+"/m/main.tf", []byte(main))
	h.put(name+"/chain.yaml", []byte("apiVersion: tfstate/v1\nname: "+name+"\nengine: tofu\nmodules: [{name: m, path: m}]\n"))
	h.ok("sudo tfstate chain submit " + name + " " + flags)
}

func provisioned(script string) string {
	return "resource \"terraform_data\" \"first\" {}\nresource \"terraform_data\" \"second\" {\ndepends_on = [terraform_data.first]\n" +
		"provisioner \"local-exec\" {\ncommand = <<EOF\n" + script + "\nEOF\n}\n}\n"
}

func (s site) runPryingChain() {
	secrets := []string{"/etc/tfstate/cluster.key", "/run/credentials/tfstate.service/cluster.key", "/var/lib/tfstate/admin.token", "/var/lib/tfstate/etcd/member/snap/db"}
	for _, h := range s.hosts {
		h.ok("sudo chmod 644 /etc/tfstate/cluster.key") // as after a careless copy
		for _, path := range secrets {
			h.ok("sudo nsenter -m -t " + h.property("tfstate", "MainPID") + " test -s " + path)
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
	for _, h := range s.hosts {
		h.ok("sudo chmod 600 /etc/tfstate/cluster.key")
	}
}

func (h *host) workerFile(name string) string {
	return filepath.Join(h.root, "var/lib/tfstate-worker", name)
}

// startHeldRun returns the host on which an apply has made one resource, and waits for the file NAME.proceed.
func (s site) startHeldRun(name string) *host {
	s.submit(name, provisioned("touch ~/"+name+"; for i in $(seq 3000); do [ -e ~/"+name+".proceed ] && break; sleep 0.1; done"), "")
	var at int
	eventually(s.t, func() error {
		at = slices.IndexFunc(s.hosts, func(h *host) bool { _, err := os.Stat(h.workerFile(name)); return err == nil })
		return expect(at >= 0, "no worker has begun %s", name)
	})
	return s.hosts[at]
}

func (s site) interruptRun(name, stop string) {
	h := s.startHeldRun(name)
	h.ok(stop + "; sudo systemctl start tfstate")
	s.requireSaved(name)
}

func (s site) requireSaved(name string) {
	s.healthy("")
	h := s.hosts[0]
	require.Contains(s.t, h.ok("sudo tfstate state pull chains/"+name+"/default/m"), `"first"`)
	require.Equal(s.t, "[]", h.ok("sudo tfstate state locks --json"))
	log := h.ok("sudo tfstate chain logs " + name + " 2>&1 || true")
	require.Equal(s.t, 1, strings.Count(log, "Interrupt received"), log)
	require.NotContains(s.t, log, "Two interrupts")
	require.Contains(s.t, h.run("sudo tfstate chain status "+name).output(), "the worker was stopped")
}

func (s site) rotateKey() {
	const path = "etc/tfstate/cluster.key"
	a := s.hosts[0]
	pid, first := a.property("tfstate", "MainPID"), a.ok("sudo tfstate key list")
	for _, step := range []string{"add", "activate", "retire --yes"} {
		a.ok("sudo tfstate key " + step)
		for _, h := range s.hosts {
			writeFile(s.t, filepath.Join(h.root, path), readFile(s.t, filepath.Join(a.root, path)))
			h.ok("sudo systemctl reload tfstate")
		}
	}
	require.NotEqual(s.t, first, a.ok("sudo tfstate key list"))

	a.ok("sudo cp /" + path + " good.key; tfstate keygen | sudo tee /" + path)
	require.NotZero(s.t, a.run("sudo systemctl reload tfstate").code)
	a.ok("sudo cp good.key /" + path + "; printf 'log: {level: debug}\ngzip: never\n' | sudo tee -a /etc/tfstate/tfstate.yaml; sudo systemctl reload tfstate")
	a.shows("sudo journalctl -u tfstate -p warning", "only at a restart settings=gzip ")
	a.shows("sudo tfstate state list; sudo journalctl -u tfstate -p debug..debug", "route=/api/v1/states")
	a.ok("sudo sed -i /^log:/d /etc/tfstate/tfstate.yaml; sudo systemctl kill --kill-whom=main -s HUP tfstate")
	s.healthy("")
	require.Equal(s.t, pid, a.property("tfstate", "MainPID"))
}

func (s site) hang() {
	h := s.hosts[1]
	h.ok(`sudo mkdir /run/systemd/system/tfstate.service.d
		printf '[Service]\nWatchdogSec=6s\nTimeoutAbortSec=1s\n' | sudo tee /run/systemd/system/tfstate.service.d/quick.conf
		sudo systemctl daemon-reload; sudo systemctl restart tfstate; sleep 13`)
	require.Equal(s.t, "0", h.property("tfstate", "NRestarts"), "a sound member feeds the watchdog")
	h.ok("sudo systemctl kill --kill-whom=main -s STOP tfstate")
	h.shows("systemctl show -p NRestarts tfstate", "NRestarts=1")
	require.Contains(s.t, h.ok("sudo journalctl -u tfstate"), "Watchdog timeout")
	s.healthy("")
}

func (s site) powerOneOff() {
	a, c := s.hosts[0], s.hosts[2]
	c.powerOff()
	a.ok(applyScript("1"))
	a.shows("sudo tfstate cluster status", "cannot survive")
	c.boot()
	s.healthy("")
	require.Equal(s.t, a.ok("sudo tfstate state pull app"), c.ok("sudo tfstate state pull app"))
}

func (s site) rebootAll() {
	a := s.hosts[0]
	before := a.ok("sudo tfstate state pull app")
	for _, h := range s.hosts {
		h.shutDown()
	}
	for _, h := range s.hosts {
		h.awaitHalt()
	}
	a.boot() // which returns only once the service has started
	require.Equal(s.t, "active", a.property("tfstate", "ActiveState"))
	a.hasStatus("majority")
	s.hosts[1].boot()
	s.hosts[2].boot()
	s.healthy("0.0.1")
	require.Equal(s.t, before, a.ok("sudo tfstate state pull app"))
}

func (s site) upgrade() {
	a := s.hosts[0]
	before, busy := a.ok("sudo tfstate state history app --json"), s.startHeldRun("long")
	applies := a.command(s.t.Context(), "for n in $(seq 100 1100); do [ ! -e ~/enough ] || break; "+applyScript("$n")+"; done")
	require.NoError(s.t, applies.Err)
	waitApplies := start(s.t, applies)
	for _, h := range s.hosts {
		const files = "sudo sh -c 'cat /etc/tfstate/*'"
		settings := h.ok(files)
		h.getPackage("dist")
		h.follow("Upgrade", "")
		h.hasStatus("serving as member")
		require.Equal(s.t, settings, h.ok(files))
	}
	a.ok("touch enough")
	applied := strings.Count(succeeded(s.t, waitApplies()), "Apply complete!")
	s.t.Log(applied, "applies ran during the upgrade, and none failed")
	require.Greater(s.t, applied, len(s.hosts))
	require.Equal(s.t, strings.Count(before, `"serial"`)+applied, strings.Count(a.ok("sudo tfstate state history app --limit 2000 --json"), `"serial"`))

	writeFile(s.t, busy.workerFile("long.proceed"), nil)
	a.shows("sudo tfstate chain status long", api.PhaseSucceeded)
	s.healthy("0.0.2")
	for _, h := range s.hosts {
		require.Equal(s.t, "/usr/bin/tfstate", h.ok("sudo readlink /proc/"+h.property("tfstate-worker", "MainPID")+"/exe"), "the worker has the new binary too")
	}
}

func (s site) remove() {
	c := s.hosts[2]
	s.hosts[0].ok("sudo tfstate cluster remove c --yes")
	c.hasStatus("was removed")
	c.ok("sudo systemctl restart tfstate")
	c.hasStatus("was removed")
	require.Equal(s.t, "running 0", c.property("tfstate", "SubState")+" "+c.property("tfstate", "NRestarts"))

	c.follow("Remove", "")
	require.Equal(s.t, "inactive inactive", c.property("tfstate", "ActiveState")+" "+c.property("tfstate-worker", "ActiveState"))
	c.ok("sudo test -s /etc/tfstate/cluster.key -a -s /var/lib/tfstate/etcd/member/snap/db -a ! -e /usr/bin/tfstate")
}
