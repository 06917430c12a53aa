package cloud

import (
	"bufio"
	"bytes"
	"crypto/md5" //nolint:gosec // the protocol's checksum
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"hash"
	"io"
	"strings"

	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
)

// The request that creates a state version has the state as one string of base64:
//
//	{"data":{"attributes":{"force":false,"json-state":"…","json-state-outputs":"…","md5":"…","state":"…"}}}
//
// A JSON library would hold that string in memory, and the two beside it. Those are plain JSON of the resources and
// outputs, even if OpenTofu has encrypted the state. So this file streams the state, and drops the other two as they
// pass. It leaves all the rest to encoding/json.

const (
	// attributeDepth is how many objects enclose an attribute.
	attributeDepth = 3
	// stateMark takes the place of the state in what encoding/json is given.
	stateMark = "(streamed)"
)

type stateAttributes struct {
	State string `json:"state"`
	MD5   string `json:"md5"`
	Force bool   `json:"force"`
}

// stateBody reads the state out of a request's body. It gives io.EOF only once all of the body has arrived and is good.
type stateBody struct {
	// force is the attribute of that name, if it has come before the state. Clients send the attributes in alphabetical order.
	force bool

	source io.Reader
	in     *bufio.Reader
	// outline is the body so far, without the contents of its three large strings.
	outline []byte
	depth   int
	state   io.Reader
	sum     hash.Hash
	err     error
}

// openStateBody reads up to where the state begins. It fails with errNoState if there is none.
func openStateBody(source io.Reader, limit int64) (*stateBody, error) {
	b := &stateBody{source: source, sum: md5.New()} //nolint:gosec // as above
	b.in = bufio.NewReaderSize(&limitedBody{body: source, limit: limit}, 32<<10)
	found, err := b.findState()
	if err != nil {
		return nil, err
	}
	if !found {
		if _, err := parseOutline(b.outline, ""); err != nil {
			return nil, err
		}
		return nil, errNoState
	}
	b.outline = append(b.outline, stateMark+`"`...)
	closed := string(b.outline) + strings.Repeat("}", attributeDepth)
	soFar, err := parseOutline([]byte(closed), stateMark)
	b.force = soFar.Force
	b.state = base64.NewDecoder(base64.StdEncoding, &jsonString{in: b.in})
	return b, err
}

// parseOutline fails unless the attribute "state" is as expected. That shows that findState has taken the right string.
func parseOutline(outline []byte, state string) (stateAttributes, error) {
	var body document[resource[stateAttributes]]
	if err := json.Unmarshal(withoutBOM(outline), &body); err != nil {
		return stateAttributes{}, notJSONAPI()
	}
	if body.Data.Attributes.State != state {
		return stateAttributes{}, notJSONAPI()
	}
	return body.Data.Attributes, nil
}

// findState adds the body to the outline, until a state that is not empty begins or the body ends.
func (b *stateBody) findState() (found bool, err error) {
	var lastString, key string
	for {
		c, err := b.copyByte()
		if errors.Is(err, io.EOF) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		switch c {
		case '{', '[':
			b.depth++
			key = ""
		case '}', ']':
			b.depth--
		case ',':
			key = ""
		case ':':
			key = lastString
		case '"':
			isAttribute := b.depth == attributeDepth
			if isAttribute && key == "state" && !b.nextIs('"') {
				return true, nil
			}
			if isAttribute && (key == "json-state" || key == "json-state-outputs") {
				err = b.dropString()
			} else {
				lastString, err = b.copyString()
			}
		}
		if err != nil {
			return false, err
		}
	}
}

func (b *stateBody) nextIs(c byte) bool {
	next, _ := b.in.Peek(1) // The next read meets the error again.
	return bytes.Equal(next, []byte{c})
}

func (b *stateBody) copyByte() (byte, error) {
	if len(b.outline) > maxBody {
		return 0, problem.New(problem.TooLarge, "beside the state and its JSON, the body may have at most %s", problem.Size(maxBody))
	}
	c, err := b.in.ReadByte()
	if err == nil {
		b.outline = append(b.outline, c)
	}
	return c, err
}

// copyString returns the string as it is written.
func (b *stateBody) copyString() (string, error) {
	start := len(b.outline)
	escaped := false
	for {
		c, err := b.copyByte()
		if err != nil {
			return "", endedEarly(err)
		}
		if c == '"' && !escaped {
			return string(b.outline[start : len(b.outline)-1]), nil
		}
		escaped = c == '\\' && !escaped
	}
}

func (b *stateBody) dropString() error {
	b.outline = append(b.outline, '"')
	_, err := io.Copy(io.Discard, &jsonString{in: b.in})
	return err
}

func (b *stateBody) Read(p []byte) (int, error) {
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.state.Read(p)
	b.sum.Write(p[:n])
	_, isCorrupt := errors.AsType[base64.CorruptInputError](err)
	switch {
	case errors.Is(err, io.EOF):
		b.err = b.finish()
	case isCorrupt, errors.Is(err, io.ErrUnexpectedEOF):
		b.err = problem.New(problem.Invalid, `the attribute "state" is not base64`)
	default:
		b.err = err
	}
	return n, b.err
}

// finish reads what follows the state. It returns io.EOF if the whole request is good.
func (b *stateBody) finish() error {
	another, err := b.findState()
	if err != nil {
		return err
	}
	if another {
		return notJSONAPI()
	}
	attributes, err := parseOutline(b.outline, stateMark)
	if err != nil {
		return err
	}
	if attributes.MD5 != "" && !strings.EqualFold(attributes.MD5, hex.EncodeToString(b.sum.Sum(nil))) {
		return problem.New(problem.Invalid, `the state does not match the attribute "md5"`).
			Hint("that is the MD5 of the state itself, in hexadecimal")
	}
	return io.EOF
}

// Interrupt implements fair.Interrupter.
func (b *stateBody) Interrupt() {
	if interrupter, ok := b.source.(fair.Interrupter); ok {
		interrupter.Interrupt()
	}
}
