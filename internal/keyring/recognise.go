package keyring

import "crypto/x509"

// IsAuthority reports whether cert is named like an authority from some cluster key.
func IsAuthority(cert *x509.Certificate) bool {
	name := cert.Subject.CommonName
	return cert.Subject.SerialNumber != "" && (name == "tfstate CA" || name == "tfstate members")
}
