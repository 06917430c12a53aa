package jsonlimit

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheRefusalNamesTheLimit(t *testing.T) {
	text := []byte("[" + string(bytes.Repeat([]byte("0,"), 999)) + "0]")
	require.NoError(t, Check("the list", text, 1001))
	require.EqualError(t, Check("the list", text, 1000), "the list has more than the limit of 1,000 JSON values")
}

// countByDecoder reads one value with encoding/json.
func countByDecoder(t *testing.T, decoder *json.Decoder) int {
	token, err := decoder.Token()
	require.NoError(t, err)
	if _, isContainer := token.(json.Delim); !isContainer {
		return 1
	}
	inside := 0
	for decoder.More() {
		if token == json.Delim('{') {
			countByDecoder(t, decoder) // the key
		}
		inside += countByDecoder(t, decoder)
	}
	_, err = decoder.Token()
	require.NoError(t, err)
	return 1 + max(inside, 1)
}

func FuzzCountAgreesWithTheDecoder(f *testing.F) {
	for _, text := range []string{`1`, `[]`, `{"a":[1,{},"x,[{"],"b\",":"\\"}`, `["\\\"",2]`, `"\`} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		counted := count(text)
		if json.Valid(text) {
			decoder := json.NewDecoder(bytes.NewReader(text))
			decoder.UseNumber()
			require.Equal(t, countByDecoder(t, decoder), counted)
		}
	})
}
