// Package nesting keeps HCL from overflowing the stack while it is parsed or evaluated, which would end the process.
package nesting

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/problem"
)

// maxDepth is far above what a person writes, and takes some tens of megabytes of stack.
const maxDepth = 10_000

// Check fails for HCL, in either syntax, that may be nested too deeply to be parsed.
func Check(text []byte) error {
	if len(text) > maxDepth && (jsonDepth(text) > maxDepth || nativeDepth(text) > maxDepth) {
		return problem.New(problem.TooLarge, "it is nested deeper than the limit of 10,000 levels")
	}
	return nil
}

// bracket measures what is inside one pair of brackets. That is a row of items, such as attributes or the elements of a list.
type bracket struct {
	// levels is how many the brackets themselves add.
	levels int
	// endsAtLines is set for a block or an object. In any other brackets, an item goes on in the next line.
	endsAtLines bool
	// operators and inner are of the current item: how many operators it has, and the depth of its deepest bracket.
	operators, inner int
	// earlier is the depth of the deepest item before that.
	earlier int
}

// depth adds the operators to the inner bracket, since that may be the operand which lies below them all.
func (b *bracket) depth() int { return max(b.earlier, b.operators+b.inner) }

func (b *bracket) endItem() {
	*b = bracket{levels: b.levels, endsAtLines: b.endsAtLines, earlier: b.depth()}
}

// nativeDepth is at least in proportion to the depth of the syntax tree. It stops counting once that is past maxDepth.
func nativeDepth(text []byte) int {
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // The parser reports any mistake.
	var current bracket
	var outer []bracket
	enter := func(levels int) {
		outer = append(outer, current)
		current = bracket{levels: levels}
	}
	leave := func() {
		depth := current.levels + current.depth()
		current, outer = outer[len(outer)-1], outer[:len(outer)-1]
		current.inner = max(current.inner, depth)
	}
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace:
			enter(1)
			current.endsAtLines = true
		case hclsyntax.TokenIdent:
			current.endsAtLines = current.endsAtLines && string(token.Bytes) != "for"
		case hclsyntax.TokenNewline:
			if current.endsAtLines {
				current.endItem()
			}
		case hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			enter(1)
		case hclsyntax.TokenOBrack, hclsyntax.TokenTemplateControl:
			current.operators++ // An index, a splat, an if and a for go on past their closing bracket.
			enter(0)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if len(outer) > 0 {
				leave()
			}
		case hclsyntax.TokenPlus, hclsyntax.TokenMinus, hclsyntax.TokenStar, hclsyntax.TokenSlash, hclsyntax.TokenPercent,
			hclsyntax.TokenBang, hclsyntax.TokenAnd, hclsyntax.TokenOr, hclsyntax.TokenQuestion,
			hclsyntax.TokenEqualOp, hclsyntax.TokenNotEqual,
			hclsyntax.TokenLessThan, hclsyntax.TokenLessThanEq, hclsyntax.TokenGreaterThan, hclsyntax.TokenGreaterThanEq:
			current.operators++
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			current.endItem()
		}
		if len(outer) > maxDepth {
			return len(outer)
		}
	}
	for len(outer) > 0 {
		leave()
	}
	return current.depth()
}

// jsonDepth is 0 for what does not begin like JSON. nativeDepth would not do, since "${" is a whole string only in JSON.
func jsonDepth(text []byte) int {
	text = bytes.TrimSpace(text)
	if !bytes.HasPrefix(text, []byte("{")) && !bytes.HasPrefix(text, []byte("[")) {
		return 0
	}
	return jsonlimit.Depth(text)
}
