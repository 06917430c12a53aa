package bench

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/e2e/harness"
	"tfstate/internal/mirror/origin/origintest"
)

const oversizedCap = 1 << 30

// endless repeats one byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func answerEndlessly(w http.ResponseWriter, _ *http.Request) { _, _ = io.CopyN(w, endless(' '), 4<<30) }

// oversized is a request past a limit, and the words by which its refusal names that limit.
type oversized struct {
	name, method, path string
	// start begins the body. If more is set, up to 4 GiB of that byte follow, with no length announced.
	start []byte
	more  endless
	want  string
}

func (o oversized) send(b *testing.B, c harness.HTTPClient) error {
	var body io.Reader = bytes.NewReader(o.start)
	if o.more != 0 {
		body = io.MultiReader(body, io.LimitReader(o.more, 4<<30))
	}
	reply, err := c.Stream(b.Context(), o.method, o.path, body)
	toldToRetry := reply.Status == 503 && reply.Header.Get("Retry-After") != ""
	if toldToRetry || bytes.Contains(reply.Body, []byte(o.want)) {
		return nil
	}
	if err != nil && o.more != 0 {
		return errCutOff
	}
	return errors.Join(fmt.Errorf("%s: %d %.300s", o.name, reply.Status, reply.Body), err)
}

// errCutOff is what a client may get in place of the answer, if it is still sending by then.
var errCutOff = errors.New("the connection was closed")

// manyValues returns JSON of about this size, with a list whose elements are as short as can be.
func manyValues(key string, size int) []byte {
	return []byte(`{"` + key + `":[` + strings.Repeat("0,", size/2-20) + "0]}")
}

// manyFiles returns a zip file that lists three million.
func manyFiles(b *testing.B) []byte {
	var file bytes.Buffer
	zipper := zip.NewWriter(&file)
	for range 3_000_000 {
		_, err := zipper.CreateRaw(&zip.FileHeader{Name: "a"})
		require.NoError(b, err)
	}
	require.NoError(b, zipper.Close())
	return file.Bytes()
}

// largeWhenUnpacked returns the beginning of a tar.gz whose one file has 100 GiB.
func largeWhenUnpacked(b *testing.B) []byte {
	var file bytes.Buffer
	compressor := gzip.NewWriter(&file)
	require.NoError(b, tar.NewWriter(compressor).WriteHeader(&tar.Header{Name: "main.tf", Size: 100 << 30}))
	require.NoError(b, compressor.Close())
	return file.Bytes()
}

func oversizedRequests(b *testing.B, uploadPath string) []oversized {
	const workspace, module = "/api/v2/workspaces/ws-YWNtZS9hcHA", "/api/v1/registry/module?name=a/b/c&version=1.0.0"
	zipped := manyFiles(b)
	id := origintest.Provider("some", "1.0.0")
	archive := url.Values{"name": {id.Name}, "version": {id.Version}, "platform": {id.Platform}, "sha256": {fmt.Sprintf("%x", sha256.Sum256(zipped))}}
	const providers = "/mirror/providers/" + origintest.Registry + "/acme/"
	return []oversized{
		{name: "follow-values", method: "PUT", path: "/api/v1/chain/follow", start: manyValues("varFiles", 16<<20), want: "100,000 JSON values"},
		{name: "policy-values", method: "PUT", path: "/api/v1/policy?name=a", start: manyValues("files", 4<<20), want: "100,000 JSON values"},
		{name: "tag-values", method: "POST", path: workspace + "/relationships/tags", start: manyValues("data", 1<<20), want: "100,000 JSON values"},
		{name: "follow", method: "PUT", path: "/api/v1/chain/follow", more: ' ', want: "16 MiB"},
		{name: "compare", method: "POST", path: "/api/v1/chain/compare?chain=a", more: ' ', want: "16 MiB"},
		{name: "workspace", method: "POST", path: "/api/v1/workspace?name=acme/app", more: ' ', want: "512 KiB"},
		{name: "logout", method: "POST", path: "/api/v1/sessions/end", more: ' ', want: "64 KiB"},
		{name: "oauth", method: "POST", path: api.OAuthTokenPath, more: 'a', want: "4.0 KiB"},
		{name: "webhook", method: "POST", path: "/hooks/push", more: ' ', want: "25 MiB"},
		{name: "run", method: "POST", path: "/api/v2/runs", more: ' ', want: "1.0 MiB"},
		{name: "save", method: "POST", path: workspace + "/state-versions", start: []byte(`{"data":{"attributes":{"json-state":"`), more: 'A', want: "129 MiB"},
		{name: "save-rest", method: "POST", path: workspace + "/state-versions", start: []byte(`{"data":`), more: '[', want: "1.0 MiB"},
		{name: "plan", method: "POST", path: "/api/v1/policy/evaluate?chain=a&module=b", more: ' ', want: "64 MiB"},
		{name: "module", method: "PUT", path: module, start: largeWhenUnpacked(b), want: "256 MiB"},
		{name: "module-docs", method: "PUT", path: module + "&docs_size=4000000000", more: ' ', want: "4.0 MiB"},
		{name: "archive-files", method: "PUT", path: "/api/v1/mirror/archive?" + archive.Encode(), start: zipped, want: "list of files"},
		{name: "upload", method: "PUT", path: uploadPath, more: ' ', want: "upload is larger than the limit of 1.0 GiB"},
		{name: "registry", method: "GET", path: providers + "endless/index.json", want: "32 MiB"},
		{name: "registry-values", method: "GET", path: providers + "values/index.json", want: "1,000,000 JSON values"},
	}
}

// BenchmarkOversizedRequests sends requests that are past a limit, eight at once, to a member that has 1 GiB.
// It also has that member ask a registry whose answers are too large. Each figure is the member's peak so far.
func BenchmarkOversizedRequests(b *testing.B) {
	limit := memoryLimitCommand(b, oversizedCap)
	internet := origintest.Start(b)
	const versions = origintest.Registry + "/v1/providers/acme/%s/versions"
	internet.Put(fmt.Sprintf(versions, "values"), manyValues("versions", 32<<20))
	internet.Handle(fmt.Sprintf(versions, "endless"), answerEndlessly)
	member := harness.NewSingleMember(b, append(internet.Env(),
		"TFSTATE_CLUSTER_QUOTA=64MiB", "TFSTATE_LIMITS_STATE_SIZE=16MiB", "TFSTATE_MIRROR_UPSTREAM=true", "TFSTATE_MIRROR_ALLOWED_HOSTS=*.example.test")...)
	member.Program = append(limit, member.Program...)
	member.Start()
	member.WaitReady()
	admin := member.Admin()
	admin.HTTP.Timeout *= 5
	admin.Want(200, "PUT", "/api/v1/policy?name=all", []byte(`{"files":[{"path":"main.rego","text":"package main\ndeny contains 1 if input.a"}]}`))

	for _, request := range oversizedRequests(b, newConfiguration(b, admin).uploadPath) {
		atOnce := 8
		if len(request.start) > 100<<20 {
			atOnce = 2 // each goes to the disk first
		}
		outcomes := make([]error, atOnce)
		var senders sync.WaitGroup
		for i := range outcomes {
			senders.Go(func() { outcomes[i] = request.send(b, admin) })
		}
		senders.Wait()
		for _, err := range outcomes {
			if errors.Is(err, errCutOff) {
				assert.Contains(b, member.Log(), request.want, request.name)
			} else {
				assert.NoError(b, err)
			}
		}
		report(b, peakMemoryOf(member), "peak-MiB-after-"+request.name)
	}
	admin.Want(200, "GET", "/readyz", nil)
}
