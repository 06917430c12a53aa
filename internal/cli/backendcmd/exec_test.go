package backendcmd

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/cli/command/commandtest"
	"tfstate/internal/problem"
)

const member = "https://member.invalid"

// enterModule makes the working directory a folder whose terraform block has this content.
func enterModule(t *testing.T, content string) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("TF_DATA_DIR", "")
	require.NoError(t, os.WriteFile("main.tf", []byte("terraform {\n"+content+"\n}\n"), 0o600))
}

func httpBackend(address, lockAddress string) string {
	return fmt.Sprintf("backend \"http\" {\naddress = %q\nlock_address = %q\n}", address, lockAddress)
}

func check(commandLine string) (bypassesGateway bool, err error) {
	return checkBackend(strings.Fields(commandLine), "s", []string{member})
}

func TestARunThatWouldNotUseTheStateIsRefused(t *testing.T) {
	const empty = `backend "http" {}`
	const other = "https://other.invalid/states/s"
	for _, c := range []struct{ backend, commandLine, refusal string }{
		{empty, "tofu apply", ""},
		{empty, "tofu init -backend-config=retry_max=5", ""},
		{empty, "tofu init -backend-config=address=x", "-backend-config would take this run away"},
		{empty, "tofu init -backend-config password=x", "-backend-config would take this run away"},
		{empty, "tofu init -backend-config=file.hcl", "-backend-config would take this run away"},
		{"", "tofu apply", "declares no backend"},
		{"", "./deploy.sh", "declares no backend"},
		{"", "terraform fmt", ""},
		{"", "terragrunt apply", ""},
		{`backend "s3" {}`, "tofu apply", `declares the backend "s3"`},
		{httpBackend(other, other), "tofu apply", "sets address"},
		{httpBackend(member+"/states/t", member+"/states/t"), "tofu apply", "sets address"},
		{httpBackend(member+"/states/s", other), "tofu apply", "sets address"},
	} {
		enterModule(t, c.backend)
		bypassesGateway, err := check(c.commandLine)
		require.False(t, bypassesGateway, "%+v", c)
		if c.refusal == "" {
			require.NoError(t, err, "%+v", c)
		} else {
			require.ErrorContains(t, err, c.refusal, "%+v", c)
		}
	}
}

func TestBackendConfigIsFoundInScriptsAndVariables(t *testing.T) {
	for script, overrides := range map[string]bool{
		`tofu init -backend-config="address=https://x" && tofu apply`:     true,
		`tofu init -backend-config=prod.hcl && tofu apply -var x=1`:       true,
		`tofu init -backend-config prod.hcl; tofu apply -var x=1`:         true,
		`tofu init -backend-config=retry_max=5 -backend-config=address=x`: true,
		`TF_CLI_ARGS_init='-backend-config=address=x' tofu init`:          true,
		`tofu init -backend-config 'retry_max=5' && tofu apply`:           false,
	} {
		require.Equal(t, overrides, overridesBackend([]string{"sh", "-c", script}), script)
	}
	t.Setenv("TF_CLI_ARGS_init", "-upgrade -backend-config=address=x")
	require.True(t, overridesBackend([]string{"./deploy.sh"}))
	require.True(t, overridesBackend([]string{"tofu", "-chdir=app", "init"}))
	require.False(t, overridesBackend([]string{"tofu", "apply"}))
}

func TestARunThatBypassesTheGatewayKeepsItsOwnRetries(t *testing.T) {
	inherited := []string{"HOME=/h", "TF_HTTP_ADDRESS=other", "TF_HTTP_RETRY_MAX=9"}
	ofGateway := []string{"TF_HTTP_ADDRESS=gateway", "TF_HTTP_RETRY_WAIT_MIN=0"}
	require.Equal(t, []string{"HOME=/h", "TF_HTTP_ADDRESS=gateway", "TF_HTTP_RETRY_WAIT_MIN=0"}, environment(inherited, ofGateway, false))
	require.Equal(t, []string{"HOME=/h", "TF_HTTP_RETRY_MAX=9", "TF_HTTP_ADDRESS=gateway"}, environment(inherited, ofGateway, true))
}

func TestABlockThatNamesTheSameStateIsAllowed(t *testing.T) {
	enterModule(t, httpBackend(member+"/states/s", member+"/states/s"))
	bypassesGateway, err := check("tofu apply")
	require.NoError(t, err)
	require.True(t, bypassesGateway)
}

func TestChdirChoosesTheFolderToCheck(t *testing.T) {
	enterModule(t, "")
	_, err := check("tofu -chdir=" + t.TempDir() + " apply")
	require.NoError(t, err)
}

func TestAnAddressFromAnEarlierInitIsRefusedUntilItIsReplaced(t *testing.T) {
	enterModule(t, `backend "http" {}`)
	require.NoError(t, os.Mkdir(".terraform", 0o700))
	const saved = `{"backend":{"type":"http","config":{"address":"https://other.invalid"}}}`
	require.NoError(t, os.WriteFile(".terraform/terraform.tfstate", []byte(saved), 0o600))
	_, err := check("terraform apply")
	require.ErrorContains(t, err, "initialised with an address of its own")
	require.Contains(t, problem.HintOf(err), "-- terraform init -reconfigure")
	_, err = check("terraform init -reconfigure")
	require.NoError(t, err)
}

func TestExecChecksEverythingBeforeItRunsTheCommand(t *testing.T) {
	cli := commandtest.New(t, Exec)
	t.Chdir(t.TempDir())
	require.Contains(t, cli.Fails("exec", "s"), "usage: tfstate exec NAME -- COMMAND")
	require.Contains(t, cli.Fails("exec", "s", "tofu", "--", "apply"), "usage: tfstate exec NAME -- COMMAND")
	require.Contains(t, cli.Fails("exec", "s", "tofu", "apply", "-auto-approve"), "put -- before the command")
	require.Contains(t, cli.Fails("exec", "s", "--", "no-such-program"), `cannot run "no-such-program"`)

	// A path is not looked up, so the first failure is the server's refusal.
	commandtest.Refuse(cli, api.GetState, problem.Forbidden)
	require.Equal(t, "tfstate: refused by the test\n", cli.Fails("exec", "s", "--", "./deploy.sh"))
}

func TestTerragruntMayRunOnlyOneUnit(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.Mkdir("app", 0o700))
	require.NoError(t, os.WriteFile("app/terragrunt.hcl", []byte(`dependency "net" { config_path = "../net" }`), 0o600))
	const many = "would run all its units against the one state s"
	for commandLine, refusal := range map[string]string{
		"terragrunt run --all apply":               many,
		"/bin/terragrunt apply -a":                 many,
		"terragrunt run-all apply":                 many,
		"terragrunt run --graph apply":             many,
		"terragrunt run --filter=./net apply":      many,
		"terragrunt stack run apply":               many,
		"env A=1 terragrunt run --all=true apply":  many,
		"sh -c 'cd live&&terragrunt apply --all'":  many,
		"terragrunt apply --working-dir app":       "app/terragrunt.hcl has a dependency",
		"terragrunt --working-dir=app apply":       "app/terragrunt.hcl has a dependency",
		"terragrunt apply --working-dir stack":     "",
		"terragrunt run --all=false -- apply -all": "",
		"sh -c 'terragrunt apply; ls -a'":          "",
	} {
		_, err := check(commandLine)
		if refusal == "" {
			require.NoError(t, err, commandLine)
		} else {
			require.ErrorContains(t, err, refusal, commandLine)
			require.Contains(t, problem.HintOf(err), "give each unit its own address")
		}
	}
	t.Setenv("TG_ALL", "true")
	_, err := check("terragrunt apply")
	require.ErrorContains(t, err, many)
}
