package target

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/config"
)

func openTestS3(t *testing.T, query string) *s3 {
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", "")
	t.Setenv("AWS_ACCESS_KEY_ID", "key")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
	opened, err := openS3(config.OffsiteTarget{URL: &url.URL{Scheme: "s3", Host: "bucket", RawQuery: query}}, maxListed)
	require.NoError(t, err)
	t.Cleanup(opened.Close)
	return opened
}

// Signing an address makes no request.
func TestTheRegionThatRequestsAreSignedFor(t *testing.T) {
	t.Setenv("AWS_DEFAULT_REGION", "")
	for _, test := range []struct{ query, variable, want string }{
		{"endpoint=https://s3.eu-central-1.amazonaws.com", "", "eu-central-1"},
		{"endpoint=https://s3.eu-central-1.amazonaws.com", "us-west-2", "eu-central-1"},
		{"endpoint=https://s3.eu-central-1.amazonaws.com&region=eu-west-1", "", "eu-west-1"},
		{"endpoint=https://s3.amazonaws.com", "us-west-2", "us-west-2"},
		{"endpoint=https://s3.invalid", "", "us-east-1"},
	} {
		t.Setenv("AWS_REGION", test.variable)
		opened := openTestS3(t, test.query)
		opened.transport.Proxy = func(*http.Request) (*url.URL, error) { return nil, errors.New("no request may be made") }
		signed, err := opened.client.PresignedGetObject(t.Context(), "bucket", "a", time.Minute, nil)
		require.NoError(t, err)
		require.Contains(t, signed.Query().Get("X-Amz-Credential"), "/"+test.want+"/", test)
	}
}

func TestAllButAnUploadIsRepeatedAfterAHiccup(t *testing.T) {
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case requests.Add(1)%2 == 1:
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.Method == http.MethodDelete:
			w.WriteHeader(http.StatusNoContent)
		case r.URL.Query().Has("list-type"):
			_, _ = io.WriteString(w, "<ListBucketResult><Contents><Key>a</Key></Contents></ListBucketResult>")
		default:
			w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
			_, _ = io.WriteString(w, "content")
		}
	}))
	defer server.Close()
	opened := openTestS3(t, "endpoint="+server.URL)

	content, err := opened.Get(t.Context(), "a")
	require.NoError(t, err)
	require.Equal(t, "content", string(content))
	listed, err := opened.List(t.Context(), "", "")
	require.NoError(t, err)
	require.Len(t, listed, 1)
	require.NoError(t, opened.Remove(t.Context(), "a"))
	require.EqualValues(t, 6, requests.Load())

	require.Error(t, opened.Put(t.Context(), "b", content))
	require.EqualValues(t, 7, requests.Load())
}

func TestAnObjectThatIsAnnouncedAsTooLargeIsNotRead(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Last-Modified", time.Now().UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Length", strconv.Itoa(MaxObject+1))
	}))
	defer server.Close()
	_, err := openTestS3(t, "endpoint="+server.URL).Get(t.Context(), "a")
	require.ErrorContains(t, err, "larger than 128 MiB")
}
