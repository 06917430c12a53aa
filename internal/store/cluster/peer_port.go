package cluster

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/transport"
	"golang.org/x/time/rate"

	"tfstate/internal/host/disk"
	"tfstate/internal/host/wait"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// peerServerName is in every member's certificate. Trust rests on the key file
// and not on addresses, so members work behind NAT and after a move.
const peerServerName = "member.tfstate.invalid"

// peerPort is the mutually authenticated port between members. It is open
// before etcd runs and after it has stopped, and carries both raft and our own calls.
type peerPort struct {
	cfg     *Config
	issuer  *keyring.Issuer
	server  *http.Server
	client  *http.Client
	streams streams

	// refusalLog limits how often a refused connection is logged.
	refusalLog rate.Sometimes
	// writtenCert is the certificate that is in the file for etcd.
	writtenCert     []byte
	stopRenewing    context.CancelFunc
	renewingStopped chan struct{}
}

// newPeerPort returns a port that can make calls. It takes none until it is opened.
func newPeerPort(cfg *Config) (*peerPort, error) {
	authority := func() *keyring.Authority { return cfg.Ring().MemberAuthority() }
	issuer, err := keyring.NewIssuer(authority, cfg.Name, []string{peerServerName}, cfg.CertLifetime)
	if err != nil {
		return nil, err
	}
	p := &peerPort{
		cfg:             cfg,
		issuer:          issuer,
		refusalLog:      rate.Sometimes{Interval: 30 * time.Second},
		renewingStopped: make(chan struct{}),
	}
	// Calls are rare, and a fresh connection proves more than a kept one.
	p.client = &http.Client{Transport: &http.Transport{DialTLSContext: p.dial, DisableKeepAlives: true}}
	return p, nil
}

func (p *peerPort) open(handler http.Handler) error {
	cfg := p.cfg
	if err := os.MkdirAll(cfg.Dir.PeerTLS(), 0o700); err != nil {
		return err
	}
	if err := p.renew(); err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", cfg.PeerListen)
	if err != nil {
		return problem.New(problem.Invalid, "cannot open the port for other members: %w", err).
			Hint("each member needs the port in its entry and the next one up; behind NAT, set cluster.peer_listen")
	}
	p.streams.open = map[peerConn]stream{}
	p.streams.ended = make(chan string, streamsPerMember*len(cfg.Members))
	p.server = &http.Server{
		Handler: handler, ConnContext: withConn, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Second,
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelDebug),
	}
	ctx, stop := context.WithCancel(context.Background())
	p.stopRenewing = stop
	go p.keepRenewing(ctx)
	secured := tls.NewListener(peerListener{listener}, &tls.Config{MinVersion: tls.VersionTLS13, GetConfigForClient: p.serverTLS})
	go func() { _ = p.server.Serve(secured) }()
	return nil
}

// serverTLS is called for each incoming connection, so that it uses the current certificate and key file.
func (p *peerPort) serverTLS(client *tls.ClientHelloInfo) (*tls.Config, error) {
	cert, err := p.issuer.Certificate(time.Now())
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion: tls.VersionTLS13, Certificates: []tls.Certificate{*cert},
		ClientAuth: tls.RequireAnyClientCert, SessionTicketsDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			err := p.verify(state)
			if err != nil {
				p.refusalLog.Do(func() {
					p.cfg.Log.Warn("turned away a would-be member: "+err.Error(),
						"address", client.Conn.RemoteAddr().String(), "hint", problem.HintOf(err))
				})
			}
			return err
		},
	}, nil
}

// dial checks the other side only after the handshake, so that it gets to see
// our certificate too and both can say that their keys differ. No data is sent before the check.
func (p *peerPort) dial(ctx context.Context, network, address string) (net.Conn, error) {
	cert, err := p.issuer.Certificate(time.Now())
	if err != nil {
		return nil, err
	}
	dialer := tls.Dialer{Config: &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: peerServerName, Certificates: []tls.Certificate{*cert},
		InsecureSkipVerify: true, //nolint:gosec // verified below
	}}
	conn, err := dialer.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if err := p.verify(conn.(*tls.Conn).ConnectionState()); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

// verify checks that the other side's certificate comes from our key file. TLS has ensured that there is one.
func (p *peerPort) verify(state tls.ConnectionState) error {
	cert := state.PeerCertificates[0]
	_, err := cert.Verify(x509.VerifyOptions{Roots: keyring.Pool(p.cfg.Ring().MemberBundle()), DNSName: peerServerName})
	if err == nil {
		return nil
	}
	theirs := keyring.KeyIDOf(cert)
	switch {
	case theirs != "" && !p.cfg.Ring().Has(theirs):
		return problem.New(problem.Forbidden, "it has another cluster key (%.16q; ours is %q)", theirs, p.cfg.Ring().ID()).
			Hint("copy the same key file to every member")
	case time.Now().Before(cert.NotBefore) || time.Now().After(cert.NotAfter):
		return problem.New(problem.Forbidden, "its certificate is not valid at this machine's time").Hint("set both machines' clocks")
	}
	return problem.New(problem.Forbidden, "its certificate is not a member's").
		Hint("check that the port after its API port is free for tfstate")
}

func (p *peerPort) caFile() string   { return filepath.Join(p.cfg.Dir.PeerTLS(), "ca.pem") }
func (p *peerPort) certFile() string { return filepath.Join(p.cfg.Dir.PeerTLS(), "member.pem") }

// etcdTLS is for the connections that etcd opens. It reads the certificate anew for each.
func (p *peerPort) etcdTLS() transport.TLSInfo {
	return transport.TLSInfo{CertFile: p.certFile(), KeyFile: p.certFile(), TrustedCAFile: p.caFile(), ServerName: peerServerName}
}

// renew writes the files of etcdTLS, if the certificate has changed.
func (p *peerPort) renew() error {
	text, err := p.issuer.PEM(time.Now())
	if err != nil {
		return err
	}
	if bytes.Equal(text, p.writtenCert) {
		return nil
	}
	caErr := disk.WriteFile(p.caFile(), p.cfg.Ring().MemberBundle(), 0o600)
	certErr := disk.WriteFile(p.certFile(), text, 0o600)
	if err := errors.Join(caErr, certErr); err != nil {
		return fmt.Errorf("renew the member's certificate: %w", err)
	}
	p.writtenCert = text
	return nil
}

func (p *peerPort) keepRenewing(ctx context.Context) {
	defer close(p.renewingStopped)
	failureLog := rate.Sometimes{Interval: time.Minute}
	for wait.For(ctx, min(p.cfg.CertLifetime/10, time.Second)) {
		if err := p.renew(); err != nil {
			failureLog.Do(func() { p.cfg.Log.Error(err.Error()) })
		}
	}
}

func (p *peerPort) close() {
	p.stopRenewing()
	<-p.renewingStopped
	_ = p.server.Close()
	_ = os.RemoveAll(p.cfg.Dir.PeerTLS())
}
