package backupcmd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/problem"
)

func FuzzMoment(f *testing.F) {
	for _, seed := range []string{
		"2026-03-01 09:14:05", "2026-03-01T09:14:05", "2026-03-02T12:00:00Z", "2026-03-02T08:14:05,25+01:00", "2027-01-01T00:00:00Z", "yesterday",
	} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseMoment(text, now)
		if err != nil {
			require.Equal(t, problem.Invalid, problem.KindOf(err))
			return
		}
		if text == "" {
			return
		}
		require.False(t, at.Truncate(time.Second).After(now))
		shown, err := parseMoment(at.Format(time.RFC3339), now)
		require.NoError(t, err)
		require.WithinRange(t, at.Truncate(time.Microsecond), shown.Truncate(time.Second), shown, "the second that is shown includes the moment")
	})
}
