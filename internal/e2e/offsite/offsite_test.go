package offsite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/backup/offsite"
	"tfstate/internal/backup/target/targettest"
	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

var s3Credentials = []string{"AWS_ACCESS_KEY_ID=" + targettest.AccessKey, "AWS_SECRET_ACCESS_KEY=" + targettest.SecretKey}

// sendingTo returns the variables of a member with one target.
func sendingTo(url string, more ...string) []string {
	return append(append(more, s3Credentials...), harness.OffsiteTo(url))
}

// overS3 returns the arguments with which a command reads from the server, through some endpoint.
func overS3(server *targettest.S3, endpoint string) []string {
	return []string{targettest.URL(endpoint), "--credentials-file", server.Settings().CredentialsFile}
}

func awaitProof(member *harness.Member) {
	harness.Eventually(member.TB, func() error {
		return harness.Check(member.Metric("tfstate_offsite_last_proof_timestamp_seconds") > 0, "there is no proof yet")
	})
}

// restore starts a single server from a copy, on a machine that has only the key file.
func restore(tb testing.TB, key string, source ...string) *harness.Member {
	member := harness.NewSingleMember(tb)
	member.OK(append([]string{"backup", "restore", "--key-file", key}, source...)...)
	member.Args = append(member.Args, "--key-file", key)
	member.Start()
	member.WaitReady()
	return member
}

func TestThreeTargetsAtOnceAndAMomentFromEach(t *testing.T) {
	t.Parallel()
	server := targettest.StartS3(t)
	proxy := server.StartProxy()
	s3, sftp, folder := targettest.URL(proxy.Endpoint), targettest.StartSFTP(t), "file://"+t.TempDir()
	overSFTP := []string{sftp.URL.String(), "--ssh-key-file", sftp.KeyFile, "--host-key", sftp.HostKey}
	member := harness.StartMember(t, append(s3Credentials, "TFSTATE_WORKER_ENABLED=false", fmt.Sprintf(
		"TFSTATE_BACKUP_OFFSITE=[{url: %q}, {url: %q, key_file: %q, host_key: %q}, {url: %q}]", s3, sftp.URL, sftp.KeyFile, sftp.HostKey, folder))...)
	key := member.DataFile("cluster.key")
	awaitProof(member)
	require.Regexp(t, `ok +off-site copy +s3://.* behind, and was proved .*sftp://.*file://`, member.CLI("doctor").Stdout)

	token := member.CreateToken("ci", "read:*")
	member.Admin().Want(200, "POST", "/states/app", fixture.Small("L", 1, ""))
	member.OK("secret", "ensure", "db")
	password := member.OK("secret", "get", "db")
	project := member.Project().Write("chain.yaml", harness.ChainFile("terraform", "name: m, path: m"), "m/main.tf", harness.Resource("r"))
	project.OK("chain", "submit", ".")
	moment := offsite.FormatMoment(time.Now())

	// One target's outage is shown, and holds up neither the writes nor the other targets.
	proxy.Set(targettest.Down)
	member.OK("secret", "rotate", "db", "--yes")
	member.OK("token", "revoke", "ci", "--yes")
	lastWrite := time.Now()
	member.Admin().Want(200, "POST", "/states/app", fixture.Small("L", 2, ""))
	member.WaitCopied(lastWrite, folder)
	member.WaitCopied(lastWrite, overSFTP...)
	harness.Eventually(t, func() error {
		warnings := strings.Join(member.ClusterStatus().Warnings, "\n")
		return harness.Check(strings.Contains(warnings, s3), "the warnings are %q", warnings)
	})
	require.Positive(t, member.Metric("tfstate_offsite_lag_seconds"))
	harness.RequireFailure(t, member.CLI("doctor"))
	proxy.Set(targettest.Healthy)
	member.WaitCopied(lastWrite, overS3(server, server.Endpoint)...)
	member.Kill()
	require.NotContains(t, member.Log(), targettest.SecretKey)

	verify := append([]string{"backup", "verify", "--key-file", key}, overS3(server, server.Endpoint)...)
	require.Contains(t, member.OK(verify...), "holds 1 state with 2 versions")
	exported := filepath.Join(t.TempDir(), "out")
	member.OK("backup", "export", folder, exported, "--key-file", key, "--secrets", "--at", moment)
	require.Equal(t, strings.TrimSpace(password), string(harness.ReadFile(t, filepath.Join(exported, "secrets", "db.secret"))))

	restored := restore(t, key, append(overSFTP, "--at", moment)...)
	restored.Client(token).WantBody("/states/app", fixture.Small("L", 1, ""))
	require.Len(t, restored.History("app"), 1)
	require.Equal(t, password, restored.OK("secret", "get", "db"))
	require.True(t, harness.CLIJSON[api.ChainStatus](restored, "chain", "status", "c").Paused)
	require.Regexp(t, `warn +off-site copy +there is no off-site copy`, restored.CLI("doctor").Stdout)

	// A restore that would be short writes nothing.
	require.NoError(t, os.Remove(harness.Glob(t, strings.TrimPrefix(folder, "file://")+"/*/full/*")[0]))
	empty := harness.NewSingleMember(t)
	harness.RequireFailure(t, empty.CLI("backup", "restore", folder, "--key-file", key), "has no full copy")
	require.NoDirExists(t, empty.DataFile("etcd"))
}

func TestAServerOnAnExternalEtcdKeepsACopy(t *testing.T) {
	t.Parallel()
	key, folder := harness.NewKeyFile(t), "file://"+t.TempDir()
	server := harness.StartExternalEtcd(t).StartServer("", "key_file: "+key+"\nbackup:\n  offsite:\n    - url: "+folder+"\n")
	reader := harness.NewSingleMember(t)
	reader.WaitCopied(time.Time{}, folder)
	server.Want(200, "POST", "/states/app", harness.SomeState)
	// The time of the newest change would not tell, since the server's first proof is recorded at about the same time.
	harness.Eventually(t, func() error {
		verified := reader.CLI("backup", "verify", folder, "--key-file", key)
		return harness.Check(verified.ExitCode == 0 && strings.Contains(verified.Stdout, "holds 1 state with 1 version"), "%s", verified.Output())
	})
}
