//go:build dist && linux

package packaging

import (
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

const installPage = "operate/install.md"

// builtFile returns the one file that matches a pattern in a folder of the repository.
func builtFile(t *testing.T, dir, pattern string) string {
	t.Helper()
	found := harness.Glob(t, harness.RepoPath(dir, pattern))
	require.Len(t, found, 1, "%s in %s; the make target builds it", pattern, dir)
	return found[0]
}

func (h *host) getPackage(dir string) {
	deb := builtFile(h.t, dir, "*_"+runtime.GOARCH+".deb")
	h.ok("rm -f tfstate_*.deb")
	h.put(filepath.Base(deb), harness.ReadFile(h.t, deb))
}

func (h *host) installPackage(dir string) {
	h.getPackage(dir)
	h.terminal().follow(installPage, "apt install")
	require.Equal(h.t, "inactive", h.property("tfstate", "ActiveState"))
}

// site is the hosts of one team.
type site struct {
	t     *testing.T
	hosts []*host
}

func (s site) step(name string, do func()) {
	s.t.Log(name)
	began := time.Now()
	do()
	s.t.Log("that took", time.Since(began).Round(time.Second))
}

// waitHealthy waits until every member serves, at this version, and every worker asks for runs.
func (s site) waitHealthy(version string) {
	s.t.Helper()
	s.waitMembersHealthy(version)
	for _, machine := range s.hosts {
		machine.waitForOutput("systemctl show --value -p StatusText tfstate-worker", "taking the runs")
	}
}

func (s site) waitMembersHealthy(version string) {
	s.t.Helper()
	harness.Eventually(s.t, func() error {
		status, err := hostJSON[api.ClusterStatus](s.hosts[0], "sudo tfstate cluster status")
		if err != nil {
			return err
		}
		for _, member := range status.Members {
			if !member.Healthy || !strings.HasPrefix(member.Version, version) {
				return fmt.Errorf("%+v", status)
			}
		}
		return harness.Check(len(status.Members) == len(s.hosts), "%+v", status)
	})
	for _, machine := range s.hosts {
		machine.waitForStatus("serving as member")
	}
}

// formCluster installs the package in dir, whose version is 0.0.1.
func (s site) formCluster(dir string) {
	machine := s.hosts[0]
	for _, h := range s.hosts {
		h.installPackage(dir)
	}
	machine.terminal().follow(installPage, "tfstate keygen")
	for _, h := range slices.Backward(s.hosts) {
		h.put("cluster.key", machine.get("cluster.key"))
		h.put("tfstate.yaml", machine.get("tfstate.yaml"))
		h.terminal().follow(installPage, "enable --now")
		h.waitForStatus("is empty and waiting")
	}
	machine.waitForStatus("cluster init")
	require.Contains(s.t, s.hosts[1].terminal().follow(installPage, "cluster init"), "can survive the failure of 1 more member")
	s.waitHealthy("0.0.1")
}

const changingResource = `variable "n" { default = 0 }
resource "terraform_data" "n" { input = var.n }
`

// storeState applies the folder "network" on the first host, and keeps its token there in the file "token".
func (s site) storeState() {
	machine := s.hosts[0]
	machine.put("network/main.tf", []byte(changingResource))
	user := machine.terminal().after(`cd network; trap 'echo "$TF_HTTP_PASSWORD" > token' EXIT`)
	require.Contains(s.t, user.follow(installPage, "tfstate backend"), "Apply complete! Resources: 1 added")
}

// remoteVariables returns a script that leads commands to all three members, from a host that has ca.pem in its home.
func (s site) remoteVariables() []byte {
	token := s.hosts[0].ok("sudo cat /var/lib/tfstate/ca.pem > ca.pem; sudo tfstate token create all --grant 'write:*'")
	return fmt.Appendf(nil,
		"export TFSTATE_SERVER=https://10.0.0.1:14443,https://10.0.0.2:14443,https://10.0.0.3:14443 TFSTATE_CA_FILE=~/ca.pem TFSTATE_TOKEN=%s", token)
}

// initApp makes the folder that applyScript needs. The host must have the remoteVariables in the file "remote".
func (h *host) initApp() {
	h.put("app/main.tf", []byte(changingResource))
	h.put("app/backend.tf", []byte("terraform {\n backend \"http\" {}\n}\n"))
	h.ok("cd app; . ../remote; tfstate exec app -- tofu init")
}

// applyScript changes the state "app", through whichever member answers.
func applyScript(n string) string {
	return "cd ~/app; . ../remote; tfstate exec app -- tofu apply -var n=" + n
}

func (s site) submit(name, main, flags string) {
	machine := s.hosts[0]
	machine.put(name+"/m/main.tf", []byte(main))
	machine.put(name+"/chain.yaml",
		[]byte("apiVersion: tfstate/v1\nname: "+name+"\nengine: tofu\nmodules: [{name: m, path: m}]\n"))
	machine.ok("sudo tfstate chain submit " + name + " " + flags)
}

// provisioned returns two resources. The second runs a script once the first exists.
func provisioned(script string) string {
	return "resource \"terraform_data\" \"first\" {}\nresource \"terraform_data\" \"second\" {\ndepends_on = [terraform_data.first]\n" +
		"provisioner \"local-exec\" {\ncommand = <<EOF\n" + script + "\nEOF\n}\n}\n"
}

func (h *host) workerFile(name string) string {
	return filepath.Join(h.root, "var/lib/tfstate-worker", name)
}

// startHeldRun returns the host on which an apply has made one resource, and waits for the file NAME.proceed.
func (s site) startHeldRun(name string) *host {
	s.submit(name, provisioned("touch ~/"+name+"; for i in $(seq 3000); do [ -e ~/"+name+".proceed ] && break; sleep 0.1; done"),
		"")
	var at int
	harness.Eventually(s.t, func() error {
		at = slices.IndexFunc(s.hosts, func(machine *host) bool { return harness.Exists(machine.workerFile(name)) })
		return harness.Check(at >= 0, "no worker has begun %s", name)
	})
	return s.hosts[at]
}
