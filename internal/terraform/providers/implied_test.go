package providers

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEachSystemHasItsOwnImpliedFolders(t *testing.T) {
	module := Module{Engine: "terraform", Env: []string{"HOME=/h"}}
	require.Equal(t,
		[]string{"/m/terraform.d", "/h/.terraform.d", "/h/.local/share/terraform", "/usr/local/share/terraform", "/usr/share/terraform"},
		searchedFolders(module, "/m", "linux"))
	require.Equal(t,
		[]string{"/m/terraform.d", "/h/.terraform.d", "/h/Library/Application Support/io.terraform", "/Library/Application Support/io.terraform"},
		searchedFolders(module, "/m", "darwin"))
}
