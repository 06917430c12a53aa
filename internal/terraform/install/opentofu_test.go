package install

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/terraform/release"
)

// The stand-in's transport dials nothing but loopback, whatever the host.
func TestOpenTofuLayout(t *testing.T) {
	internet := origintest.Start(t, origintest.TofuHosts...)
	id := api.ArchiveID{Name: tofu, Version: "1.9.0", Platform: platform}
	internet.ReleaseTofu(id, origintest.Zip(t, id, []byte("#!/bin/sh\necho 'OpenTofu v1.9.0'\n")))
	install := func(keyFile string) (Binary, error) {
		site, err := release.NewSite(release.Web{Transport: internet.Transport}, tofu, "", keyFile)
		require.NoError(t, err)
		return Finder{Dir: t.TempDir()}.installFrom(t.Context(), webSite{site}, tofu, requirement{})
	}

	binary, err := install(internet.KeyFile)
	require.NoError(t, err)
	require.FileExists(t, binary.Path)
	_, err = os.Stat(filepath.Join(filepath.Dir(binary.Path), id.FileName()))
	require.ErrorIs(t, err, os.ErrNotExist, "the archive is not kept")

	_, err = install("")
	require.ErrorIs(t, err, errSignature)

	archive := "github.com/opentofu/opentofu/releases/download/v1.9.0/" + id.FileName()
	internet.Put(archive, []byte("another file"))
	_, err = install(internet.KeyFile)
	require.ErrorIs(t, err, errChecksum)
	internet.Handle(archive, nil)
	_, err = install(internet.KeyFile)
	require.ErrorContains(t, err, "/v1.9.0/"+id.FileName())
}
