// Package nesting keeps HCL from overflowing its parser's stack, which would end the process.
package nesting

import (
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"tfstate/internal/problem"
)

// maxDepth is far above what a person writes, and takes some tens of megabytes of stack.
const maxDepth = 10_000

// Check fails for HCL, in either syntax, that may be nested too deeply to be parsed.
func Check(text []byte) error {
	if len(text) <= maxDepth {
		return nil
	}
	tokens, _ := hclsyntax.LexConfig(text, "", hcl.InitialPos) // The parser reports any mistake.
	depth := 0
	// inside has the depth just inside each bracket that is open.
	inside := []int{0}
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			depth++
			inside = append(inside, depth)
		case hclsyntax.TokenTemplateControl:
			depth += 2 // An if or a for goes on past its closing brace.
			inside = append(inside, depth)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			if last := len(inside) - 1; last > 0 {
				depth = inside[last] - 1
				inside = inside[:last]
			}
		case hclsyntax.TokenMinus, hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			depth++ // These nest too, up to the end of their expression.
		case hclsyntax.TokenComma, hclsyntax.TokenEqual:
			depth = inside[len(inside)-1]
		}
		if depth > maxDepth {
			return problem.New(problem.TooLarge, "it is nested deeper than the limit of 10,000 levels")
		}
	}
	return nil
}
