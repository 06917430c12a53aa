//go:build dist && linux

package packaging

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/e2e/harness"
)

const (
	offsitePage  = "operate/offsite.md"
	servicesPage = "operate/services.md"
	siteLostPage = "operate/site-lost.md"
)

// copyOffSite gives the members all three targets of the page: S3, SFTP and a folder.
func (j *journey) copyOffSite() {
	targets := blockOf(j.t, offsitePage, "s3://")
	targets = strings.Replace(targets, find(j.t, `host_key: (.*)`, targets), j.outside.sftp.HostKey, 1)
	j.laptop.put("safe/tfstate.yaml", append(j.hosts[0].get("tfstate.yaml"), targets...))
	j.laptop.put("safe/s3-credentials",
		fmt.Appendf(nil, "[default]\naws_access_key_id = %s\naws_secret_access_key = %s\n", targettest.AccessKey, targettest.SecretKey))
	j.laptop.put("safe/backup-ssh-key", harness.ReadFile(j.t, j.outside.sftp.KeyFile))

	j.hosts[0].terminal().follow(servicesPage, "/mnt/nas")
	for _, machine := range j.hosts {
		j.copyFromSafe(machine, "tfstate.yaml", "s3-credentials", "backup-ssh-key")
		machine.terminal().follow(servicesPage, "s3-credentials")
		j.waitHealthy("")
	}
	j.waitForCopies()
}

func (j *journey) copyFromSafe(machine *host, names ...string) {
	for _, name := range names {
		machine.put(name, j.laptop.get("safe/"+name))
	}
}

// waitForCopies waits until doctor says that each target has all changes, and has been proved.
func (j *journey) waitForCopies() {
	j.t.Helper()
	doctor := j.hosts[0].admin()
	harness.Eventually(j.t, func() error {
		printed, _ := doctor.try(offsitePage, "tfstate doctor")
		return harness.Check(strings.Count(printed, "is 0s behind, and was proved") == 3, "%s", printed)
	})
}

// inventory is what must be the same after the restore.
const inventory = "tfstate state list --json; tfstate secret list --json; tfstate policy list --json; tfstate module list --json"

// loseSite destroys the hosts after one last apply, which only the stream of changes can have copied.
func (j *journey) loseSite() {
	for _, machine := range j.hosts {
		journal := machine.ok("sudo journalctl -u tfstate -u tfstate-worker")
		for _, secret := range []string{"tfs_", targettest.SecretKey, j.ann.ok("tfstate secret get forge/token"), j.ann.ok("tfstate secret get vsphere")} {
			require.NotContains(j.t, journal, secret)
		}
	}
	j.laptop.ok(applyScript("2"))
	j.ann.ok("(" + inventory + ") > inventory")
	// The manual promises that a change is sent within this time.
	j.laptop.ok("sleep 10")
	for _, machine := range j.hosts {
		machine.powerOff()
	}
	for _, machine := range j.hosts {
		machine.destroy()
	}
}

func (j *journey) restore() {
	j.hosts = j.network.bootHosts("d", "e", "f")
	for _, machine := range j.hosts {
		machine.ok("sudo rm /usr/local/bin/tofu")
		j.outside.connect(machine)
		machine.getPackage(currentPackage)
		j.copyFromSafe(machine, "cluster.key", "tfstate.yaml", "s3-credentials", "backup-ssh-key")
		machine.terminal().follow(siteLostPage, "apt install")
	}
	j.hosts[0].terminal().follow(siteLostPage, "sudo tfstate backup restore")
	for _, machine := range j.hosts {
		machine.terminal().follow(siteLostPage, "enable --now")
	}
	j.waitHealthy("0.0.2")
	require.Equal(j.t, j.ann.ok("cat inventory"), j.ann.ok(inventory))

	j.hosts[0].put("mirror.zip", j.laptop.get("ann/mirror.zip"))
	j.hosts[0].terminal().follow(siteLostPage, "mirror import")
	j.waitForArchives()
	j.waitForCopies()
	for _, machine := range j.hosts {
		machine.terminal().retry(siteLostPage, "sudo tfstate doctor")
	}
}

// requireEmptyPlans uses the tokens and the logins from before the loss. With -detailed-exitcode, a change is a failure.
func (j *journey) requireEmptyPlans() {
	const plan = "tofu plan -detailed-exitcode"
	j.laptop.ok("cd network; export TF_HTTP_PASSWORD=$(cat token); tofu init; " + plan)
	j.laptop.ok("cd app; . ../remote; tfstate exec app -- " + plan + " -var n=2")
	j.bob.ok("cd app; tfstate exec prod/app -- " + plan)
	require.Contains(j.t, j.bob.ok("cd web; "+plan+" -var cpus=4"), "Preparing the remote plan")

	j.laptop.putExamples("ann")
	j.ann.save(approvePage, "name: platform", "chain.yaml")
	j.requireEmptyPlanOfChain(".", "platform", "default")
	j.requireEmptyPlanOfChain("site", "site", "default")
	j.requireEmptyPlanOfChain("infra", "shop", "stage")
	j.requireEmptyPlanOfChain("infra", "shop", "prod")
	require.Equal(j.t, j.ann.ok("cat inventory"), j.ann.ok(inventory))
}

// requireEmptyPlanOfChain plans on the laptop, resumes the chain, and has one of the new workers plan it too.
func (j *journey) requireEmptyPlanOfChain(folder, chain, instance string) {
	name := chain + "/" + instance
	ann := j.ann.after("cd "+folder).with("--instance prod", "--instance "+instance+" --detailed-exitcode", "platform/prod", name)
	ann.follow("operate/restore.md", "chain resume")
	ann.ok("tfstate chain plan " + name + " --remote --detailed-exitcode")
}
