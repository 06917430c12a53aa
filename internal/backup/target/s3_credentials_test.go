package target

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/stretchr/testify/require"

	"tfstate/internal/e2e/fixture"
)

const savedCredentials = "[default]\naws_access_key_id = KEY # for backups\naws_secret_access_key = se#cr;et/+\n"

func requireCredentials(t *testing.T, found *credentials.Credentials, key, saved string) {
	t.Helper()
	value, err := found.GetWithContext(nil)
	require.NoError(t, err, saved)
	require.Equal(t, credentials.Value{AccessKeyID: key, SecretAccessKey: "se#cr;et/+", SignerType: credentials.SignatureV4}, value, saved)
}

func TestACredentialsFileWorksHoweverItWasSaved(t *testing.T) {
	t.Setenv("AWS_PROFILE", "")
	path := filepath.Join(t.TempDir(), "credentials")
	for _, lineEnd := range []string{"\n", "\r\n"} {
		for saved, content := range fixture.Encodings([]byte(strings.ReplaceAll(savedCredentials, "\n", lineEnd))) {
			require.NoError(t, os.WriteFile(path, content, 0o600))
			found, err := s3Credentials(path)
			require.NoError(t, err, saved)
			requireCredentials(t, found, "KEY", saved)

			require.NoError(t, os.WriteFile(path, []byte(strings.Replace(savedCredentials, "KEY", "NEW", 1)), 0o600))
			requireCredentials(t, found, "NEW", "replaced while it is in use")
		}
	}
}

func TestCredentialsFromAScriptWithWindowsLineEnds(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "KEY\r")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "se#cr;et/+\r")
	t.Setenv("AWS_SESSION_TOKEN", "\r")
	found, err := s3Credentials("")
	require.NoError(t, err)
	requireCredentials(t, found, "KEY", "in variables")
}
