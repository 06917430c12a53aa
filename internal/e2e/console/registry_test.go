package console

import (
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/install/mirrortest"
)

const networkReadme = "# Network\n\nMakes a **VLAN**. See [the guide](https://example.test/guide).\n\n" +
	"<script>document.title = 'planted'</script>\n\n![badge](/ui/audit/export)\n\n" +
	"| Size | Hosts |\n|---|--:|\n| small | 30 |\n\n- one\n- two\n\n```hcl\nvlan = 12\n```\n"

const publishedNetwork = `
variable "vlan" {
  type        = number
  description = "The <b>ID</b> of the VLAN"
}
variable "mtu" { default = 1500 }
output "subnet" {
  value       = ""
  description = "Its range of addresses"
}`

// checkRegistryPages fills the mirror and the registry, and looks at their pages.
func checkRegistryPages(tab *browser, member *harness.Member) {
	t := tab.t
	provider := origintest.Provider("dns", "2.1.0")
	engines, key := mirrortest.Serve(t, mirrortest.Release{Name: "tofu", Version: "1.11.5"})
	project := member.Project().Write("net/README.md", networkReadme, "net/main.tf", publishedNetwork, "net/modules/port/main.tf", `variable "port" {}`,
		"folder/"+provider.Name+"/"+provider.FileName(), string(origintest.Zip(t, provider, nil)))
	project.OK("mirror", "add", "--dir", "folder", "--engine", "tofu", "--engine-mirror", engines, "--engine-mirror-key", key)
	for _, version := range []string{"1.9.0", "1.10.0", "2.0.0-rc.1"} {
		project.OK("module", "publish", "net", "acme/network/vsphere", version)
	}
	contentOf := func(selector string) string {
		return evaluate[string](tab, `document.querySelector("`+selector+`").textContent`)
	}

	tab.checkLayout("registry", "/ui/registry")
	require.Contains(t, contentOf("#modules"), "1.10.0")
	require.Contains(t, contentOf("#providers .copy"), `source  = "`+provider.Name+`"`)
	require.Contains(t, contentOf("#providers"), member.URL()+"/mirror/providers/")
	require.Regexp(t, `(?s)engineVersion: "1.11.5".*`+api.ThisPlatform, contentOf("#engines"))

	tab.checkLayout("module", "/ui/module?name=acme/network/vsphere")
	require.Equal(t, "Copy", contentOf("#usage button"))
	require.Regexp(t, `(?s)"`+member.Address()+`/acme/network/vsphere".*"1.10.0".*vlan`, contentOf("#usage"))
	require.Equal(t, "VLAN", contentOf("#readme strong"))
	require.Zero(t, tab.count("#readme script, #readme img, #inputs b"))
	require.Regexp(t, `(?s)mtu.*1500.*vlan.*number.*required.*The <b>ID</b>`, contentOf("#inputs"))
	require.Contains(t, contentOf("#outputs"), "Its range of addresses")

	tab.checkLayout("submodule", "/ui/module?name=acme/network/vsphere&version=1.9.0&folder=modules/port")
	require.Regexp(t, `(?s)vsphere//modules/port".*"1.9.0".*port`, contentOf("#usage"))
}
