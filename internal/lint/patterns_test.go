package lint

import (
	"go/ast"
	"go/token"
	"go/types"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// callsOf returns the calls of a function that is named as in "regexp.MustCompile".
func callsOf(root ast.Node, function string) (calls []*ast.CallExpr) {
	for node := range ast.Preorder(root) {
		call, isCall := node.(*ast.CallExpr)
		if isCall && types.ExprString(call.Fun) == function {
			calls = append(calls, call)
		}
	}
	return calls
}

func TestNoPatternIsCompiledAtTheStart(t *testing.T) {
	for _, file := range sourceFiles(t) {
		// Package problem is below lazyregexp, and has one short pattern.
		if file.isTest() || servesTests(file.pkg) || file.pkg == "problem" {
			continue
		}
		for _, declaration := range file.syntax.Decls {
			if _, isFunction := declaration.(*ast.FuncDecl); isFunction {
				continue
			}
			for _, call := range callsOf(declaration, "regexp.MustCompile") {
				t.Errorf("%s: use lazyregexp.New", positions.Position(call.Pos()))
			}
		}
	}
}

// A mistake in one of these would otherwise show only when it is used. Named constants in a pattern are left out.
func TestLazyPatternsCompile(t *testing.T) {
	found := 0
	for _, file := range sourceFiles(t) {
		for _, call := range callsOf(file.syntax, "lazyregexp.New") {
			found++
			_, err := regexp.Compile(literalsIn(t, call))
			assert.NoError(t, err, positions.Position(call.Pos()).String())
		}
	}
	require.NotZero(t, found)
}

func literalsIn(t *testing.T, root ast.Node) (joined string) {
	for node := range ast.Preorder(root) {
		literal, isLiteral := node.(*ast.BasicLit)
		if isLiteral && literal.Kind == token.STRING {
			text, err := strconv.Unquote(literal.Value)
			require.NoError(t, err)
			joined += text
		}
	}
	return joined
}
