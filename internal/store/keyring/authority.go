package keyring

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"math/big"
	"time"
)

// An authority lasts as long as the key file that holds it, so that none expires on a cluster that nobody is watching.
// The end is the date that RFC 5280 reserves for "no expiry".
var (
	authorityStart = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
	authorityEnd   = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC)
)

const (
	clientAuthorityName = "tfstate CA"
	memberAuthorityName = "tfstate members"
)

// Authority signs certificates.
type Authority struct {
	cert *x509.Certificate
	key  crypto.Signer
	// intermediates are sent along with the certificates that it signs.
	intermediates [][]byte
}

func (a *Authority) id() string { return a.cert.Subject.SerialNumber }

// Fingerprint is that of the authority's certificate.
func (a *Authority) Fingerprint() string { return Fingerprint(a.cert.Raw) }

// Fingerprint is the SHA-256 of a certificate in DER, in hexadecimal. Browsers and openssl show the same digits.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

func findAuthority(authorities []*Authority, id string) *Authority {
	for _, a := range authorities {
		if a.id() == id {
			return a
		}
	}
	return nil
}

// ClientAuthority signs the certificates that members show to clients.
func (r *Ring) ClientAuthority() *Authority {
	return findAuthority(r.clientAuthorities, r.file.ActiveAuthority)
}

// MemberAuthority signs the certificates that members show each other. It
// shares nothing with ClientAuthority.
func (r *Ring) MemberAuthority() *Authority { return findAuthority(r.memberAuthorities, r.file.Active) }

// ClientBundle returns, as PEM, the authorities that clients should trust.
func (r *Ring) ClientBundle() []byte { return encodeBundle(r.clientAuthorities) }

// MemberBundle returns, as PEM, the authorities that members trust: one for each generation.
func (r *Ring) MemberBundle() []byte { return encodeBundle(r.memberAuthorities) }

func encodeBundle(authorities []*Authority) (text []byte) {
	for _, a := range authorities {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.cert.Raw})...)
	}
	return text
}

// Pool returns a pool that trusts a bundle.
func Pool(bundle []byte) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AppendCertsFromPEM(bundle)
	return pool
}

// KeyIDOf returns the ID of the generation that a member's certificate claims to come from. It verifies nothing.
func KeyIDOf(cert *x509.Certificate) string { return cert.Issuer.SerialNumber }

type storedAuthority struct {
	Certificate []byte `json:"certificate"` // DER
	Key         []byte `json:"key"`         // PKCS #8
}

// newClientAuthority uses P-256, since browsers do not accept Ed25519.
func newClientAuthority() (storedAuthority, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return storedAuthority{}, err
	}
	id := hex.EncodeToString(randomBytes(8))
	serial := new(big.Int).SetBytes(randomBytes(16))
	authority, err := selfSign(clientAuthorityName, id, serial, key)
	if err != nil {
		return storedAuthority{}, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return storedAuthority{Certificate: authority.cert.Raw, Key: der}, err
}

func (s storedAuthority) parse() (*Authority, error) {
	cert, err := x509.ParseCertificate(s.Certificate)
	if err != nil {
		return nil, err
	}
	if err := cert.CheckSignatureFrom(cert); err != nil {
		return nil, err
	}
	parsed, err := x509.ParsePKCS8PrivateKey(s.Key)
	if err != nil {
		return nil, errors.New("its private key cannot be read")
	}
	key, ok := parsed.(*ecdsa.PrivateKey)
	if !ok || !key.PublicKey.Equal(cert.PublicKey) {
		return nil, errors.New("its private key does not match its certificate")
	}
	return &Authority{cert: cert, key: key}, nil
}

// deriveMemberAuthority gives every holder of a generation the same authority.
func deriveMemberAuthority(gen generation) (*Authority, error) {
	key := ed25519.NewKeyFromSeed(derive(gen.Secret, "member authority"))
	return selfSign(memberAuthorityName, gen.ID, big.NewInt(1), key)
}

func selfSign(name, keyID string, serial *big.Int, key crypto.Signer) (*Authority, error) {
	template := &x509.Certificate{
		SerialNumber:          serial,
		Subject:               pkix.Name{CommonName: name, SerialNumber: keyID},
		NotBefore:             authorityStart,
		NotAfter:              authorityEnd,
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, fmt.Errorf("create authority: %w", err)
	}
	cert, err := x509.ParseCertificate(der)
	return &Authority{cert: cert, key: key}, err
}

// IsAuthority reports whether cert is named like an authority from some cluster key.
func IsAuthority(cert *x509.Certificate) bool {
	name := cert.Subject.CommonName
	return cert.Subject.SerialNumber != "" && (name == clientAuthorityName || name == memberAuthorityName)
}
