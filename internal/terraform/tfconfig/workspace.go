package tfconfig

import (
	"bytes"
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/terraform/source"
)

// workspaceText serves for JSON, whose expressions are inside strings.
var workspaceText = lazyregexp.New(`\b(terraform|tofu)\.workspace\b`)

// findWorkspace returns the file and line of the first use of terraform.workspace or tofu.workspace in a file, or "".
func findWorkspace(file source.File, body hcl.Body) string {
	if !bytes.Contains(file.Data, []byte("workspace")) {
		return ""
	}
	first := -1
	if native, ok := body.(*hclsyntax.Body); ok {
		_ = hclsyntax.VisitAll(native, func(node hclsyntax.Node) hcl.Diagnostics {
			offset := node.Range().Start.Byte
			if isWorkspace(node) && (first < 0 || offset < first) {
				first = offset
			}
			return nil
		})
	} else if match := workspaceText().FindIndex(file.Data); match != nil {
		first = match[0]
	}
	if first < 0 {
		return ""
	}
	return fmt.Sprintf("%s:%d", file.Path, 1+bytes.Count(file.Data[:first], []byte("\n")))
}

func isWorkspace(node hclsyntax.Node) bool {
	reference, ok := node.(*hclsyntax.ScopeTraversalExpr)
	if !ok || len(reference.Traversal) < 2 {
		return false
	}
	root := reference.Traversal.RootName()
	attr, _ := reference.Traversal[1].(hcl.TraverseAttr)
	return attr.Name == "workspace" && (root == Terraform || root == Tofu)
}
