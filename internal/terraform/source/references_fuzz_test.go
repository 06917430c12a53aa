package source

import (
	"encoding/json"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

// FuzzReferences checks that a module's call is found in HCL and in JSON alike, whatever follows it.
func FuzzReferences(f *testing.F) {
	f.Add("shared/net", "}} module \"b\" { source = \"./b\" /* ../c")
	f.Add("a", `x = "${path.module}/../a b/${c}"`)
	plain := regexp.MustCompile(`^[\w./ -]*$`)
	f.Fuzz(func(t *testing.T, folder, rest string) {
		if !plain.MatchString(folder) {
			return
		}
		called := "../" + folder
		inHCL := findReferences("main.tf", []byte("module \"a\" {\n  source = \""+called+"\"\n}\n"+rest))
		require.Contains(t, inHCL.modules, called)
		quoted, err := json.Marshal(rest)
		require.NoError(t, err)
		inJSON := findReferences("main.tf.json", []byte(`{"module":{"a":{"source":"`+called+`","other":`+string(quoted)+`}}}`))
		require.Equal(t, []string{called}, inJSON.modules)
	})
}
