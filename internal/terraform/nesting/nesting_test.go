package nesting_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/terraform/nesting"
	"tfstate/internal/terraform/providers"
	"tfstate/internal/terraform/source"
	"tfstate/internal/terraform/tfconfig"
)

const refusal = "nested deeper than the limit"

func TestEveryWayToNestIsCounted(t *testing.T) {
	for _, piece := range []string{"[", "[1,", "(", "{a=", `{"a":`, "-", "!", `"${`, "a?a:", "a?(1):", "a[*]-", "[*]", "[a]", "1+", "a&&"} {
		require.ErrorContains(t, nesting.Check([]byte("a="+strings.Repeat(piece, 10_001))), refusal, piece)
	}
	require.ErrorContains(t, nesting.Check([]byte(`a="`+strings.Repeat("%{if a}", 10_001))), refusal)
	require.ErrorContains(t, nesting.Check([]byte(`{"a":"${","b":`+strings.Repeat("[", 10_001))), refusal)
	// Each sum is the first operand of the next.
	sums := strings.Repeat("(", 100) + "1" + strings.Repeat(strings.Repeat("+1", 100)+")", 100)
	require.ErrorContains(t, nesting.Check([]byte("a="+sums)), refusal)
}

func TestALongFileIsNotADeepOne(t *testing.T) {
	for _, piece := range []string{"a = -1\n", "b {\n c = d ? [-1] : e[*].f\n}\n", "-1,", "b {}\n", "a = b[0] + 1\n", `"a": {"b": -1},`} {
		require.NoError(t, nesting.Check([]byte(strings.Repeat(piece, 10_001))), piece)
	}
	require.NoError(t, nesting.Check([]byte("a = {\n"+strings.Repeat("k: [1]\n", 10_001)+"}")))
	require.ErrorContains(t, nesting.Check([]byte("a = {for k in b: k => "+strings.Repeat("1 +\n", 10_001)+"1}")), refusal)
}

func TestThoseWhoParseAskFirst(t *testing.T) {
	deep := []byte("a = " + strings.Repeat("[", 20_000))
	_, err := providers.Pins("lock.hcl", deep)
	require.ErrorContains(t, err, refusal)
	config, err := tfconfig.Read([]source.File{{Path: "main.tf", Data: deep}}, ".", tfconfig.Tofu)
	require.NoError(t, err)
	require.Contains(t, config.Unread[0].Reason, refusal)
}
