package cloud

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strconv"
	"unicode/utf8"

	"tfstate/internal/problem"
)

// jsonString reads a JSON string that holds base64, from after its opening quote. It gives io.EOF at the closing one.
type jsonString struct {
	in    *bufio.Reader
	ended bool
}

func (s *jsonString) Read(p []byte) (int, error) {
	if s.ended {
		return 0, io.EOF
	}
	if len(p) == 0 {
		return 0, nil
	}
	if _, err := s.in.Peek(1); err != nil {
		return 0, endedEarly(err)
	}
	text, _ := s.in.Peek(min(len(p), s.in.Buffered())) // It is in the buffer.
	plain, _, _ := bytes.Cut(text, []byte{'"'})
	plain, _, _ = bytes.Cut(plain, []byte{'\\'})
	if len(plain) > 0 {
		return s.in.Discard(copy(p, plain))
	}
	s.ended = text[0] == '"'
	if s.ended {
		return 0, skip(s.in, 1)
	}
	c, err := s.readEscape()
	if err != nil {
		return 0, err
	}
	p[0] = c
	return 1, nil
}

// readEscape returns the character that an escape stands for. Some encoders write / as \/, or + and = as \u002B and \u003d.
// And the base64 command breaks its lines. For a character that base64 does not have, it returns a question mark.
func (s *jsonString) readEscape() (byte, error) {
	escape, err := s.in.Peek(len(`\n`))
	if err != nil {
		return 0, endedEarly(err)
	}
	switch escape[1] {
	case '/':
		return '/', skip(s.in, len(escape))
	case 'n', 'r':
		return '\n', skip(s.in, len(escape))
	case 'u':
		return s.readCodePoint()
	}
	return '?', skip(s.in, len(escape))
}

func (s *jsonString) readCodePoint() (byte, error) {
	escape, err := s.in.Peek(len(`\u0000`))
	if err != nil {
		return 0, endedEarly(err)
	}
	code, err := strconv.ParseUint(string(escape[len(`\u`):]), 16, 16)
	if err != nil {
		return 0, notJSONAPI()
	}
	if code >= utf8.RuneSelf {
		return '?', skip(s.in, len(escape))
	}
	return byte(code), skip(s.in, len(escape))
}

func skip(in *bufio.Reader, n int) error {
	_, err := in.Discard(n)
	return err
}

// endedEarly keeps the end of a body that is cut off from passing for the end of a string.
func endedEarly(err error) error {
	if errors.Is(err, io.EOF) {
		return problem.New(problem.Invalid, "the body ends in the middle of a string")
	}
	return err
}

// limitedBody fails once more than limit bytes have been read. It repeats an error, which a bufio.Reader reports only once.
type limitedBody struct {
	body        io.Reader
	limit, read int64
	err         error
}

func (l *limitedBody) Read(p []byte) (n int, err error) {
	if l.err != nil {
		return 0, l.err
	}
	n, l.err = l.body.Read(p)
	l.read += int64(n)
	if l.read > l.limit {
		l.err = problem.New(problem.TooLarge, "the state and its JSON are larger than the limit of %s", problem.Size(l.limit)).
			Hint("raise limits.state_size, or split the state")
	}
	return n, l.err
}
