package policy

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

func TestAPolicyThatFailsIsCountedApartFromOneThatDenies(t *testing.T) {
	t.Parallel()
	s := newService(t)
	for name, rules := range map[string]string{
		"warns":  `warn contains "hm"`,
		"denies": `deny contains "no"`,
		"fails":  "size := input.a\nsize := input.b\ndeny contains \"large\" if size > 9",
	} {
		_, err := s.Put(t.Context(), admin, name, request(rules))
		require.NoError(t, err)
	}
	// The masked plan differs, so the policies are evaluated twice. That counts once.
	body := strings.NewReader(`{"a":1,"b":2}` + "\n" + `{"a":1,"b":3}`)
	_, err := s.Evaluate(t.Context(), admin, Plan{InstanceID: api.InstanceID{Chain: "shop", Instance: "prod"}, Module: "db", Body: body})
	require.NoError(t, err)
	require.Equal(t, []int64{1, 1, 1}, []int64{s.Counts.Passed.Load(), s.Counts.Denied.Load(), s.Counts.Failed.Load()})
}
