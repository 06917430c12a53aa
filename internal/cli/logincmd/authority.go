package logincmd

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"tfstate/internal/api"
	"tfstate/internal/cli/command"
	"tfstate/internal/cli/profile"
	"tfstate/internal/client"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/problem"
	"tfstate/internal/store/keyring"
)

// findAuthority returns the PEM by which the servers are trusted, or "" if none is needed. It sends no credential.
func findAuthority(cmd *cobra.Command, servers []string, previous profile.Profile) (string, error) {
	fingerprint, err := parseFingerprint(cmd.Flag("ca-fingerprint").Value.String())
	if err != nil {
		return "", err
	}
	if slices.ContainsFunc(servers, isPlainHTTP) {
		if fingerprint != "" {
			return "", problem.New(problem.Invalid, "a fingerprint cannot be checked without TLS").Hint("write https://")
		}
		command.Say(cmd, "With http://, the token and the states cross the network in clear.")
	}
	if path := command.Setting(cmd, "ca-file"); path != "" {
		return authorityFromFile(path, fingerprint)
	}
	if fingerprint != "" {
		return pinAuthority(cmd, servers, fingerprint)
	}
	// Anyone on the way can write an answer that comes without TLS, and other programs trust the authority that is saved.
	servers = slices.DeleteFunc(slices.Clone(servers), isPlainHTTP)
	if len(servers) == 0 {
		return "", nil
	}

	known := ""
	if previous.Covers(servers) {
		known = previous.Authority
	}
	authority, err := refreshAuthority(cmd, servers, known)
	if !isUntrusted(err) {
		return authority, err
	}
	if known != "" {
		return "", problem.New(problem.Forbidden, "the server no longer has the authority that it had at the last login").
			Hint("if it has been rotated, get the new fingerprint from an administrator, and give it as --ca-fingerprint")
	}
	return pinAuthority(cmd, servers, "")
}

func isPlainHTTP(server string) bool { return strings.HasPrefix(server, "http:") }

// isUntrusted is false for a certificate that lacks the server's name, since no authority would help with that.
func isUntrusted(err error) bool {
	_, refused := errors.AsType[*tls.CertificateVerificationError](err)
	_, wrongName := errors.AsType[x509.HostnameError](err)
	return refused && !wrongName
}

var fingerprintPattern = lazyregexp.New(`^[0-9a-f]{64}$`)

// parseFingerprint also takes the forms that openssl and browsers show.
func parseFingerprint(text string) (string, error) {
	if text == "" {
		return "", nil
	}
	plain := strings.NewReplacer("sha256", "", "fingerprint=", "", ":", "", " ", "").Replace(strings.ToLower(strings.TrimSpace(text)))
	if !fingerprintPattern().MatchString(plain) {
		return "", problem.New(problem.Invalid, "--ca-fingerprint takes a SHA-256 hash, which has 64 hexadecimal digits").
			Hint("copy all of the line that `tfstate token create` has printed")
	}
	return plain, nil
}

// withFingerprint returns the one certificate in a bundle that has this fingerprint, or "".
func withFingerprint(bundle, fingerprint string) string {
	for block, rest := pem.Decode([]byte(bundle)); block != nil; block, rest = pem.Decode(rest) {
		if keyring.Fingerprint(block.Bytes) == fingerprint {
			return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: block.Bytes}))
		}
	}
	return ""
}

func authorityFromFile(path, fingerprint string) (string, error) {
	_, bundle, err := command.ReadAuthority(path)
	if err != nil || fingerprint == "" {
		return string(bundle), err
	}
	pinned := withFingerprint(string(bundle), fingerprint)
	if pinned == "" {
		return "", problem.New(problem.Invalid, "no certificate in %s has the fingerprint %s", path, fingerprint).
			Hint("give either --ca-fingerprint, or else --ca-file or TFSTATE_CA_FILE")
	}
	return pinned, nil
}

// pinAuthority trusts the authority that has the fingerprint. Without one, it asks about the one that the server names.
func pinAuthority(cmd *cobra.Command, servers []string, fingerprint string) (string, error) {
	claimed, err := client.FetchAuthorityUnverified(cmd.Context(), servers)
	if client.IsUnknownRoute(err) {
		return "", problem.New(problem.Invalid, "the server is too old to hand out its authority").Hint("give its ca.pem as --ca-file")
	}
	if err != nil {
		return "", err
	}
	if !fingerprintPattern().MatchString(claimed.Fingerprint) {
		return "", problem.New(problem.Forbidden, "the server's certificate is not from its built-in authority").
			Hint("leave out --ca-fingerprint; unless this machine trusts the authority that has signed it, give that as --ca-file")
	}
	if fingerprint == "" {
		fingerprint = claimed.Fingerprint
		if err := confirmFingerprint(cmd, fingerprint); err != nil {
			return "", err
		}
	}
	pinned := withFingerprint(claimed.Certificates, fingerprint)
	if pinned == "" {
		return "", problem.New(problem.Forbidden, "the server's authority does not have the fingerprint that was given, so no token was sent").
			Hint("check the URL, and ask an administrator for the fingerprint again; someone may be posing as the server")
	}
	// Anyone can copy a certificate. This shows that the server has the key too.
	authority, err := refreshAuthority(cmd, servers, pinned)
	if isUntrusted(err) {
		const hint = "someone may be posing as the server; for a proxy with a certificate of its own, give its authority as --ca-file"
		return "", problem.New(problem.Forbidden, "the authority with that fingerprint does not vouch for the server, so no token was sent: %w", err).Hint(hint)
	}
	if err != nil {
		return "", err
	}
	command.Say(cmd, "Trusting the authority with the fingerprint %s.", fingerprint)
	return authority, nil
}

func confirmFingerprint(cmd *cobra.Command, fingerprint string) error {
	const hint = "compare it with the one that `tfstate token create` prints, and give it as --ca-fingerprint"
	unknown := problem.New(problem.Forbidden, "this machine does not trust the server's authority, which has the fingerprint %s", fingerprint).Hint(hint)
	if command.BoolFlag(cmd, "yes") {
		return nil
	}
	if command.BoolFlag(cmd, "token-stdin") && !readsFromTerminal(cmd) {
		return unknown // standard input has the token, and no answer
	}
	if !command.Ask(cmd.Context(), cmd, "The server's authority has the fingerprint %s. Is that the one that your administrator has named?", fingerprint) {
		return unknown
	}
	return nil
}

// refreshAuthority connects with what is trusted so far, where "" is the machine's authorities.
// It returns the server's own bundle if that does as well. During a rotation the bundle has the next authority too.
func refreshAuthority(cmd *cobra.Command, servers []string, trusted string) (string, error) {
	served, err := fetchAuthority(cmd, servers, trusted)
	if client.IsUnknownRoute(err) {
		return trusted, nil
	}
	if err != nil || served.Fingerprint == "" {
		return trusted, err
	}
	// Behind a proxy that ends TLS, the bundle is of no use.
	_, err = fetchAuthority(cmd, servers, served.Certificates)
	if isUntrusted(err) {
		return trusted, nil
	}
	return served.Certificates, err
}

// fetchAuthority asks the servers one at a time, so that one which is down does not hide that another is not trusted.
func fetchAuthority(cmd *cobra.Command, servers []string, trusted string) (served api.Authority, err error) {
	for _, server := range servers {
		c := clientOf(profile.Profile{Servers: []string{server}, Authority: trusted})
		served, err = client.Call(cmd.Context(), c, api.GetAuthority, api.NoParams{})
		if err == nil || isUntrusted(err) {
			break
		}
	}
	return served, err
}
