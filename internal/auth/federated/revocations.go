package federated

import (
	"bytes"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"log/slog"
	"math/big"
	"strings"
	"sync"
	"time"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// rereadEvery is how often the file is looked at, at most.
const rereadEvery = time.Second

// revocations is a file of revoked certificates: PEM revocation lists, or serial numbers one to a line.
// The operator has put it there, so a list's signature and dates do not matter.
type revocations struct {
	path string
	log  *slog.Logger
	now  func() time.Time

	mu       sync.Mutex
	lastRead time.Time
	// text is the file as it was when it last had no mistake.
	text []byte
	// revoked only grows, so that a file which is half written lets nobody back in.
	revoked     revokedSet
	readFailure problem.Latest
}

func loadRevocations(path string, log *slog.Logger, now func() time.Time) (*revocations, error) {
	file := &revocations{path: path, log: log, now: now, revoked: revokedSet{}}
	err := file.read()
	return file, err
}

// has reports whether the certificate is revoked.
func (r *revocations) has(cert *x509.Certificate) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.rereadIfDue()
	var issuer pkix.RDNSequence
	_, _ = asn1.Unmarshal(cert.RawIssuer, &issuer) // It has been parsed before, with the certificate.
	serial := cert.SerialNumber.Text(16)
	return r.revoked[certificateID{serial: serial}] || r.revoked[certificateID{issuer: issuer.String(), serial: serial}]
}

func (r *revocations) rereadIfDue() {
	now := r.now()
	if now.Sub(r.lastRead).Abs() < rereadEvery {
		return
	}
	r.lastRead = now
	err := r.read()
	if r.readFailure.IsNew(err) {
		r.log.Warn("some revoked certificates may still get in", "error", err, "hint", problem.HintOf(err))
	}
}

// read revokes all that it can understand, even if the file has mistakes. It returns the last of those.
func (r *revocations) read() error {
	text, err := textfile.Read("file of revoked certificates", r.path)
	if err != nil {
		return err
	}
	if bytes.Equal(text, r.text) {
		return nil
	}
	if badLine := r.revoked.addFile(string(text)); badLine > 0 {
		return problem.New(problem.Invalid, "%s:%d: expected a serial number or a whole PEM revocation list", r.path, badLine).
			Hint("write what `openssl x509 -noout -serial` prints; convert a DER list with `openssl crl -inform DER`")
	}
	r.text = text
	return nil
}

// certificateID has no issuer if it was given as a bare serial number. It then stands for that number from any issuer.
type certificateID struct{ issuer, serial string }

type revokedSet map[certificateID]bool

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// appendedSerial finds what `openssl x509 -serial >>` has added to a file whose last line had no line break.
	// That line may be a comment, which must not hide the serial number.
	appendedSerial = lazyregexp.New(`^(.*[^\s#])(serial=[[:xdigit:]]+)\s*$`)
)

// addFile returns the number of the last line that it could not understand, or 0.
func (s revokedSet) addFile(text string) (badLine int) {
	var openList string // the lines so far of a PEM block that has not ended yet
	number := 0
	for line := range strings.Lines(lineEnds.Replace(text)) {
		number++
		if parts := appendedSerial().FindStringSubmatch(line); parts != nil {
			s.addSerial(parts[2]) // The pattern has checked the digits.
			line = parts[1]
		}
		line, _, _ = strings.Cut(line, "#")
		line = strings.TrimSpace(line)

		// What openssl has printed counts anywhere, even after a list that is cut off.
		if strings.HasPrefix(line, "serial=") {
			if added := s.addSerial(line); added {
				continue
			}
		}
		understood := true
		switch {
		case strings.HasPrefix(line, "-----END"):
			understood = s.addList(openList + line)
			openList = ""
		case openList != "" || strings.HasPrefix(line, "-----BEGIN"):
			openList += line + "\n"
		case line != "":
			understood = s.addSerial(line)
		}
		if !understood {
			badLine = number
		}
	}
	if openList != "" {
		return number
	}
	return badLine
}

// addSerial reports whether the text is a serial number in hexadecimal.
func (s revokedSet) addSerial(text string) bool {
	digits := strings.TrimPrefix(strings.TrimPrefix(strings.ToLower(text), "serial="), "0x")
	serial, ok := new(big.Int).SetString(strings.ReplaceAll(digits, ":", ""), 16)
	if ok {
		s[certificateID{serial: serial.Text(16)}] = true
	}
	return ok
}

// addList reports whether the text is a PEM revocation list.
func (s revokedSet) addList(text string) bool {
	block, _ := pem.Decode([]byte(text))
	if block == nil {
		return false
	}
	// Unlike x509.ParseRevocationList, this also reads version 1, which `openssl ca -gencrl` writes by default.
	list, err := x509.ParseDERCRL(block.Bytes) //nolint:staticcheck // see above
	if err != nil {
		return false
	}
	issuer := list.TBSCertList.Issuer.String()
	for _, entry := range list.TBSCertList.RevokedCertificates {
		s[certificateID{issuer: issuer, serial: entry.SerialNumber.Text(16)}] = true
	}
	return true
}
