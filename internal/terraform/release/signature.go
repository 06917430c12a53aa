package release

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	_ "embed" // for the makers' keys
	"encoding/hex"
	"errors"
	"strings"

	"github.com/ProtonMail/go-crypto/openpgp"
	pgperrors "github.com/ProtonMail/go-crypto/openpgp/errors"

	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// KeySetting names the setting for a mirror's key in a hint.
const KeySetting = "TFSTATE_ENGINE_MIRROR_KEY or --engine-mirror-key"

// The public keys with which the makers sign their releases. TestTheMakersKeys has their fingerprints.
var (
	//go:embed hashicorp.asc
	hashicorpKey string
	//go:embed opentofu.asc
	tofuKey string
)

// ErrSignature is the cause when an engine's checksums are not vouched for.
var ErrSignature = errors.New("not signed with the trusted key")

// trustedKeys returns those in keyFile, or the maker's if that is "".
func trustedKeys(engine, keyFile string) (openpgp.EntityList, error) {
	const hint = "%s names a file that holds the output of gpg --export --armor"
	switch {
	case keyFile == "" && engine == tofu:
		return openpgp.ReadArmoredKeyRing(strings.NewReader(tofuKey))
	case keyFile == "":
		return openpgp.ReadArmoredKeyRing(strings.NewReader(hashicorpKey))
	case strings.Contains(keyFile, "-----BEGIN"):
		return nil, problem.New(problem.Invalid, "the mirror's key is given as text, not as a path").Hint(hint, KeySetting)
	}
	text, err := textfile.Read("the mirror's key", keyFile)
	if err != nil {
		return nil, problem.New(problem.Invalid, "%w", err).Hint(hint, KeySetting)
	}
	keys, err := openpgp.ReadArmoredKeyRing(bytes.NewReader(text))
	if err != nil {
		return nil, problem.New(problem.Invalid, "%s is not an armored OpenPGP public key", keyFile).Hint(hint, KeySetting)
	}
	return keys, nil
}

// Signer returns the ID of the key that has signed sums. It refuses a revoked key, and takes one that has expired, as the engines do:
// a release outlives its key, and the keys in this program are never renewed.
func Signer(keys openpgp.EntityList, sums, signature []byte) (keyID string, err error) {
	entity, err := openpgp.CheckDetachedSignature(keys, bytes.NewReader(sums), bytes.NewReader(signature), nil)
	if entity == nil || (err != nil && !errors.Is(err, pgperrors.ErrKeyExpired)) {
		return "", cmp.Or(err, pgperrors.ErrUnknownIssuer)
	}
	return entity.PrimaryKey.KeyIdString(), nil
}

// SumOf finds a file's SHA-256 in the output of sha256sum. It returns "" if that has none.
func SumOf(sums []byte, filename string) string {
	for line := range strings.Lines(string(sums)) {
		fields := strings.Fields(line)
		if len(fields) != 2 || strings.TrimPrefix(fields[1], "*") != filename {
			continue
		}
		sum, err := hex.DecodeString(fields[0])
		if err == nil && len(sum) == sha256.Size {
			return hex.EncodeToString(sum)
		}
	}
	return ""
}
