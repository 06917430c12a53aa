//go:build dist && linux

package packaging

import (
	"flag"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

var hold = flag.Duration("journey.hold", 0, "after a failure, keep the hosts running for this long")

// `make test-journey` builds these: the first release as version 0.0.1, and this checkout as 0.0.2.
const (
	firstPackage   = ".tools/deb/first"
	currentPackage = ".tools/deb/current"
)

// journey is a team's site, and all that they have away from it.
type journey struct {
	site
	network network
	outside outside
	// laptop has the configurations, and the copies of the key and the settings. Only it reaches the makers' sites.
	laptop *host
	// ann is an administrator, and bob is not. Each has a home of their own on the laptop.
	ann, bob terminal
	// waitingPlan is the digest of the plan that the first release has made.
	waitingPlan string
}

// A team follows the manual from the first release to the loss of its site, and afterwards every plan is empty.
func TestJourney(t *testing.T) {
	base := debian(t)
	// Without a binary, the harness would build one.
	unpacked := t.TempDir()
	sh(t, `dpkg-deb -x "$1" "$2"`, builtFile(t, currentPackage, "*_"+runtime.GOARCH+".deb"), unpacked)
	if !harness.InOwnNamespacesWith(t, filepath.Join(unpacked, "usr/bin/tfstate")) {
		return
	}
	j := &journey{site: site{t: t}, network: newNetwork(t, base)}
	defer func() {
		if t.Failed() {
			time.Sleep(*hold)
		}
	}()
	j.step("boot the hosts, and start the other servers", j.boot)
	j.step("install the first release, and store states", j.installFirstRelease)
	j.step("submit a chain that awaits approval", j.submitForApproval)
	j.step("upgrade during applies", j.upgradeAll)
	j.step("approve the plan of the first release", j.approve)
	j.step("log in", j.logIn)
	j.step("fill the mirror, and run a chain from it", j.useMirror)
	j.step("plan a pull request, with a policy", j.planPullRequest)
	j.step("run plan and apply on a worker", j.runRemotely)
	j.step("keep an off-site copy", j.copyOffSite)
	j.step("lose the site", j.loseSite)
	j.step("restore on new hosts", j.restore)
	j.step("plan everything", j.requireEmptyPlans)
}

func (j *journey) boot() {
	j.outside = startOutside(j.t)
	j.hosts = j.network.bootHosts("a", "b", "c")
	for _, machine := range j.hosts {
		j.outside.connect(machine)
	}
	j.laptop = j.network.bootHost("laptop", "10.0.0.100")
	j.outside.connect(j.laptop, makersNames...)
}

func (j *journey) installFirstRelease() {
	machine := j.hosts[0]
	j.formCluster(firstPackage)
	j.laptop.put("safe/cluster.key", []byte(machine.ok("sudo cat /etc/tfstate/cluster.key")+"\n"))
	// The first release had no network.env, so a worker's proxy went here.
	machine.ok("echo NO_PROXY=.example.com | sudo tee -a /etc/tfstate/worker.env")

	j.storeState()
	for _, name := range []string{"main.tf", "backend.tf", "token"} {
		j.laptop.put("network/"+name, machine.get("network/"+name))
	}
	j.laptop.installPackage(firstPackage)
	j.laptop.put("remote", j.remoteVariables())
	j.laptop.put("ca.pem", machine.get("ca.pem"))
	j.laptop.initApp()
	j.laptop.ok(applyScript("1"))
}

// putExamples makes a folder of a host stand for the top of the repository.
func (h *host) putExamples(folder string) {
	sh(h.t, `mkdir -p "$2/docs"; cp -r "$1" "$2/docs"`, harness.RepoPath("docs/examples"), h.home(folder))
	h.ok("sudo chown -R ops .")
}

const approvePage = "guide/approve.md"

func (j *journey) submitForApproval() {
	j.hosts[0].putExamples("top")
	admin := j.hosts[0].admin().after("cd top")
	admin.save(approvePage, "name: platform", "chain.yaml")
	j.waitingPlan = find(j.t, `--plan ([0-9a-f]{12})`, admin.follow(approvePage, "chain submit"))
}

func (j *journey) upgradeAll() {
	j.upgrade(currentPackage, j.laptop)
	j.laptop.getPackage(currentPackage)
	j.laptop.terminal().follow(installPage, "apt install")
}

func (j *journey) approve() {
	example := find(j.t, `--plan (\w+)`, commandOf(j.t, approvePage, "chain approve").Script)
	admin := j.hosts[1].admin().with(example, j.waitingPlan)
	// The first release kept a plan only in the log, so the review gives the command that prints it.
	showPlan := find(j.t, `(tfstate chain logs .*)`, admin.ok("tfstate chain review platform"))
	require.Contains(j.t, admin.ok(showPlan), "terraform_data.network will be created")
	admin.follow(approvePage, "chain approve")
	require.Contains(j.t, admin.ok("tfstate state pull chains/platform/default/network"), "10.20.0.0/16")
}
