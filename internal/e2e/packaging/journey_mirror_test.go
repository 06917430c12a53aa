//go:build dist && linux

package packaging

import (
	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
)

const airGapPage = "guide/air-gap.md"

// withReleases puts the releases that the makers' sites have in the place of the page's.
func (j *journey) withReleases(reader terminal) terminal {
	export := commandOf(j.t, airGapPage, "mirror export").Script
	return reader.with(
		find(j.t, `tofu@(\S+)`, export), j.outside.makers.TofuVersion,
		find(j.t, `random@(\S+)`, export), j.outside.makers.RandomVersion,
		"linux_amd64", api.ThisPlatform,
	)
}

// useMirror takes tofu off the members. From here on, their workers have only what the mirror has.
func (j *journey) useMirror() {
	for _, machine := range j.hosts {
		machine.ok("sudo rm /usr/local/bin/tofu")
	}
	ann := j.withReleases(j.ann)
	j.laptop.put("ann/maker.asc", harness.ReadFile(j.t, j.outside.makers.KeyFile))
	ann.after("export TFSTATE_ENGINE_MIRROR_KEY=~/maker.asc").follow(airGapPage, "mirror export")
	j.hosts[0].put("mirror.zip", j.laptop.get("ann/mirror.zip"))
	j.withReleases(j.hosts[0].admin()).follow(airGapPage, "mirror import")
	j.waitForArchives()

	ann.save(airGapPage, "random_pet", "naming/main.tf")
	ann.follow(airGapPage, "module publish")
	ann.save(airGapPage, `module "web"`, "site/app/main.tf")
	ann.save(airGapPage, "name: site", "site/chain.yaml")
	ann.follow(airGapPage, "chain submit")
	ann.follow(airGapPage, "chain output")
}

// waitForArchives waits until each member has the engine and the provider on its own disk.
func (j *journey) waitForArchives() {
	for _, machine := range j.hosts {
		machine.waitForOutput(`echo "[$(sudo ls /var/lib/tfstate/mirror | grep -cE '^[0-9a-f]{64}')]"`, "[2]")
	}
}
