package doctor

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/url"
	"time"

	"tfstate/internal/store/keyring"
)

// renewWithin is how near the end of the user's own certificate is worth a warning. Built-in ones renew themselves.
const renewWithin = 21 * 24 * time.Hour

func (c *checker) certificates() string {
	cert, usersOwn, err := c.serverCertificate()
	if err != nil {
		c.addError(err, "check tls.certificate and tls.key")
		return ""
	}
	if cert == nil {
		return "none is in use yet; built-in ones are issued at the start"
	}
	from := cert.NotBefore.Format(time.DateOnly)
	until := cert.NotAfter.Format(time.DateOnly)
	now := time.Now()
	switch {
	case now.Before(cert.NotBefore) || now.After(cert.NotAfter):
		c.add(Fail, fmt.Sprintf("the certificate is valid only from %s to %s", from, until), "renew it, or set the clock")
	case usersOwn && cert.NotAfter.Sub(now) < renewWithin:
		c.add(Warn, "the certificate expires on "+until, "replace its files; no restart is needed")
	}
	return "the certificate is valid until " + until
}

// serverCertificate returns the certificate that clients are shown, or would be once the member runs. It may be nil.
func (c *checker) serverCertificate() (cert *x509.Certificate, usersOwn bool, err error) {
	if c.client != nil && c.endpoint.TLS() {
		cert, err = certificateAt(c.ctx, c.endpoint.URL)
		return cert, c.endpoint.OwnCertificate, err
	}
	if c.cfg.TLS.Certificate == "" {
		return nil, false, nil
	}
	pair, err := keyring.LoadPair(c.cfg.TLS.Certificate, c.cfg.TLS.Key)
	if err != nil {
		return nil, true, err
	}
	return pair.Leaf, true, nil
}

func certificateAt(ctx context.Context, serverURL string) (*x509.Certificate, error) {
	address, err := url.Parse(serverURL)
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{
		NetDialer: &net.Dialer{Timeout: dialTimeout},
		Config:    &tls.Config{InsecureSkipVerify: true}, //nolint:gosec // only to look at it; nothing is sent
	}
	conn, err := dialer.DialContext(ctx, "tcp", address.Host)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}
