package workspace

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Later releases must read this, so the JSON may only gain fields.
func TestTheStoredRecordKeepsItsForm(t *testing.T) {
	stored, err := json.Marshal(record{
		Runs: runSettings{
			Remote: true, Pool: "prod", Vars: map[string]string{"size": "3"}, Env: map[string]string{"KEY": "cloud/key"},
			WorkingDirectory: "envs/prod", TerraformVersion: "1.11.5",
		},
		Tags: map[string]string{"app": ""}, Updated: time.Unix(0, 0).UTC(), UpdatedBy: "ann",
	})
	require.NoError(t, err)
	require.JSONEq(t, `{
		"runs": {"remote": true, "pool": "prod", "vars": {"size": "3"}, "env": {"KEY": "cloud/key"},
			"working_directory": "envs/prod", "terraform_version": "1.11.5"},
		"tags": {"app": ""}, "updated": "1970-01-01T00:00:00Z", "updated_by": "ann"}`, string(stored))
}
