package providers

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATokenIsFoundWhereTheEnginesLook(t *testing.T) {
	home := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(home, ".terraform.d"), 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".terraformrc"), []byte(`credentials "a.test" { token = "from-rc" }`), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(home, ".terraform.d", "credentials.tfrc.json"),
		[]byte(`{"credentials": {"b.test": {"token": "from-login"}, "my-c.test": {"token": "loses"}}}`), 0o600))
	config, err := ReadCLIConfig(Module{Engine: "terraform", Env: []string{"HOME=" + home, "TF_TOKEN_my__c_test=from-variable"}})
	require.NoError(t, err)
	for host, want := range map[string]string{"a.test": "from-rc", "b.test": "from-login", "my-c.test": "from-variable", "d.test": ""} {
		require.Equal(t, want, config.Token(host), host)
	}
}
