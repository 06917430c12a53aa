package command

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"strings"
	"sync/atomic"

	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// clientCertificate returns a function that loads the certificate, or nil if none is given.
// The files are read for each connection, so that a worker follows their renewal.
// While they do not match, as halfway through a renewal, the last good pair is used.
func clientCertificate(certFile, keyFile string) (func() (*tls.Certificate, error), error) {
	switch {
	case certFile == "" && keyFile == "":
		return nil, nil
	case certFile == "":
		return nil, problem.New(problem.Invalid, "a client key is given without its certificate").
			Hint("add --client-certificate or TFSTATE_CLIENT_CERTIFICATE")
	case strings.Contains(certFile+keyFile, "-----BEGIN"):
		return nil, problem.New(problem.Invalid, "the client certificate and its key are given as the paths of files, not as their content").
			Hint("only Terraform's TF_HTTP_CLIENT_* variables take the content")
	}
	keyFile = cmp.Or(keyFile, certFile)
	first, err := keyring.LoadPair(certFile, keyFile)
	if err != nil {
		return nil, err
	}
	var lastGood atomic.Pointer[tls.Certificate]
	lastGood.Store(first)
	return func() (*tls.Certificate, error) {
		if cert, err := keyring.LoadPair(certFile, keyFile); err == nil {
			lastGood.Store(cert)
		}
		return lastGood.Load(), nil
	}, nil
}

// ReadAuthority returns a file's certificates as a pool and as PEM. The PEM never has a key that the file holds too,
// since it ends up in backend blocks.
func ReadAuthority(path string) (*x509.CertPool, []byte, error) {
	rest, err := textfile.Read("CA file", path)
	if err != nil {
		return nil, nil, err
	}
	var certificates []byte
	for {
		var block *pem.Block
		block, rest = pem.Decode(rest)
		if block == nil {
			break
		}
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(&pem.Block{Type: block.Type, Bytes: block.Bytes})...)
		}
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(certificates) {
		return nil, nil, problem.New(problem.Invalid, "CA file %s holds no PEM certificate", path).
			Hint("use the ca.pem from a member's data directory")
	}
	return pool, certificates, nil
}
