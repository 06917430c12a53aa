package cli

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/cli/doctor"
	"tfstate/internal/e2e/harness"
)

// runDoctor returns the worst result of each check. It requires a hint wherever there is something to do.
func runDoctor(member *harness.Member, args ...string) map[string]doctor.Result {
	member.TB.Helper()
	result := member.CLI(append(args, "--json")...)
	var findings []doctor.Finding
	require.NoError(member.TB, json.Unmarshal([]byte(result.Stdout), &findings), result.Output())
	results := map[string]doctor.Result{}
	exitCode := 0
	for _, finding := range findings {
		require.Equal(member.TB, finding.Result == doctor.OK, finding.Hint == "", "%+v", finding)
		// How fast the disk is depends on the machine.
		if results[finding.Check] != doctor.Fail && finding.Check != "fsync" {
			results[finding.Check] = finding.Result
		}
		if finding.Result == doctor.Fail {
			exitCode = 1
		}
	}
	require.Equal(member.TB, exitCode, result.ExitCode)
	return results
}

// The doctor passes a healthy cluster, and fails the right check for each mistake, before and after the first start.
func TestDoctorFindsWhatIsWrong(t *testing.T) {
	t.Parallel()
	cluster := harness.NewCluster(t, 3, harness.QuickElections)
	a, b, c := cluster.Three()
	before := runDoctor(a, a.WithServeFlags("doctor")...)
	require.Equal(t, doctor.OK, before["ports"])
	require.Equal(t, doctor.Fail, before["members"])
	require.Equal(t, doctor.Skip, before["clocks"])
	require.NoDirExists(t, a.DataDir())

	cluster.Form()
	for _, member := range cluster.Members {
		harness.Eventually(t, func() error { return harness.Check(member.Metric("tfstate_backup_size_bytes") > 0, "no backup") })
	}
	healthy := runDoctor(a, "doctor")
	require.Equal(t, doctor.Warn, healthy["off-site copy"], "there is none")
	delete(healthy, "off-site copy")
	require.Len(t, healthy, 12)
	for check, result := range healthy {
		require.Equal(t, doctor.OK, result, check)
	}

	require.NoError(t, os.Chmod(cluster.KeyFile, 0o644))
	c.Stop()
	b.Env = []string{harness.QuickElections, "TFSTATE_BACKUP_DIR=" + cluster.KeyFile + "/not-a-folder"}
	b.Restart()
	b.WaitLog("backup failed")
	unhealthy := runDoctor(a, "doctor")
	for _, check := range []string{"file modes", "members", "backups"} {
		require.Equal(t, doctor.Fail, unhealthy[check], check)
	}

	for check, flags := range map[string]string{
		"ports":         "--listen " + a.Address(),
		"configuration": "--key-file " + harness.NewKeyFile(t),
		"certificates":  "--tls-certificate " + cluster.KeyFile + " --tls-key " + cluster.KeyFile,
		"space":         "--config " + harness.WriteFile(t, c.Home+"/c.yaml", []byte("cluster: {min_free_disk: 1PiB}")),
	} {
		args := append(c.WithServeFlags("doctor"), strings.Fields(flags)...)
		require.Equal(t, doctor.Fail, runDoctor(c, args...)[check], check)
	}
	require.Equal(t, map[string]doctor.Result{"configuration": doctor.Fail}, runDoctor(c, "doctor", "--listen", "nowhere"))
}
