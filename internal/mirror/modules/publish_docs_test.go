package modules

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestDocsThatWouldSwellInMemoryAreRefused(t *testing.T) {
	t.Parallel()
	check := func(folders int) error {
		text := `{"folders":[{}` + strings.Repeat(",{}", folders-1) + "]}"
		return checkDocs(strings.NewReader(text), int64(len(text)))
	}
	require.NoError(t, check(1000))
	require.ErrorContains(t, check(1_000_000), "too many inputs and outputs")
}
