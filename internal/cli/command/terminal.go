package command

import (
	"os"

	"golang.org/x/term"
)

// IsTerminal reports whether one of the standard streams is a terminal.
func IsTerminal(stream *os.File) bool { return term.IsTerminal(int(stream.Fd())) }

// TakesEscapeCodes reports whether a stream is a terminal that can move its cursor and show colours.
func TakesEscapeCodes(stream *os.File) bool { return IsTerminal(stream) && os.Getenv("TERM") != "dumb" }

// WantsColor reports whether results are to be coloured.
func WantsColor() bool { return TakesEscapeCodes(os.Stdout) && os.Getenv("NO_COLOR") == "" }
