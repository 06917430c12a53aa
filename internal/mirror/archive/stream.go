package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
)

// ErrMismatch is the cause when bytes are not those that their SHA-256 stands for.
var ErrMismatch = errors.New("it does not match its SHA-256")

// Verifying returns a reader of size bytes of r. It holds back the last of them unless all have this SHA-256,
// so that whoever reads from it never gets the whole of a wrong archive.
func Verifying(r io.Reader, sum string, size int64) io.Reader {
	return &verifier{source: r, hash: sha256.New(), sum: sum, remaining: size}
}

type verifier struct {
	source    io.Reader
	hash      hash.Hash
	sum       string
	remaining int64
	err       error
}

func (v *verifier) Read(p []byte) (int, error) {
	if v.err != nil {
		return 0, v.err
	}
	n, err := v.source.Read(p[:min(int64(len(p)), v.remaining)])
	v.hash.Write(p[:n])
	v.remaining -= int64(n)
	switch {
	case v.remaining == 0 && hex.EncodeToString(v.hash.Sum(nil)) == v.sum:
		v.err = io.EOF
		return n, nil
	case v.remaining == 0, errors.Is(err, io.EOF):
		v.err = ErrMismatch
		return 0, v.err
	}
	return n, err
}

// ReadCloser joins a reader with the means to close what it reads from.
type ReadCloser struct {
	io.Reader
	CloseFunc func() error
}

// Close implements io.Closer.
func (r ReadCloser) Close() error { return r.CloseFunc() }
