package runner

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/zclconf/go-cty/cty"

	"tfstate/internal/terraform/tfconfig"
)

// bareJob returns a job with a scratch folder, for a module that has resources and no variables.
func bareJob(t *testing.T, opts Options) *job {
	r := quietRun(opts)
	r.dir = t.TempDir()
	j := r.newJob("app")
	j.config = &tfconfig.Config{Manages: true}
	j.record.Engine = tfconfig.Terraform
	require.NoError(t, os.MkdirAll(j.scratchDir(), 0o700))
	return j
}

// commandLine joins arguments, and leaves out the scratch folder.
func commandLine(j *job, args []string) string {
	return strings.ReplaceAll(strings.Join(args, " "), j.scratchDir()+"/", "")
}

func TestPlanArgs(t *testing.T) {
	j := bareJob(t, Options{LockTimeout: time.Minute})
	require.Equal(t, "-lock-timeout=1m0s -var-file=inputs.tfvars.json", commandLine(j, j.planArgs()))

	j = bareJob(t, Options{NoStateLocks: true, LockTimeout: time.Minute})
	j.inputs.PlanArguments = []string{"-var-file=own.tfvars"}
	require.Equal(t, "-lock=false -var-file=inputs.tfvars.json -var-file=own.tfvars -var-file=strong.tfvars.json", commandLine(j, j.planArgs()))

	j = bareJob(t, Options{})
	j.destroying = true
	require.Equal(t, "-destroy -var-file=inputs.tfvars.json", commandLine(j, j.planArgs()))
	j.config.Manages = false
	require.Equal(t, "-destroy -refresh=false -var-file=inputs.tfvars.json", commandLine(j, j.planArgs()))
}

func TestApplyArgsRepeatOnlyWhatThePlanLacks(t *testing.T) {
	const allFiles = " -var-file=inputs.tfvars.json -var-file=own.tfvars -var-file=strong.tfvars.json"
	for name, test := range map[string]struct {
		engine   string
		variable tfconfig.Variable
		want     string
	}{
		"terraform":            {engine: tfconfig.Terraform},
		"terraform, preset":    {engine: tfconfig.Terraform, variable: tfconfig.Variable{Preset: true}},
		"terraform, ephemeral": {tfconfig.Terraform, tfconfig.Variable{Ephemeral: true}, " -var-file=ephemeral.tfvars.json"},
		"tofu":                 {engine: tfconfig.Tofu},
		"tofu, preset":         {tfconfig.Tofu, tfconfig.Variable{Preset: true}, allFiles},
		"tofu, ephemeral":      {tfconfig.Tofu, tfconfig.Variable{Ephemeral: true}, allFiles},
	} {
		j := bareJob(t, Options{})
		j.record.Engine = test.engine
		j.config.Variables = map[string]tfconfig.Variable{"special": test.variable, "plain": {}}
		j.values = map[string]json.RawMessage{"special": []byte("1"), "plain": []byte("2")}
		j.inputs.PlanArguments = []string{"-refresh=false", "-var-file=own.tfvars"}
		j.inputs.ApplyArguments = []string{"-parallelism=2"}
		args, err := j.applyArgs()
		require.NoError(t, err)
		require.Equal(t, "-parallelism=2"+test.want, commandLine(j, args), name)
		if strings.Contains(test.want, ephemeralVarsFile) {
			text, err := os.ReadFile(j.scratchPath(ephemeralVarsFile))
			require.NoError(t, err)
			require.JSONEq(t, `{"special": 1}`, string(text))
		}
	}
}

func TestTerraformsApplyGetsTheEphemeralValuesThatItsPlanHad(t *testing.T) {
	j := bareJob(t, Options{})
	j.engine.Dir = t.TempDir()
	const own = "only_there = \"file\"\nweak = \"file\"\nstrong = \"file\"\nplain = \"file\"\n"
	require.NoError(t, os.WriteFile(j.engine.Dir+"/own.tfvars", []byte(own), 0o600))
	ephemeral := tfconfig.Variable{Ephemeral: true, Type: cty.String}
	j.config.Variables = map[string]tfconfig.Variable{"only_there": ephemeral, "weak": ephemeral, "strong": ephemeral, "plain": {}}
	j.values = map[string]json.RawMessage{"weak": []byte(`"chain"`), "strong": []byte(`"chain"`)}
	j.inputs.Weak = []string{"weak"}
	j.inputs.PlanArguments = []string{"-var-file=own.tfvars"}
	_, err := j.applyArgs()
	require.NoError(t, err)
	text, err := os.ReadFile(j.scratchPath(ephemeralVarsFile))
	require.NoError(t, err)
	require.JSONEq(t, `{"only_there": "file", "weak": "file", "strong": "chain"}`, string(text))
}

func TestEachVariableHasALineOfItsOwn(t *testing.T) {
	text, err := formatVarsFile(map[string]json.RawMessage{"b": []byte("[1,\n 2]"), "a": []byte(`"secret"`)})
	require.NoError(t, err)
	require.Equal(t, "{\n\"a\": \"secret\",\n\"b\": [1,2]\n}\n", string(text))

	_, err = formatVarsFile(map[string]json.RawMessage{"a": []byte("secret")})
	require.EqualError(t, err, "the value of variable a is not JSON")
}
