package install_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"path"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"tfstate/internal/problem"
	"tfstate/internal/terraform/install"
	"tfstate/internal/terraform/install/mirrortest"
)

func stoppedServer() string {
	server := httptest.NewServer(nil)
	server.Close()
	return server.URL
}

// tamperFunc answers a request in place of a mirror, given the body that the mirror would have sent.
type tamperFunc func(w http.ResponseWriter, r *http.Request, original []byte)

// tampered returns a finder whose mirror's answers for files with this extension pass through tamper.
func tampered(t *testing.T, extension string, tamper tamperFunc) install.Finder {
	t.Setenv("PATH", t.TempDir())
	mirror, key := mirrortest.Handler(t, releases("terraform", "1.9.0")...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Ext(r.URL.Path) != extension {
			mirror.ServeHTTP(w, r)
			return
		}
		original := httptest.NewRecorder()
		mirror.ServeHTTP(original, r)
		w.Header().Set("Content-Type", original.Header().Get("Content-Type"))
		tamper(w, r, original.Body.Bytes())
	}))
	t.Cleanup(server.Close)
	return install.Finder{Dir: t.TempDir(), Mirror: server.URL, MirrorKey: key}
}

func TestParallelInstallsDownloadOnce(t *testing.T) {
	var downloads atomic.Int32
	finder := tampered(t, ".zip", func(w http.ResponseWriter, _ *http.Request, original []byte) {
		downloads.Add(1)
		_, _ = w.Write(original)
	})
	var group errgroup.Group
	found := make([]install.Binary, 10)
	for i := range found {
		group.Go(func() (err error) {
			found[i], err = finder.Find(t.Context(), "terraform", "~> 1.9")
			return err
		})
	}
	require.NoError(t, group.Wait())
	require.EqualValues(t, 1, downloads.Load())
	for _, binary := range found {
		require.Equal(t, found[0], binary)
	}
}

func TestBadReleaseIsRefused(t *testing.T) {
	for message, release := range map[string]mirrortest.Release{
		"does not match its signed checksum": {Binary: script("1.9.0"), BadChecksum: true},
		"in the archive is version 1.8.0":    {Binary: script("1.8.0")},
		"in the archive does not run":        {Binary: []byte("not a program")},
	} {
		release.Name, release.Version = "terraform", "1.9.0"
		err := refused(t, newFinder(t, release), "terraform", "")
		require.ErrorContains(t, err, message)
		require.Equal(t, problem.Damaged, problem.KindOf(err))
	}
}

func TestWrongKeyIsRefused(t *testing.T) {
	_, otherKey := mirrortest.Handler(t)
	for _, name := range []string{"terraform", "tofu"} {
		finder := newFinder(t, releases(name, "1.9.0")...)
		for _, key := range []string{otherKey, ""} {
			finder.MirrorKey = key
			err := refused(t, finder, name, "")
			require.ErrorContains(t, err, "cannot be verified with the trusted key")
			require.Contains(t, problem.HintOf(err), "TFSTATE_ENGINE_MIRROR_KEY or --engine-mirror-key")
		}
	}
	finder := newFinder(t)
	for key, message := range map[string]string{
		otherKey + ".missing":                  "no such file",
		"download_test.go":                     "not an armored OpenPGP public key",
		"-----BEGIN PGP PUBLIC KEY BLOCK-----": "as text, not as a path",
	} {
		finder.MirrorKey = key
		require.ErrorContains(t, refused(t, finder, "tofu", ""), message)
	}
}

func TestFaultyMirrorIsExplained(t *testing.T) {
	header := func(name, value string) tamperFunc {
		return func(w http.ResponseWriter, _ *http.Request, original []byte) {
			w.Header().Set(name, value)
			_, _ = w.Write(original)
		}
	}
	webPage := func(w http.ResponseWriter, _ *http.Request, _ []byte) { _, _ = w.Write([]byte("<html>")) }
	notFound := func(w http.ResponseWriter, r *http.Request, _ []byte) { http.NotFound(w, r) }
	for _, test := range []struct {
		extension string
		tamper    tamperFunc
		message   string
	}{
		{".zip", header("Content-Length", "100000"), "broke off"},
		{".json", webPage, "does not answer as a registry or a release site would, for /terraform/index.json"},
		{".sig", notFound, "answers 404 Not Found for /terraform/1.9.0/terraform_1.9.0_SHA256SUMS.sig"},
	} {
		require.ErrorContains(t, refused(t, tampered(t, test.extension, test.tamper), "terraform", ""), test.message)
	}
	find(t, tampered(t, ".zip", header("Transfer-Encoding", "chunked")), "terraform", "")
	find(t, tampered(t, ".zip", header("Content-Type", "application/octet-stream")), "terraform", "")
	find(t, tampered(t, ".json", header("Content-Type", "application/json; charset=utf-8")), "terraform", "")
}

func TestUnreachableMirror(t *testing.T) {
	finder := newFinder(t)
	finder.Mirror = stoppedServer()
	err := refused(t, finder, "tofu", "~> 1.9")
	require.ErrorContains(t, err, "need tofu ~> 1.9: none is on PATH")
	require.ErrorContains(t, err, "connection refused")
	require.Equal(t, problem.Unavailable, problem.KindOf(err))
	require.Equal(t, "install tofu ~> 1.9 on PATH, or name a mirror that has it with TFSTATE_ENGINE_MIRROR or --engine-mirror",
		problem.HintOf(err))
}

func TestMirrorPasswordIsSentAndNeverShown(t *testing.T) {
	finder := newFinder(t)
	mirror, key := mirrortest.Handler(t, releases("terraform", "1.9.0")...)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != "s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		http.StripPrefix("/engines", mirror).ServeHTTP(w, r)
	}))
	defer server.Close()
	host := server.Listener.Addr().String()
	finder.MirrorKey = key
	finder.Notify = func(message string) { require.NotContains(t, message, "s3cret") }

	for _, wrong := range []string{
		"http://ci:s3cret-old@" + host, "http://s3cret@" + host, "ci:s3cret@" + host,
		"http://" + host + "/s3cret@x", "http://" + host + "?token=s3cret",
	} {
		finder.Mirror = wrong
		err := refused(t, finder, "terraform", "")
		require.NotContains(t, err.Error()+problem.HintOf(err), "s3cret")
	}
	finder.Mirror = "http://ci:s3cret@" + host + "/engines/"
	require.NoError(t, install.CheckMirror(finder.Mirror))
	find(t, finder, "terraform", "")
}

func TestCancelledDownload(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	finder := tampered(t, ".zip", func(_ http.ResponseWriter, r *http.Request, _ []byte) {
		cancel()
		<-r.Context().Done()
	})
	_, err := finder.Find(ctx, "terraform", "")
	require.ErrorIs(t, err, context.Canceled)
	require.False(t, finder.Installed("terraform"))
}
