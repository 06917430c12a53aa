package harness

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// SizeInUseMetric is the part of the database file that holds data, in bytes.
const SizeInUseMetric = "etcd_mvcc_db_total_size_in_use_in_bytes"

// Command returns the command line as the operator at this member's machine runs it, who needs no settings.
func (m *Member) Command(args ...string) *exec.Cmd {
	m.TB.Helper()
	cmd := exec.CommandContext(m.TB.Context(), Binary(m.TB), args...)
	cmd.Env = CleanEnv(m.TB, m.Home, "TFSTATE_DATA_DIR="+m.DataDir())
	return cmd
}

// StartCLI starts that command.
func (m *Member) StartCLI(args ...string) (wait func() Result) {
	m.TB.Helper()
	return Start(m.TB, m.Command(args...))
}

// CLI runs a command as the operator, whatever its exit status.
func (m *Member) CLI(args ...string) Result {
	m.TB.Helper()
	wait := m.StartCLI(args...)
	return wait()
}

// OK runs a command that must succeed, and returns its standard output.
func (m *Member) OK(args ...string) string {
	m.TB.Helper()
	return RequireSuccess(m.TB, m.CLI(args...))
}

// CLIJSON runs a command with --json, and decodes what it prints.
func CLIJSON[T any](member *Member, args ...string) T {
	member.TB.Helper()
	output := member.OK(slices.Concat(args, []string{"--json"})...)
	var decoded T
	require.NoError(member.TB, json.Unmarshal([]byte(output), &decoded))
	return decoded
}

// WithServeFlags appends the member's own flags to a command that takes them.
func (m *Member) WithServeFlags(args ...string) []string {
	return slices.Concat(args, []string{"--name", m.Name}, m.Args)
}

// AdminToken returns the token that the member keeps in its data directory.
func (m *Member) AdminToken() string {
	m.TB.Helper()
	return strings.TrimSpace(string(ReadFile(m.TB, m.DataFile("admin.token"))))
}

// CreateToken returns a new token with these grants.
func (m *Member) CreateToken(name string, grants ...string) string {
	m.TB.Helper()
	args := []string{"token", "create", name}
	for _, grant := range grants {
		args = append(args, "--grant", grant)
	}
	return strings.TrimSpace(m.OK(args...))
}

// History returns the versions of a state, newest first.
func (m *Member) History(name string) []api.Version {
	m.TB.Helper()
	return CLIJSON[[]api.Version](m, "state", "history", name)
}

// NewestVersion returns the last version that was written to a state, even if it was refused.
func (m *Member) NewestVersion(name string) api.Version {
	m.TB.Helper()
	return At(m.TB, m.History(name), 0)
}

// Locks returns the locks that are held.
func (m *Member) Locks() []api.Lock {
	m.TB.Helper()
	return CLIJSON[[]api.Lock](m, "state", "locks")
}

// WaitForLocks waits until exactly this many locks are held.
func (m *Member) WaitForLocks(count int) {
	m.TB.Helper()
	admin := m.Admin()
	Eventually(m.TB, func() error {
		locks := Decode[api.Page[api.Lock]](m.TB, admin.Want(200, "GET", "/api/v1/locks", nil)).Items
		return Check(len(locks) == count, "want %d locks, and these are held: %+v", count, locks)
	})
}

// Audit returns the entries of the audit log that these flags select, newest first.
func (m *Member) Audit(flags ...string) []api.AuditEntry {
	m.TB.Helper()
	return CLIJSON[[]api.AuditEntry](m, append([]string{"audit"}, flags...)...)
}

// AuditedChanges is Audit without the reads of states and secrets, which are recorded a moment after they happen.
func (m *Member) AuditedChanges() []api.AuditEntry {
	m.TB.Helper()
	return slices.DeleteFunc(m.Audit(), func(entry api.AuditEntry) bool { return strings.HasSuffix(entry.Action, ".read") })
}

// SaveBackup saves a backup in a new folder, and returns its path.
func (m *Member) SaveBackup() string {
	m.TB.Helper()
	path := filepath.Join(m.TB.TempDir(), "saved.backup")
	m.OK("backup", "save", path)
	return path
}

// ClusterStatus returns the cluster as this member sees it.
func (m *Member) ClusterStatus() api.ClusterStatus {
	m.TB.Helper()
	return Decode[api.ClusterStatus](m.TB, m.Admin().Want(200, "GET", "/api/v1/cluster", nil))
}

// Metric returns the value of one series, named as /metrics spells it.
func (m *Member) Metric(series string) float64 {
	m.TB.Helper()
	client := m.Admin()
	defer client.HTTP.CloseIdleConnections()
	_, rest, found := strings.Cut(string(client.Want(200, "GET", "/metrics", nil).Body), "\n"+series+" ")
	require.True(m.TB, found, "no series %s", series)
	var value float64
	_, err := fmt.Sscan(rest, &value)
	require.NoError(m.TB, err)
	return value
}

// WaitForSpaceBelow waits until the database uses fewer bytes than limit.
// It keeps changing something small, since bbolt frees pages only in later transactions.
func (m *Member) WaitForSpaceBelow(limit float64) {
	m.TB.Helper()
	admin := m.Admin()
	Eventually(m.TB, func() error {
		reply, err := admin.Try(m.TB.Context(), "LOCK", "/states/tick", LockJSON(time.Now().String()))
		require.NoError(m.TB, err)
		if reply.Status == 409 {
			return fmt.Errorf("%s", reply.Body) // A database that is still nearly full refuses the lock.
		}
		require.Equal(m.TB, 200, reply.Status, "%s", reply.Body)
		admin.Want(200, "UNLOCK", "/states/tick", nil)
		time.Sleep(200 * time.Millisecond)
		used := m.Metric(SizeInUseMetric)
		return Check(used < limit, "%.0f bytes are in use", used)
	})
}

// NewKeyFile returns the path of a new cluster key.
func NewKeyFile(tb testing.TB) string {
	tb.Helper()
	home := tb.TempDir()
	cmd := exec.CommandContext(tb.Context(), Binary(tb), "keygen")
	cmd.Env = CleanEnv(tb, home)
	key := RequireSuccess(tb, Run(tb, cmd))
	return WriteFile(tb, filepath.Join(home, "cluster.key"), []byte(key))
}

// WaitCompacted waits until the member has compacted up to its newest revision. That takes two rounds of upkeep without a write.
func (m *Member) WaitCompacted() {
	m.TB.Helper()
	Eventually(m.TB, func() error {
		compacted := m.Metric("etcd_debugging_mvcc_compact_revision")
		current := m.Metric("etcd_debugging_mvcc_current_revision")
		return Check(compacted == current, "member %s has compacted up to %.0f of %.0f", m.Name, compacted, current)
	})
}
