package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"

	"tfstate/internal/host/lazyregexp"
)

// source is what the Go files say, and reflection cannot.
type source struct {
	// comments has the doc comments of types and of their fields, by "Type" and "Type.Field".
	comments map[string]string
	// values has the string constants of a type, by "Type". It has those of a field by "Type.Field",
	// from a group of constants whose comment begins with "The values of Type.Field".
	values map[string][]string
}

func readSource(dirs ...string) (source, error) {
	src := source{comments: map[string]string{}, values: map[string][]string{}}
	for _, dir := range dirs {
		paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
		if err != nil {
			return src, err
		}
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
			if err != nil {
				return src, err
			}
			src.addFile(file)
		}
	}
	return src, nil
}

func (s source) addFile(file *ast.File) {
	for _, decl := range file.Decls {
		group, ok := decl.(*ast.GenDecl)
		if !ok {
			continue
		}
		for _, spec := range group.Specs {
			switch spec := spec.(type) {
			case *ast.TypeSpec:
				s.addType(spec, group.Doc)
			case *ast.ValueSpec:
				s.addConstant(spec, group.Doc)
			}
		}
	}
}

func (s source) addType(spec *ast.TypeSpec, doc *ast.CommentGroup) {
	s.comments[spec.Name.Name] = oneLine(doc)
	structure, ok := spec.Type.(*ast.StructType)
	if !ok {
		return
	}
	for _, field := range structure.Fields.List {
		for _, name := range field.Names {
			s.comments[spec.Name.Name+"."+name.Name] = oneLine(field.Doc)
		}
	}
}

var fieldReference = lazyregexp.New(`[A-Z]\w*\.[A-Z]\w*`)

func (s source) addConstant(spec *ast.ValueSpec, groupDoc *ast.CommentGroup) {
	if len(spec.Values) != 1 {
		return
	}
	literal, ok := spec.Values[0].(*ast.BasicLit)
	if !ok {
		return
	}
	value, err := strconv.Unquote(literal.Value)
	if err != nil {
		return // a number
	}
	if typ, ok := spec.Type.(*ast.Ident); ok {
		s.values[typ.Name] = append(s.values[typ.Name], value)
	}
	if fields, ok := strings.CutPrefix(oneLine(groupDoc), "The values of "); ok {
		for _, field := range fieldReference().FindAllString(fields, -1) {
			s.values[field] = append(s.values[field], value)
		}
	}
}

func oneLine(doc *ast.CommentGroup) string { return strings.Join(strings.Fields(doc.Text()), " ") }
