package secret

import (
	"cmp"
	"context"
	"encoding/json"
	"math"
	"slices"
	"strings"

	"tfstate/internal/auth/acl"
	"tfstate/internal/state/mask"
)

// Masking tells whoever sees its result whether a text is a secret. So someone who can write a state, or print a line in
// a log, could test guesses with it. That is why a secret is masked only for those who could read it, or if it cannot be guessed.

const (
	// minUnguessableBits is how much randomness no number of guesses can get through.
	minUnguessableBits = 96
	// minLeaf is the length from which a string in a secret that is JSON counts as a secret of its own.
	minLeaf = 16
	// minWord is the same for a word in a secret of several lines, such as a line of a key. A log has each line by itself.
	minWord = 32
)

// fingerprintsOnly is a record without its texts, so that the cache keeps no secret in memory.
type fingerprintsOnly struct {
	Values []fingerprinted `json:"values"`
}

type fingerprinted struct {
	fingerprints []mask.Fingerprint
	unguessable  bool
}

// UnmarshalJSON reads a value.
func (f *fingerprinted) UnmarshalJSON(text []byte) error {
	var stored value
	if err := json.Unmarshal(text, &stored); err != nil {
		return err
	}
	add := func(secret string) {
		if fingerprint, ok := mask.FingerprintOf(secret); ok {
			f.fingerprints = append(f.fingerprints, fingerprint)
		}
	}
	add(string(stored.Text))
	if stored.Recipe != nil {
		f.unguessable = stored.Recipe.bits() >= minUnguessableBits
		return nil
	}
	if json.Valid(stored.Text) {
		mask.EachLeaf(stored.Text, func(leaf string) {
			if len(leaf) >= minLeaf {
				add(leaf)
			}
		})
	}
	for word := range strings.FieldsSeq(string(stored.Text)) {
		if len(word) >= minWord {
			add(word)
		}
	}
	return nil
}

// bits is the randomness in the first 128 bytes of what the recipe generates. A mask compares no more than those.
func (r recipe) bits() float64 {
	if len(r.Prefix) > 32 {
		return 0
	}
	characters := charactersOf(r.Alphabet)
	widest := len(string(slices.Max(characters)))
	return float64(min(cmp.Or(r.Length, defaultLength), 96/widest)) * math.Log2(float64(len(characters)))
}

// ToMask returns the secrets, with their earlier values, that may be masked for those who hold these grants.
func (s *Service) ToMask(ctx context.Context, grants []acl.Grant) (*mask.Set, error) {
	records, err := s.fingerprints.Local(ctx)
	var set mask.Set
	for name, rec := range records {
		mayRead := slices.ContainsFunc(grants, func(g acl.Grant) bool { return g.Allows(acl.Read, acl.SecretPrefix+name) })
		for _, val := range rec.Value.Values {
			if !mayRead && !val.unguessable {
				continue
			}
			for _, fingerprint := range val.fingerprints {
				set.AddFingerprint(fingerprint)
			}
		}
	}
	return &set, err
}
