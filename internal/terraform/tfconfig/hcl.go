package tfconfig

import (
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"tfstate/internal/terraform/nesting"
	"tfstate/internal/terraform/source"
)

// maxFile limits what is parsed of one configuration or tfvars file, since parsing takes many times its size in memory.
const maxFile = 16 << 20

// Unread is a file that could not be read to its end.
type Unread struct {
	source.File
	// Line is that of the first syntax error, or 0 if the file is too large.
	Line int
	// Reason leaves out the text around the place, which may be a secret.
	Reason string
}

func (u Unread) String() string {
	if u.Line == 0 {
		return u.Path + ": " + u.Reason
	}
	return fmt.Sprintf("%s:%d: %s", u.Path, u.Line, u.Reason)
}

// parse returns as much as it understands of a file in HCL or JSON. The second result is nil if that is all of it.
func parse(file source.File) (hcl.Body, *Unread) {
	if len(file.Data) > maxFile {
		return hcl.EmptyBody(), &Unread{File: file, Reason: fmt.Sprintf("it is larger than %d MiB", maxFile>>20)}
	}
	if err := nesting.Check(file.Data); err != nil {
		return hcl.EmptyBody(), &Unread{File: file, Reason: err.Error()}
	}
	var parsed *hcl.File
	var diags hcl.Diagnostics
	if strings.HasSuffix(strings.ToLower(file.Path), ".json") {
		parsed, diags = hcljson.Parse(file.Data, file.Path)
	} else {
		parsed, diags = hclsyntax.ParseConfig(file.Data, file.Path, hcl.InitialPos)
	}
	for _, diag := range diags {
		if diag.Severity == hcl.DiagError && diag.Subject != nil {
			return parsed.Body, &Unread{File: file, Line: diag.Subject.Start.Line, Reason: diag.Summary}
		}
	}
	return parsed.Body, nil
}

func fileAndLine(r hcl.Range) string { return fmt.Sprintf("%s:%d", r.Filename, r.Start.Line) }

// content returns the parts of body that schema names, and ignores all else.
func content(body hcl.Body, schema *hcl.BodySchema) *hcl.BodyContent {
	found, _, _ := body.PartialContent(schema)
	return found
}

func attributes(body hcl.Body, names ...string) hcl.Attributes {
	schema := &hcl.BodySchema{}
	for _, name := range names {
		schema.Attributes = append(schema.Attributes, hcl.AttributeSchema{Name: name})
	}
	return content(body, schema).Attributes
}

// blockText returns a block as it is written. In JSON, where blocks have no range, that is the whole file.
func blockText(file source.File, block *hcl.Block) []byte {
	if body, ok := block.Body.(*hclsyntax.Body); ok {
		return body.Range().SliceBytes(file.Data)
	}
	return file.Data
}

// constant returns an attribute's value, or null if it is absent or depends on something.
func constant(attr *hcl.Attribute) cty.Value {
	null := cty.NullVal(cty.DynamicPseudoType)
	if attr == nil {
		return null
	}
	value, diags := attr.Expr.Value(nil)
	if diags.HasErrors() || !value.IsWhollyKnown() {
		return null
	}
	return value
}

// constantString returns an attribute's value if that is a constant string, and otherwise "".
func constantString(attr *hcl.Attribute) string {
	value := constant(attr)
	if value.IsNull() || value.Type() != cty.String {
		return ""
	}
	return value.AsString()
}

// boolOr reports whether an attribute is true. If the attribute is absent, it returns otherwise.
func boolOr(attr *hcl.Attribute, otherwise bool) bool {
	if attr == nil {
		return otherwise
	}
	return constant(attr).RawEquals(cty.True) || constantString(attr) == "true"
}
