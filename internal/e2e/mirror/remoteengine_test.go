package mirror

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/providers"
)

// The worker has no engine on its PATH, no way out and no setting.
func TestARemoteRunGetsItsEngineFromTheClusterToo(t *testing.T) {
	harness.ForEachEngine(t, func(t *testing.T, engine string) {
		member := harness.StartMember(t, harness.SmallQuota, "TFSTATE_WORKER_ENABLED=false")
		add := func(name, version string, program []byte) {
			id := api.ArchiveID{Name: name, Version: version, Platform: api.ThisPlatform}
			archive := origintest.Zip(t, id, program)
			params := api.PutArchiveParams{ArchiveID: id, SHA256: fmt.Sprintf("%x", sha256.Sum256(archive)), Body: archive}
			_, err := client.Call(t.Context(), member.API(member.AdminToken()), api.PutArchive, params)
			require.NoError(t, err)
		}
		// The version must be the true one, since an approved plan is applied by the version that has made it.
		program := harness.Tool(t, engine)
		printed := harness.RequireSuccess(t, byHand(t, member.Project(), engine, "version"))
		add(engine, regexp.MustCompile(`\d+\.\d+\.\d+`).FindString(printed), []byte("#!/bin/sh\nexec "+program+` "$@"`))
		random := harness.RepoPath(".tools", "providers", providers.TofuHost, "hashicorp", "random", "*", api.ThisPlatform, "terraform-provider-*")
		add(providers.FullAddress("random", engine), "3.0.0", harness.ReadFile(t, harness.At(t, harness.Glob(t, random), 0)))
		admin := member.Project().Write("naming/main.tf", `resource "random_pet" "name" {}`)
		admin.OK("module", "publish", "naming", "acme/naming/random", "1.0.0")
		member.OK("workspace", "set", "acme/app", "--execution", "remote")

		cutOff := origintest.Start(t)
		cutOff.Cut()
		workerEnv := append(harness.RemoteEnv(member.CreateToken("worker", "work:default"), member),
			"HTTPS_PROXY="+cutOff.ProxyURL, "PATH="+t.TempDir(), "TFSTATE_PROVIDER_MIRROR=", "TFSTATE_ENGINE_MIRROR=")
		admin.StartWorker("worker-1", workerEnv)

		token := member.CreateToken("user", "write:acme/*", "submit:default", "modules:acme/*")
		laptop := member.CloudWorkspace(engine, token, harness.CloudBlock, `name = "app"`,
			`module "web" { source = "`+api.AnyClusterHost+`/acme/naming/random" }`)
		config := harness.WriteFile(t, filepath.Join(t.TempDir(), "user.tfrc"), []byte(networkMirror(member)))
		laptop.Env = append(laptop.Env, "HTTPS_PROXY="+cutOff.ProxyURL, "TF_CLI_CONFIG_FILE="+config)
		laptop.OK("init")
		require.Contains(t, laptop.OK("plan"), "module.web.random_pet.name will be created")

		t.Log("a module that the user has not uploaded comes from the registry")
		laptop.Write(".terraformignore", ".terraform/\n**/.terraform/modules/\n**/.terraform/modules/**\n")
		require.Regexp(t, `(?s)Downloading \S+/acme/naming/random 1.0.0.*1 added`, laptop.OK("apply", "-auto-approve"))
	})
}
