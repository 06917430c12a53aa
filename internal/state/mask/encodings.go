package mask

import (
	"encoding/base64"
	"iter"
	"net/url"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"tfstate/internal/host/lazyregexp"
)

// minBase64Len is the length of the shortest string that is tried as base64.
const minBase64Len = 8

// unescapeBackslashes undoes the escapes of JSON, YAML and HCL, and leaves other backslashes as they are.
func unescapeBackslashes(s string) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var plain strings.Builder
	for {
		backslash := strings.IndexByte(s, '\\')
		if backslash < 0 {
			return plain.String() + s
		}
		plain.WriteString(s[:backslash])
		char, _, rest, err := strconv.UnquoteChar(s[backslash:], '"')
		if err != nil {
			char = '\\'
			rest = s[backslash+1:]
		}
		plain.WriteRune(char)
		s = rest
	}
}

var percentEscapes = lazyregexp.New(`(?:%[0-9A-Fa-f]{2})+`)

// unescapePercents undoes the escapes of a URL, and leaves other percent signs as they are.
func unescapePercents(s string) string {
	return percentEscapes().ReplaceAllStringFunc(s, func(escapes string) string {
		plain, _ := url.PathUnescape(escapes) // the pattern matches only valid ones
		return plain
	})
}

// decodeBase64Words yields the decoded text of s if all of s is base64, and otherwise that of each word in s that is.
func decodeBase64Words(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		if decoded, ok := DecodeBase64(s); ok {
			yield(decoded)
			return
		}
		wordStart := 0
		for i := 0; i <= len(s); i++ {
			if i < len(s) && isBase64Byte(s[i]) {
				continue
			}
			decoded, ok := DecodeBase64(s[wordStart:i])
			if ok && !yield(decoded) {
				return
			}
			wordStart = i + 1
		}
	}
}

func isBase64Byte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '+' || c == '/'
}

// DecodeBase64 decodes s if it is the base64 of some text. It returns false for binary data.
func DecodeBase64(s string) (string, bool) {
	if len(s) < minBase64Len || !beginsLikeBase64Text(s) {
		return "", false
	}
	decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "=\r\n"))
	if err != nil || !utf8.Valid(decoded) {
		return "", false
	}
	text := string(decoded)
	return text, !strings.ContainsFunc(text, isUnprintable)
}

// beginsLikeBase64Text decodes only the first bytes of s. That rules out most strings without an allocation.
func beginsLikeBase64Text(s string) bool {
	var decoded [minBase64Len * 3 / 4]byte
	n, err := base64.RawStdEncoding.Decode(decoded[:], []byte(strings.TrimRight(s[:minBase64Len], "=")))
	return err == nil && n > 0 && decoded[0] >= '\t'
}

func isUnprintable(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
