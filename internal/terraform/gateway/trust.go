package gateway

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
)

const (
	authorityVariable = EnvPrefix + "CLIENT_CA_CERTIFICATE_PEM"
	bundleVariable    = "SSL_CERT_FILE"
)

// systemBundles are the files in which Linux distributions keep their authorities. Go reads the first that exists.
var systemBundles = []string{
	"/etc/ssl/certs/ca-certificates.crt",
	"/etc/pki/tls/certs/ca-bundle.crt",
	"/etc/ssl/ca-bundle.pem",
	"/etc/pki/tls/cacert.pem",
	"/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
	"/etc/ssl/cert.pem",
}

// Trust returns the environment entries with which terraform_remote_state trusts the cluster's authority, as well as
// all that it trusts by hand. Authority is in PEM, and may be empty. Getenv reads the user's environment.
//
// The backend's own variable replaces the system's authorities, and those are too large for a variable.
// So they go in a file in dir, which must last for as long as Terraform runs.
func Trust(authority []byte, getenv func(string) string, dir string) ([]string, error) {
	if theirs := getenv(authorityVariable); theirs != "" {
		return []string{authorityVariable + "=" + theirs + "\n" + string(authority)}, nil
	}
	if len(authority) == 0 {
		return nil, nil
	}
	if runtime.GOOS == "darwin" { // There, Terraform asks the keychain and reads no file.
		return []string{authorityVariable + "=" + string(authority)}, nil
	}
	return TrustEverywhere(authority, getenv, dir)
}

// TrustEverywhere is Trust for all that an engine connects to. It has no effect on macOS.
func TrustEverywhere(authority []byte, getenv func(string) string, dir string) ([]string, error) {
	file := filepath.Join(dir, "authorities.pem")
	bundle := slices.Concat(readBundle(getenv(bundleVariable)), []byte("\n"), authority)
	return []string{bundleVariable + "=" + file}, os.WriteFile(file, bundle, 0o600)
}

// readBundle returns the named file, or the system's if none is named. As in Go, one that cannot be read counts as empty.
func readBundle(named string) []byte {
	candidates := systemBundles
	if named != "" {
		candidates = []string{named}
	}
	for _, name := range candidates {
		if text, err := os.ReadFile(name); err == nil {
			return text
		}
	}
	return nil
}
