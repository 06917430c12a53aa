package secret

import (
	"cmp"
	"crypto/rand"
	"math/big"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/host/textfile"
	"tfstate/internal/problem"
)

// Limits on a secret.
const (
	maxLength   = 4096
	maxAlphabet = 1024
	maxPrefix   = 256

	defaultLength = 32
)

const (
	digits = "0123456789"
	lower  = "abcdefghijklmnopqrstuvwxyz"
	upper  = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
)

// alphabets are those that a recipe can name, instead of listing the characters.
var alphabets = map[string]string{
	"":             digits + lower + upper,
	"alnum":        digits + lower + upper,
	"alphanumeric": digits + lower + upper,
	"lower":        digits + lower,
	"lowercase":    digits + lower,
	"upper":        digits + upper,
	"uppercase":    digits + upper,
	"letters":      lower + upper,
	"alpha":        lower + upper,
	"hex":          digits + "abcdef",
	"digits":       digits,
	"numeric":      digits,
	"base32":       upper + "234567",
	"base62":       digits + lower + upper,
	"base64":       digits + lower + upper + "+/",
	"base64url":    digits + lower + upper + "-_",
}

var characterRange = lazyregexp.New(`[a-z]-[a-z]|[A-Z]-[A-Z]|[0-9]-[0-9]`)

// recipe is how a stored value was generated. A rotation follows it again.
type recipe struct {
	Length   int    `json:"length,omitempty"`
	Alphabet string `json:"alphabet,omitempty"`
	Prefix   string `json:"prefix,omitempty"`
}

// withDefaults returns r with what it leaves open taken from last.
func (r recipe) withDefaults(last recipe) recipe {
	return recipe{
		Length:   cmp.Or(r.Length, last.Length),
		Alphabet: cmp.Or(r.Alphabet, last.Alphabet),
		Prefix:   cmp.Or(r.Prefix, last.Prefix),
	}
}

func plainText(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// CheckRecipe fails for a recipe that cannot be followed.
func CheckRecipe(r api.Recipe) error {
	switch {
	case r.Length < 0 || r.Length > maxLength:
		return problem.New(problem.Invalid, "a secret's length must be from 1 to %d", maxLength)
	case len(r.Prefix) > maxPrefix || !plainText(r.Prefix):
		return problem.New(problem.Invalid, "a secret's prefix may have up to %d bytes of plain text", maxPrefix)
	case len(r.Alphabet) > maxAlphabet || !plainText(r.Alphabet) || len(charactersOf(r.Alphabet)) < 2:
		return problem.New(problem.Invalid,
			"a secret's alphabet needs two different characters, and may have up to %d bytes", maxAlphabet).
			Hint("list the characters, as in a-z0-9, or name one of alnum, lower, upper, letters, digits, hex and base64")
	}
	return nil
}

// charactersOf returns each character of an alphabet once, so that none is more likely than another.
func charactersOf(alphabet string) []rune {
	listed, named := alphabets[strings.ToLower(alphabet)]
	if !named {
		listed = characterRange().ReplaceAllStringFunc(alphabet, expandRange)
	}
	characters := []rune(listed)
	slices.Sort(characters)
	return slices.Compact(characters)
}

// expandRange turns "a-c" into "abc". A range that runs backwards stands for its own three characters.
func expandRange(span string) string {
	first, last := span[0], span[2]
	if first > last {
		return span
	}
	var all []byte
	for c := first; c <= last; c++ {
		all = append(all, c)
	}
	return string(all)
}

func (r recipe) generate() string {
	characters := charactersOf(r.Alphabet)
	random := make([]rune, cmp.Or(r.Length, defaultLength))
	for i := range random {
		n, _ := rand.Int(rand.Reader, big.NewInt(int64(len(characters)))) // this reader never fails
		random[i] = characters[n.Int64()]
	}
	return r.Prefix + string(random)
}

// CheckRequest fails unless a request has a value that can be stored. Only its Bytes may be other than text.
func CheckRequest(req api.SecretRequest) error {
	switch {
	case len(req.Bytes) == 0:
		return CheckValue(req.Value)
	case req.Value != "":
		return problem.New(problem.Invalid, "give value or value_base64, not both")
	}
	return checkSize(req.Content())
}

// SplitContent returns a value as text if it is text, and otherwise as bytes. JSON would change those in a string.
func SplitContent(content string) (text string, bytes []byte) {
	if _, _, notText := textfile.FindNotText([]byte(content)); notText {
		return "", []byte(content)
	}
	return content, nil
}

func checkSize(value string) error {
	switch {
	case value == "":
		return problem.New(problem.Invalid, "the value is empty").Hint("check the command that was to supply it")
	case len(value) > api.MaxSecretValue:
		return problem.New(problem.TooLarge, "a secret may have at most %d KiB", api.MaxSecretValue>>10)
	}
	return nil
}

// CheckValue fails for a value that could not reach a module as it is.
func CheckValue(value string) error {
	if err := checkSize(value); err != nil {
		return err
	}
	if line, column, found := textfile.FindNotText([]byte(value)); found {
		return problem.New(problem.Invalid, "the value is not UTF-8 text, at line %d, column %d", line, column).
			Hint("store binary data with --exact, or as base64 if a module is to get it")
	}
	return nil
}
