package accesscmd

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/config"
)

func FuzzTime(f *testing.F) {
	for _, seed := range []string{"90m", "1d12h", "36500d", "-1h", "2026-03-02", "2026-03-02 09:14:05", "2026-03-02T08:14:05.5+01:00"} {
		f.Add(seed)
	}
	now := time.Date(2026, 3, 2, 12, 0, 0, 0, time.UTC)
	f.Fuzz(func(t *testing.T, text string) {
		at, err := parseTime(text, now)
		if err != nil || text == "" {
			return
		}
		later, err := parseTime(text, now.Add(time.Hour))
		require.NoError(t, err)
		if ago, err := config.ParseDuration(text); err == nil {
			require.Equal(t, ago, now.Sub(at))
			require.False(t, at.After(now))
		} else {
			require.True(t, at.Equal(later), "a date does not depend on the clock")
			require.Equal(t, text[:len(time.DateOnly)], at.Format(time.DateOnly))
		}
	})
}
