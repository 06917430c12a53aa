package federated

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/auth/acl"
	"tfstate/internal/config"
)

// FuzzGrantTemplate checks that no value of a claim gives a grant over the names of another value.
func FuzzGrantTemplate(f *testing.F) {
	f.Add("write:prod/${team}/*", "net", "net/db")
	f.Add("read:${team}", "a", "*")
	f.Add("admin:team-${a}/${b}-x/*", "a", "a-x")
	f.Add("write:${team}/*", "secrets", "b")
	f.Fuzz(func(t *testing.T, text, own, other string) {
		template, err := parseGrantTemplate(config.Text{Value: text})
		if err != nil || len(template.names) == 0 || own == other {
			return
		}
		mine, mineErr := template.fill(slices.Repeat([]string{own}, len(template.names)))
		theirs, theirsErr := template.fill(slices.Repeat([]string{other}, len(template.names)))
		if mineErr != nil || theirsErr != nil {
			return
		}
		require.NotEqual(t, acl.Everything, mine)
		require.False(t, mine.Allows(theirs.Right, strings.ReplaceAll(theirs.Pattern, "*", "x")), "%s covers %s", mine, theirs)
	})
}
