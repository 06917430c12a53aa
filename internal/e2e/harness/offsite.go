package harness

import (
	"encoding/json"
	"fmt"
	"time"
)

// OffsiteTo is the setting for an off-site copy at one URL.
func OffsiteTo(url string) string { return fmt.Sprintf("TFSTATE_BACKUP_OFFSITE=[{url: %q}]", url) }

// WaitCopied waits until an off-site target lists a change that is not older than since, and can restore it.
// Source is the target's URL, and the flags that it needs.
func (m *Member) WaitCopied(since time.Time, source ...string) {
	m.TB.Helper()
	Eventually(m.TB, func() error {
		result := m.CLI(append([]string{"backup", "list", "--json"}, source...)...)
		// The tests of package offsite import this one, so its type cannot be used.
		var copies []struct {
			Problems []string
			Periods  []struct{ Until time.Time }
		}
		_ = json.Unmarshal([]byte(result.Stdout), &copies)
		if len(copies) == 1 && len(copies[0].Problems) == 0 && !copies[0].Periods[len(copies[0].Periods)-1].Until.Before(since) {
			return nil
		}
		time.Sleep(300 * time.Millisecond)
		return fmt.Errorf("the target has nothing since %s: %s", since, result.Output())
	})
}
