package packaging

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/harness"
)

// If a release changes a file under /etc that the user has edited too, dpkg stops the upgrade to ask which one to keep.
// Without a terminal that fails, and the wrong answer deletes the member list. So a file that was released never changes.
func TestReleasedConffilesNeverChange(t *testing.T) {
	released := map[string]string{
		"packaging/tfstate.yaml": "0ae1c53ed971d3dd",
		"packaging/worker.env":   "3503f44f4a3f0062",
		"packaging/network.env":  "c50dcad9e677e866",
	}
	shipped := map[string]string{}
	contents := string(harness.ReadFile(t, harness.RepoPath("goreleaser.yaml")))
	for _, entry := range regexp.MustCompile(`src: (\S+), dst: /etc/`).FindAllStringSubmatch(contents, -1) {
		shipped[entry[1]] = fmt.Sprintf("%.8x", sha256.Sum256(harness.ReadFile(t, harness.RepoPath(entry[1]))))
	}
	require.Equal(t, released, shipped, "explain a new setting in config/tfstate.yaml or the manual instead")
}
