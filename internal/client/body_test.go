package client

import (
	"errors"
	"io"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// lateReader reads a little of a request's body, and keeps the rest for after the request has failed.
type lateReader struct {
	begun string
	rest  io.Reader
}

func (l *lateReader) RoundTrip(req *http.Request) (*http.Response, error) {
	begun, err := io.ReadAll(io.LimitReader(req.Body, 3))
	l.begun = string(begun)
	l.rest = req.Body
	return nil, errors.Join(err, errors.New("interrupted"))
}

func TestABodyIsNotReadAfterItsCallHasReturned(t *testing.T) {
	t.Parallel()
	transport := &lateReader{}
	c := newClient(Config{Servers: []string{"http://localhost"}}, transport)
	c.inProcess = true
	_, err := Call(t.Context(), c, api.UploadPart, api.UploadParams{Body: []byte("mapped")})
	require.Error(t, err)
	require.Equal(t, "map", transport.begun)
	_, err = io.ReadAll(transport.rest)
	require.ErrorIs(t, err, http.ErrBodyReadAfterClose)
}
