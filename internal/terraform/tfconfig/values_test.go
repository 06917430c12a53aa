package tfconfig

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
	"tfstate/internal/terraform/source"
)

func TestAVarFileReadsTheSameHoweverItIsSaved(t *testing.T) {
	t.Parallel()
	for name, text := range map[string]string{
		"a.tfvars":      "city = \"Zürich\"\nsizes = { big = 12345678901234567890, none = null }\n",
		"a.tfvars.json": "{\"city\": \"Zürich\",\n\"sizes\": {\"big\": 12345678901234567890, \"none\": null}}\n",
		"A.TFVARS.JSON": "{\"city\": \"Zürich\",\n\"sizes\": {\"big\": 12345678901234567890, \"none\": null}}\n",
	} {
		for encoding, saved := range fixture.Encodings([]byte(text)) {
			values, err := ReadValues(source.File{Path: name, Data: saved})
			require.NoError(t, err, encoding)
			require.Equal(t, Values{
				"city":  {JSON: []byte(`"Zürich"`), Where: name + ":1"},
				"sizes": {JSON: []byte(`{"big":12345678901234567890,"none":null}`), Where: name + ":2"},
			}, values, encoding)
		}
	}
}

func TestAMistakeInAVarFileIsNotQuoted(t *testing.T) {
	t.Parallel()
	for _, line := range []string{`p = "hunter2`, "p = hunter2", `p = upper("hunter2")`, `p "hunter2" {}`, "a = \"hunter2\"", "p = 1/0"} {
		_, err := ReadValues(source.File{Path: "a.tfvars", Data: []byte("a = 1\n" + line + "\n")})
		require.ErrorContains(t, err, "a.tfvars:2", line)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestPresetsWinInTheEnginesOrder(t *testing.T) {
	t.Parallel()
	presets := Presets([]source.File{
		{Path: "m/a.auto.tfvars", Data: []byte("x = 1\ny = 1")},
		{Path: "m/b.auto.tfvars.json", Data: []byte(`{"y": 2}`)},
		{Path: "m/other.tfvars", Data: []byte("z = 3")},
		{Path: "m/terraform.tfvars", Data: []byte("x = 4\nz = 4")},
	}, "m")
	require.Equal(t, Values{
		"x": {JSON: []byte("1"), Where: "a.auto.tfvars:1"},
		"y": {JSON: []byte("2"), Where: "b.auto.tfvars.json:1"},
		"z": {JSON: []byte("4"), Where: "terraform.tfvars:2"},
	}, presets)
}
