package tfconfig

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"tfstate/internal/terraform/source"
)

// Variable is a declared input.
type Variable struct {
	Name, Description string
	// Type is cty.DynamicPseudoType if it takes anything.
	Type cty.Type
	// Typed tells `type = any` from no type at all.
	Typed bool
	// HasDefault is set if it has a default, and DefaultType is then the type of that.
	HasDefault  bool
	DefaultType cty.Type
	// Default is that value, as JSON.
	Default string
	// Preset is set if one of the module's own tfvars files gives it a value.
	Preset    bool
	Sensitive bool
	// Ephemeral variables are kept in no plan, so an apply needs them again.
	Ephemeral bool
	// Where is the file and line of its declaration.
	Where string
}

// readVariable reads a declaration, or an override of one.
func (r *reader) readVariable(block *hcl.Block) {
	name := block.Labels[0]
	variable, declared := r.config.Variables[name]
	if !declared {
		variable = Variable{
			Name:        name,
			Type:        cty.DynamicPseudoType,
			DefaultType: cty.DynamicPseudoType,
			Where:       fileAndLine(block.DefRange),
		}
	}
	attrs := attributes(block.Body, "type", "default", "sensitive", "ephemeral", "const", "description")
	variable.Description = cmp.Or(constantString(attrs["description"]), variable.Description)
	if attr := attrs["type"]; attr != nil {
		variable.Typed = true
		variable.Type = typeOf(attr.Expr)
	}
	if attr := attrs["default"]; attr != nil {
		variable.HasDefault = true
		variable.DefaultType = constant(attr).Type()
		text, _ := ctyjson.SimpleJSONValue{Value: constant(attr)}.MarshalJSON() // it is only shown
		variable.Default = string(text)
	}
	variable.Sensitive = boolOr(attrs["sensitive"], variable.Sensitive)
	variable.Ephemeral = boolOr(attrs["ephemeral"], variable.Ephemeral)
	r.config.Variables[name] = variable
	if boolOr(attrs["const"], false) {
		r.config.ConstVariables = true
		r.config.EarlyVariables = true
	}
}

// Variable returns a variable's declaration. If a file was not read, any name may be declared there, and be sensitive.
func (c *Config) Variable(name string) (variable Variable, declared bool) {
	variable, declared = c.Variables[name]
	if declared || c.Complete() {
		return variable, declared
	}
	return Variable{Name: name, Type: cty.DynamicPseudoType, DefaultType: cty.DynamicPseudoType, Sensitive: true}, true
}

// typeOf reads a type constraint. One that it does not understand takes anything, so that the engine decides.
func typeOf(expr hcl.Expression) cty.Type {
	// Terraform still accepts these two without an element type, but typeexpr does not.
	switch hcl.ExprAsKeyword(expr) {
	case "list":
		return cty.List(cty.DynamicPseudoType)
	case "map":
		return cty.Map(cty.DynamicPseudoType)
	}
	typ, _, diags := typeexpr.TypeConstraintWithDefaults(expr)
	if diags.HasErrors() {
		return cty.DynamicPseudoType
	}
	return typ
}

// readAutoVars marks the variables to which a tfvars file gives a value.
func (r *reader) readAutoVars(file source.File) {
	body, unread := parse(file)
	if unread != nil {
		r.config.Unread = append(r.config.Unread, *unread)
	}
	for _, name := range assigned(body) {
		if variable, declared := r.config.Variables[name]; declared {
			variable.Preset = true
			r.config.Variables[name] = variable
		}
	}
}

// assigned lists the variables in the body of a tfvars file.
func assigned(body hcl.Body) []string {
	attrs, _ := body.JustAttributes()
	return slices.Collect(maps.Keys(attrs))
}
