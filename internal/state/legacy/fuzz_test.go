package legacy

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// Whatever the info key says, a read gives one whole version or a refusal that names the key.
func FuzzInfoKey(f *testing.F) {
	etcd := newSharedEtcd(f)
	versions := map[int64][]byte{1: doc(1), 2: doc(20_000)}
	for version, content := range versions {
		etcd.putChunked(realLayout, "app", int(version), content)
		f.Add(fmt.Appendf(nil, `{"Size":%d,"Count":%d,"Version":%d}`, len(content), (len(content)+49)/50, version))
	}
	f.Add([]byte(`{"Size":50,"Count":1,"Version":1}`))
	f.Add([]byte(`{"Size":9223372036854775807,"Count":9223372036854775807,"Version":1}`))
	f.Add([]byte(`{"Size":-1,"Count":null}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		old := oldState{head: &store.KeyValue{Key: []byte("app" + infoSuffix), Value: text}, chunks: "app" + chunksSuffix}
		content, _, err := old.read(t.Context(), etcd.Store.Foreign(), etcd.MaxSize)
		if err != nil {
			require.Contains(t, []problem.Kind{problem.Damaged, problem.TooLarge}, problem.KindOf(err), err)
			require.ErrorContains(t, err, old.key())
			return
		}
		info, _ := parseInfo(text)
		require.Equal(t, versions[*info.Version], content)
	})
}

// A state that is cut off must be reported as damaged, and not be passed over as some other program's key.
func FuzzCutOffState(f *testing.F) {
	for _, length := range []uint16{0, 1, 5, 20, 1000} {
		f.Add(uint8(3), "lineage", true, length)
		f.Add(uint8(2), "", false, length)
	}
	f.Fuzz(func(t *testing.T, version uint8, lineage string, indented bool, length uint16) {
		state := struct {
			Version int    `json:"version"`
			Engine  string `json:"terraform_version"`
			Serial  int    `json:"serial"`
			Lineage string `json:"lineage"`
		}{Version: int(version%4) + 1, Engine: "1.2.9", Lineage: lineage}
		whole, err := json.Marshal(state)
		start := len(`{"version":4`)
		if indented {
			whole, err = json.MarshalIndent(state, "", "  ")
			start = len("{\n  \"version\": 4")
		}
		require.NoError(t, err)
		cut := whole[:min(start+int(length), len(whole))]
		require.True(t, looksLikeState(cut), "%s", cut)
	})
}
