package bench

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/e2e/harness"
)

// BenchmarkOversizedFiles gives files that are past a limit to commands that have 1 GiB.
func BenchmarkOversizedFiles(b *testing.B) {
	limit := memoryLimitCommand(b, oversizedCap)
	offsite := b.TempDir()
	member := harness.StartMember(b, harness.OffsiteTo("file://"+offsite))
	dir := b.TempDir()
	write := func(name string, content []byte) string {
		path := filepath.Join(dir, name)
		require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o700))
		harness.WriteFile(b, path, content)
		return path
	}
	// huge makes a file of 100 GiB, which takes no room on the disk.
	huge := func(name string) string {
		path := write(name, bytes.Repeat([]byte("# text\n"), 10_000))
		require.NoError(b, os.Truncate(path, 100<<30))
		return path
	}
	policy := write("small/main.rego", []byte("package main\ndeny contains 1 if input.a\n"))
	huge("profile/.config/tfstate/profile.json")
	write("hook/app/main.tf", nil)
	chain := write("hook/chain.yaml", []byte(`apiVersion: tfstate/v1
name: hook
engine: tofu
modules: [{name: app, path: app, hooks: {beforePlan: 'truncate -s 100G "$TFSTATE_ENV_FILE"'}}]
`))
	for _, test := range []struct {
		name, want string
		args       []string
	}{
		{"policy", "MiB", []string{"policy", "put", "a", huge("policy/main.rego")}},
		{"plan", "64 MiB", []string{"policy", "test", policy, huge("plan.json")}},
		{"module", "256 MiB", []string{"module", "publish", filepath.Dir(huge("module/main.tf")), "a/b/c", "1.0.0"}},
		{"lock-file", "MiB", []string{"mirror", "add", "--lock-file", huge("lock.hcl")}},
		{"bundle", "list of files", []string{"mirror", "import", write("bundle.zip", manyFiles(b))}},
		{"profile", "MiB", []string{"state", "list"}},
		{"hook", "1.0 MiB", []string{"chain", "plan", chain}},
		{"offsite", "128 MiB", []string{"backup", "verify", oversizedCopy(b, member, offsite), "--key-file", member.DataFile("cluster.key")}},
	} {
		env := harness.CleanEnv(b, filepath.Join(dir, test.name))
		if test.name != "profile" {
			env = append(env, "TFSTATE_DATA_DIR="+member.DataDir())
		}
		assert.Contains(b, runCapped(b, limit, test.name, env, test.args...), test.want, test.name)
	}
}

// runCapped runs a command under a limit from memoryLimitCommand. It reports the command's peak, and returns what that has printed.
func runCapped(b *testing.B, limit []string, name string, env []string, args ...string) string {
	// The peak that the kernel reports for a child includes its parent's, so GNU time stands between.
	peakFile := filepath.Join(b.TempDir(), "peak")
	command := slices.Concat(limit, []string{harness.Tool(b, "time"), "-q", "-f", "%M", "-o", peakFile, harness.Binary(b)}, args)
	cmd := exec.CommandContext(b.Context(), command[0], command[1:]...)
	cmd.Env = env
	output := harness.Run(b, cmd).Output()
	var kib float64
	_, err := fmt.Sscan(string(harness.ReadFile(b, peakFile)), &kib)
	require.NoError(b, err)
	report(b, kib/1024, "peak-MiB-by-"+name)
	return output
}

// oversizedCopy returns the URL of an off-site copy of the member, in which each object has grown to 256 MiB.
// Much larger ones would be refused for want of room on the disk.
func oversizedCopy(b *testing.B, member *harness.Member, folder string) string {
	// Several objects are read at once.
	for serial := range uint64(8) {
		began := time.Now()
		member.Admin().Want(200, "POST", "/states/app", fixture.Small("L", serial+1, ""))
		member.WaitCopied(began, "file://"+folder)
	}
	damaged := b.TempDir()
	objects, err := fs.Glob(os.DirFS(folder), "*/*/*")
	require.NoError(b, err)
	require.NotEmpty(b, objects)
	for _, name := range objects {
		path := filepath.Join(damaged, name)
		require.NoError(b, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(b, os.Truncate(harness.WriteFile(b, path, nil), 256<<20))
	}
	return "file://" + damaged
}

// BenchmarkOversizedListing has a command list a bucket whose pages do not end.
// It has 3 GiB, since the limit admits millions of objects.
func BenchmarkOversizedListing(b *testing.B) {
	const name = "abcdefgh-1/changes/0000000000000002-1-0.abcdefgh-20260302T091405.000000Z-20260302T091405.000000Z-abcdefgh"
	page := "<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>more</NextContinuationToken>" +
		strings.Repeat("<Contents><Key>"+name+"</Key></Contents>", 1000) + "</ListBucketResult>"
	bucket := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, page) }))
	defer bucket.Close()
	env := harness.CleanEnv(b, b.TempDir(), "AWS_ACCESS_KEY_ID=key", "AWS_SECRET_ACCESS_KEY=secret")
	output := runCapped(b, memoryLimitCommand(b, 3<<30), "listing", env, "backup", "list", "s3://bucket?endpoint="+bucket.URL)
	require.Contains(b, output, "limit of 5,000,000 objects")
}
