package cloud

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/problem"
)

// someBytes is "+/8/Pg==" in base64, which has every character that an encoder might escape.
const someBytes = "\xfb\xff?>"

var goodBodies = []string{
	`{"data":{"type":"state-versions","attributes":{"force":false,"json-state":"e30=","json-state-outputs":"e30=","state":"+/8/Pg=="}}}`,
	"\ufeff" + `{"data":{"attributes":{"state":"+/8/Pg=="}}}`,
	"{\r\n \"data\" : {\"attributes\": { \"state\" :\t\"+/8/Pg==\" , \"json-state\": \"a\\\"\\\\\" } }\r\n}\r\n",
	`{"data":{"attributes":{"state":"\u002B\/8\/\r\nPg\u003d\u003d\n"}}}`,
	`{"data":{"attributes":{"lineage":"\"state\":\"{[\\","x":{"state":"no"},"y":["state","no"],"state":"+/8/Pg=="},"relationships":{"run":{}}}}`,
}

func readState(body io.Reader, limit int64) ([]byte, error) {
	state, err := openStateBody(body, limit)
	if err != nil {
		return nil, err
	}
	return io.ReadAll(state)
}

func TestTheStateIsFoundHoweverTheBodyIsWritten(t *testing.T) {
	for _, body := range goodBodies {
		state, err := readState(iotest.OneByteReader(strings.NewReader(body)), maxBody)
		require.NoError(t, err, body)
		assert.Equal(t, someBytes, string(state))

		for end := range len(strings.TrimSpace(body)) {
			_, err := readState(strings.NewReader(body[:end]), maxBody)
			require.Equal(t, problem.Invalid, problem.KindOf(err), body[:end])
			require.NotErrorIs(t, err, errNoState)
		}
	}
}

func TestABadBodyIsRefusedWithItsCause(t *testing.T) {
	for attributes, cause := range map[string]string{
		`"serial":1`:                    "param is missing",
		`"state":""`:                    "param is missing",
		`"state":null`:                  "param is missing",
		`"state":"{\"version\":4}"`:     "not base64",
		`"state":"e30"`:                 "not base64",
		`"state":{"version":4}`:         "not the JSON:API document",
		`"state":"e30=","state":"e30="`: "not the JSON:API document",
		`"State":"e30="`:                "not the JSON:API document",
		`"state":"e30=","md5":"00"`:     "does not match",
		`"lineage":"` + strings.Repeat("x", maxBody) + `"`:      "beside the state and its JSON",
		`"json-state":"` + strings.Repeat("x", 3*maxBody) + `"`: "larger than the limit",
	} {
		_, err := readState(strings.NewReader(`{"data":{"attributes":{`+attributes+`}}}`), 2*maxBody)
		require.ErrorContains(t, err, cause)
	}
	_, err := readState(strings.NewReader(`{"data":{"meta":{"state":"e30="}}}`), maxBody)
	require.ErrorContains(t, err, "not the JSON:API document")
}

// FuzzStateBody checks that a state which is accepted is the one that encoding/json finds.
func FuzzStateBody(f *testing.F) {
	for _, body := range goodBodies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		state, err := readState(bytes.NewReader(body), maxBody)
		if err != nil {
			require.Contains(t, []problem.Kind{problem.Invalid, problem.TooLarge}, problem.KindOf(err))
			return
		}
		var whole document[resource[stateAttributes]]
		if json.Unmarshal(body, &whole) != nil {
			return // The large strings may hold what JSON forbids, such as a line break.
		}
		want, err := io.ReadAll(base64.NewDecoder(base64.StdEncoding, iotest.OneByteReader(strings.NewReader(whole.Data.Attributes.State))))
		require.NoError(t, err)
		require.Equal(t, want, state)
	})
}

// BenchmarkStateBody reads a state of 48 MiB, with as much plain JSON before it.
func BenchmarkStateBody(b *testing.B) {
	large := strings.Repeat("AAAA", 16<<20)
	body := `{"data":{"attributes":{"json-state":"` + large + `","state":"` + large + `"}}}`
	b.SetBytes(48 << 20)
	b.ReportAllocs()
	for b.Loop() {
		state, err := openStateBody(strings.NewReader(body), 1<<30)
		require.NoError(b, err)
		_, err = io.Copy(io.Discard, state)
		require.NoError(b, err)
	}
}
