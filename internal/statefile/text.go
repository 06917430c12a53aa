package statefile

import (
	"encoding/base64"
	"net/url"
	"strings"
	"unicode"
	"unicode/utf8"
)

// maxWord is how far a name, a value or a URL's authority is followed in running text.
const maxWord = 256

// secretsInText reports whether a string has a private key, a URL with a password or the likes of password=…, in
// clear or in base64. It passes to found those that it can make out.
func secretsInText(s string, found func(string)) (has bool) {
	if plain, ok := fromBase64(s); ok {
		has = secretsInText(plain, found)
	}
	has = has || strings.Contains(s, "PRIVATE KEY") || strings.Contains(s, "AGE-SECRET-KEY-")
	for i := range len(s) {
		var secret string
		switch c := s[i]; {
		case c == '@':
			secret = passwordBefore(s[max(0, i-maxWord):i])
		case c == '=', c == ':' && i > 0 && i+1 < len(s) && (s[i+1] <= ' ' || isQuote(s[i+1]) || isQuote(s[i-1])):
			// Other colons are those of ARNs and of actions like secretsmanager:GetSecretValue.
			secret, has = assigned(s, i, nameBefore(s[:i]), has)
		case c == ' ':
			if name := nameBefore(s[:i]); strings.HasPrefix(name, "--") || name == "Bearer" {
				secret, has = assigned(s, i, strings.Replace(name, "Bearer", "token", 1), has)
			}
		}
		if secret != "" {
			has = true
			found(secret)
		}
	}
	return has
}

func isQuote(c byte) bool { return c == '"' || c == '\'' }

// nameBefore returns the name that s ends in, but for quotes and a few spaces.
func nameBefore(s string) string {
	s = strings.TrimRight(s[max(0, len(s)-maxWord):], "\"'\\ \t")
	start := len(s)
	for start > 0 && (isLower(s[start-1]|0x20) || isDigit(s[start-1]) || s[start-1] == '_' || s[start-1] == '-' || s[start-1] == '.') {
		start--
	}
	return s[start:]
}

// assigned looks at what follows s[at], if the name is a secret's. It returns that, where it may be masked elsewhere too.
func assigned(s string, at int, name string, had bool) (secret string, has bool) {
	rest := strings.TrimLeft(s[at+1:min(len(s), at+maxWord)], "= \t\r\n\\")
	if rest == "" || !secretName(name) {
		return "", had
	}
	ends := " \t\r\n&;,\"'\\}"
	if isQuote(rest[0]) {
		ends, rest = rest[:1]+"\\\n", rest[1:]
	}
	if end := strings.IndexAny(rest, ends); end >= 0 {
		rest = rest[:end]
	}
	if describes(name) || strings.HasSuffix(rest, ":") { // the latter is the first key of a YAML block
		return "", true
	}
	return rest, true
}

// passwordBefore returns the password if s ends like scheme://user:password, or is just user:password.
func passwordBefore(s string) string {
	s = s[strings.LastIndexAny(s, " \t\r\n\"'")+1:]
	if at := strings.LastIndex(s, "://"); at >= 0 {
		s = s[at+len("://"):]
	} else if strings.ContainsRune(s, '/') || strings.Count(s, ":") > 1 {
		return ""
	}
	user, password, ok := strings.Cut(s, ":")
	port, _, hasPath := strings.Cut(password, "/")
	switch {
	case strings.ContainsRune(user, '/'), hasPath && strings.Trim(port, "0123456789") == "": // the @ is in a path
		return ""
	case user == "mailto" || user == "user" && strings.ContainsRune(password, '.') || user == "group" || user == "serviceAccount": // a mail address follows
		return ""
	case !ok:
		return ""
	}
	if plain, err := url.PathUnescape(password); err == nil {
		return plain
	}
	return password
}

// fromBase64 decodes s, if it is the base64 of some text.
func fromBase64(s string) (string, bool) {
	if len(s) < 8 {
		return "", false
	}
	// Most strings fail on their first bytes, which cost no allocation.
	var first [6]byte
	if n, err := base64.RawStdEncoding.Decode(first[:], []byte(strings.TrimRight(s[:8], "="))); err != nil || n == 0 || first[0] < '\t' {
		return "", false
	}
	plain, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(s, "=\r\n"))
	if err != nil || !utf8.Valid(plain) {
		return "", false
	}
	decoded := string(plain)
	return decoded, !strings.ContainsFunc(decoded, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}
