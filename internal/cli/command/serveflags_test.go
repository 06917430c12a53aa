package command

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/require"
)

func TestAClientCertificateGivenToAServerIsOnlyWarnedOf(t *testing.T) {
	t.Parallel()
	cmd := AddServeFlags(&cobra.Command{})
	var said strings.Builder
	cmd.SetErr(&said)
	require.NoError(t, cmd.ParseFlags([]string{"--data-dir", t.TempDir(), "--client-certificate", "ca.pem"}))
	_, err := LoadServeConfig(cmd)
	require.NoError(t, err)
	require.Contains(t, said.String(), "--client-certificate has no effect here")
}
