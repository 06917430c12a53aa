package origin

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/mirror/origin/origintest"
	"tfstate/internal/problem"
	"tfstate/internal/terraform/install/mirrortest"
	"tfstate/internal/terraform/providers"
)

// Every client here has the stand-in's transport, which dials nothing but loopback, whatever the host.

var some = origintest.Provider("some", "1.0.0")

func fetch(t *testing.T, c *Client, id api.ArchiveID) ([]byte, error) {
	download, err := c.Locate(t.Context(), id)
	if err != nil {
		return nil, err
	}
	body, err := c.Open(t.Context(), download)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content, err := io.ReadAll(body)
	require.Equal(t, fmt.Sprintf("%x", sha256.Sum256(content)), download.SHA256)
	return content, err
}

// rewrite changes the document at an address.
func rewrite(internet *origintest.Internet, address, pattern, replacement string) {
	served := httptest.NewRecorder()
	internet.Handle(address, nil)(served, &http.Request{Method: "GET"})
	internet.Put(address, regexp.MustCompile(pattern).ReplaceAll(served.Body.Bytes(), []byte(replacement)))
}

const keyList = `"gpg_public_keys":\[.*\]`

func TestAProviderMustBeSigned(t *testing.T) {
	t.Parallel()
	internet := origintest.Start(t, providers.TofuHost)
	c := &Client{Transport: internet.Transport}
	archive := internet.ReleaseStub(some)
	got, err := fetch(t, c, some)
	require.NoError(t, err)
	require.Equal(t, archive, got)

	stranger := origintest.Start(t)
	sums := fmt.Appendf(nil, "%x  %s\n", sha256.Sum256(archive), some.FileName())
	for _, fault := range []struct {
		cause string
		make  func()
	}{
		{"not signed with any key", func() { internet.Put(origintest.AddressOf(some)+".sig", stranger.Sign(sums)) }},
		{"not signed with any key", func() { internet.Put(origintest.AddressOf(some)+".sums", append(sums, '\n')) }},
		{"not signed with any key", func() { rewrite(internet, origintest.PackageAddressOf(some), keyList, `"gpg_public_keys":[]`) }},
		{"not among the signed", func() { rewrite(internet, origintest.PackageAddressOf(some), `"shasum":"....`, `"shasum":"0000`) }},
		{"gives no signature", func() { rewrite(internet, origintest.PackageAddressOf(some), "shasums_signature_url", "x") }},
		{"not answer as a registry", func() { internet.Put(origintest.PackageAddressOf(some), []byte("<html>")) }},
		{"the registry does not have", func() { internet.Handle(origintest.PackageAddressOf(some), nil) }},
	} {
		internet.Release(some, archive)
		fault.make()
		_, err := c.Locate(t.Context(), some)
		require.ErrorContains(t, err, fault.cause)
	}

	unsigned := api.ArchiveID{Name: providers.TofuHost + "/acme/some", Version: "1.0.0", Platform: "linux_arm64"}
	internet.ReleaseStub(unsigned)
	rewrite(internet, origintest.PackageAddressOf(unsigned), keyList, `"gpg_public_keys":[]`)
	download, err := c.Locate(t.Context(), unsigned)
	require.NoError(t, err)
	require.Equal(t, "the registry's checksum", download.Checked)
}

func TestOnlyListedHostsAreAskedAndOnlyTheRegistryGetsItsToken(t *testing.T) {
	t.Parallel()
	const unlisted = "unlisted.test"
	internet := origintest.Start(t, unlisted)
	c := &Client{
		Transport: internet.Transport,
		Allow:     func(address *url.URL) bool { return strings.HasSuffix(address.Host, ".example.test") },
		Token:     func(host string) string { return "for-" + host },
	}
	internet.ReleaseStub(some)
	var offer http.HandlerFunc
	tokens := make(chan string, 2)
	offer = internet.Handle(origintest.PackageAddressOf(some), func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		offer(w, r)
	})
	internet.Handle(origintest.AddressOf(some), func(w http.ResponseWriter, r *http.Request) {
		tokens <- r.Header.Get("Authorization")
		http.Redirect(w, r, "https://"+unlisted+"/file?secret=planted", http.StatusFound)
	})
	_, err := fetch(t, c, some)
	require.EqualError(t, err, `the mirror may not fetch from "unlisted.test"`)
	require.Equal(t, []string{"Bearer for-" + origintest.Registry, ""}, []string{<-tokens, <-tokens})

	_, err = c.Versions(t.Context(), unlisted+"/acme/some")
	require.Equal(t, problem.Forbidden, problem.KindOf(err))
	require.Zero(t, internet.Requests(unlisted+"/file")+internet.Requests(unlisted+"/.well-known/terraform.json"))
}

func TestAnEngineMustBeSignedByItsMaker(t *testing.T) {
	t.Parallel()
	internet := origintest.Start(t, origintest.TofuHosts...)
	id := api.ArchiveID{Name: "tofu", Version: "1.9.0", Platform: "darwin_arm64"}
	archive := origintest.Zip(t, id, []byte("tofu"))
	internet.ReleaseTofu(id, archive)
	c := &Client{Transport: internet.Transport}
	_, err := c.Locate(t.Context(), id)
	require.ErrorContains(t, err, "not signed with the trusted key")

	c.EngineKey = internet.KeyFile
	listed, err := c.Versions(t.Context(), "tofu")
	require.NoError(t, err)
	require.Equal(t, []api.ArchiveID{id}, listed)
	got, err := fetch(t, c, id)
	require.NoError(t, err)
	require.Equal(t, archive, got)
	id.Platform = "plan9_mips"
	_, err = c.Locate(t.Context(), id)
	require.ErrorContains(t, err, "was not released for plan9_mips")
}

func TestAnEngineFromHashiCorpsLayout(t *testing.T) {
	t.Parallel()
	address, keyFile := mirrortest.Serve(t, mirrortest.Release{Name: "terraform", Version: "1.9.0"}, mirrortest.Release{Name: "terraform", Version: "1.10.0"},
		mirrortest.Release{Name: "terraform", Version: "1.11.0-rc1"})
	c := &Client{EngineMirror: address, EngineKey: keyFile}
	listed, err := c.Versions(t.Context(), "terraform")
	require.NoError(t, err)
	for constraint, want := range map[string]string{"": "1.10.0", "~> 1.9.0": "1.9.0", "> 2": ""} {
		got, err := Newest(listed, constraint, api.ThisPlatform)
		require.NoError(t, err)
		require.Equal(t, want, got, constraint)
	}
	id := api.ArchiveID{Name: "terraform", Version: "1.9.0", Platform: api.ThisPlatform}
	_, err = fetch(t, c, id)
	require.NoError(t, err)

	c.EngineKey = ""
	_, err = c.Locate(t.Context(), id)
	require.ErrorContains(t, err, "not signed with the trusted key")
}

func TestAProbeEndsByItselfIfNothingAnswers(t *testing.T) {
	t.Parallel()
	through := func(proxy string) func(string) string {
		return func(name string) string { return map[string]string{"https_proxy": proxy}[name] }
	}
	require.NoError(t, Probe(t.Context(), origintest.Registry, through(origintest.Start(t).ProxyURL)))

	silent := httptest.NewUnstartedServer(nil) // It takes connections, and reads nothing.
	defer silent.Close()
	require.ErrorContains(t, Probe(t.Context(), origintest.Registry, through("http://"+silent.Listener.Addr().String())), "it does not answer")
}
