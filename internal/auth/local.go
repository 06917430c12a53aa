package auth

import (
	"crypto/subtle"
	"errors"
	"io/fs"
	"strings"

	"tfstate/internal/audit"
	"tfstate/internal/datadir"
	"tfstate/internal/problem"
	"tfstate/internal/textfile"
)

// LocalAdmin is the token for the operator at one member's machine. It never
// enters the store, so it works without quorum and on no other member.
type LocalAdmin struct {
	hash   string
	member string
}

// LoadLocalAdmin reads the token in path, after writing a new one if there is none.
func LoadLocalAdmin(path, member string) (LocalAdmin, error) {
	text, err := textfile.Read("admin token", path)
	if errors.Is(err, fs.ErrNotExist) {
		text = []byte(newValue() + "\n")
		err = datadir.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return LocalAdmin{}, err
	}
	value := strings.TrimSpace(string(text))
	if !wellFormed(value) {
		return LocalAdmin{}, problem.New(problem.Invalid, "%s does not hold a token", path).
			Hint("delete the file, and the next start writes a new one")
	}
	return LocalAdmin{hash: hashOf(value), member: member}, nil
}

// Authenticate returns the operator if value is this token.
func (l LocalAdmin) Authenticate(value string) (Caller, bool) {
	if subtle.ConstantTimeCompare([]byte(hashOf(value)), []byte(l.hash)) != 1 {
		return Caller{}, false
	}
	return Caller{Actor: audit.Actor{Name: "admin@" + l.member}, Grants: []Grant{Everything}}, true
}

// Anonymous is every caller when authentication is off.
func Anonymous() Caller {
	return Caller{Actor: audit.Actor{Name: "(anonymous)"}, Grants: []Grant{Everything}}
}
