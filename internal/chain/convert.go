package chain

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"tfstate/internal/host/lazyregexp"
	"tfstate/internal/terraform/nesting"
	"tfstate/internal/terraform/tfconfig"
)

// This file converts values to the types of variables. The result is JSON text, so that no number loses a digit.
// No error here quotes a value, since that may be a secret.

// fromYAML gives a value the variable's type.
// If the variable declares none, an unquoted scalar gets the type of the default if it can.
func fromYAML(variable tfconfig.Variable, value Value) (json.RawMessage, error) {
	typ := variable.Type
	unquotedScalar := value.kind == kindScalar && !value.quoted
	if !variable.Typed && unquotedScalar && variable.DefaultType.IsPrimitiveType() {
		if _, err := scalarJSON(value, variable.DefaultType); err == nil {
			typ = variable.DefaultType
		}
	}
	var out bytes.Buffer
	if err := writeJSON(&out, value, typ); err != nil {
		return nil, doesNotFit(variable, err)
	}
	return out.Bytes(), Check(variable, out.Bytes())
}

// FromText reads a value as Terraform reads one from -var or TF_VAR_: as a string, unless the type calls for HCL.
func FromText(variable tfconfig.Variable, text string) (json.RawMessage, error) {
	if !utf8.ValidString(text) {
		return nil, doesNotFit(variable, errors.New("it is not UTF-8"))
	}
	asString := Value{kind: kindScalar, text: text, quoted: true}
	if !variable.Typed || variable.Type.IsPrimitiveType() {
		return fromYAML(variable, asString)
	}
	value, isHCL := evaluateHCL(text)
	switch {
	case !isHCL && variable.Type == cty.DynamicPseudoType:
		return fromYAML(variable, asString)
	case !isHCL:
		return nil, doesNotFit(variable, errors.New(`it is not an HCL value such as ["a", "b"] or {a = 1}`))
	}
	raw, err := ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
	if err != nil {
		return nil, doesNotFit(variable, err)
	}
	return raw, Check(variable, raw)
}

// evaluateHCL returns false unless text is an expression without variables and functions.
func evaluateHCL(text string) (cty.Value, bool) {
	if nesting.Check([]byte(text)) != nil {
		return cty.NilVal, false
	}
	expr, diags := hclsyntax.ParseExpression([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return cty.NilVal, false
	}
	value, diags := expr.Value(nil)
	return value, !diags.HasErrors()
}

func doesNotFit(variable tfconfig.Variable, why error) error {
	return mistake("the value does not fit variable %s: %.200s", variable.Name, why.Error()).
		Hint("%s declares it as %.300s", variable.Where, typeexpr.TypeString(variable.Type))
}

// writeJSON writes a value, and gives each scalar in it the type that typ has in that place.
func writeJSON(out *bytes.Buffer, value Value, typ cty.Type) error {
	switch value.kind {
	case kindNull:
		out.WriteString("null")
	case kindScalar:
		text, err := scalarJSON(value, typ)
		if err != nil {
			return err
		}
		out.WriteString(text)
	case kindList:
		out.WriteByte('[')
		for i, item := range value.items {
			if i > 0 {
				out.WriteByte(',')
			}
			if err := writeJSON(out, item, elementType(typ, i)); err != nil {
				return fmt.Errorf("element %d: %w", i, err)
			}
		}
		out.WriteByte(']')
	case kindMapping:
		out.WriteByte('{')
		for i, field := range value.fields {
			if i > 0 {
				out.WriteByte(',')
			}
			out.WriteString(quoteJSON(field.Name) + ":")
			if err := writeJSON(out, field.Value, attributeType(typ, field.Name)); err != nil {
				return fmt.Errorf("attribute %.80q: %w", field.Name, err)
			}
		}
		out.WriteByte('}')
	}
	return nil
}

// elementType returns "any" if typ has no such element. Check reports that afterwards.
func elementType(typ cty.Type, index int) cty.Type {
	switch {
	case typ.IsCollectionType():
		return typ.ElementType()
	case typ.IsTupleType() && index < typ.Length():
		return typ.TupleElementType(index)
	}
	return cty.DynamicPseudoType
}

// attributeType returns "any" if typ has no such attribute.
func attributeType(typ cty.Type, name string) cty.Type {
	switch {
	case typ.IsCollectionType():
		return typ.ElementType()
	case typ.IsObjectType() && typ.HasAttribute(name):
		return typ.AttributeType(name)
	}
	return cty.DynamicPseudoType
}

var (
	// decimal captures a minus sign, the whole digits without leading zeros, the fraction and the exponent.
	decimal = lazyregexp.New(`^(?:\+|(-))?0*([0-9]*)(?:\.([0-9]*))?([eE][-+]?[0-9]{1,3})?$`)
	// losslessNumber matches text that reads the same after a round trip through a number, unlike 1.10 and 007.
	losslessNumber = lazyregexp.New(`^(0|-?[1-9][0-9]{0,99}|-?(0|[1-9][0-9]{0,49})\.[0-9]{0,49}[1-9])$`)
)

// scalarJSON returns a scalar as JSON of the given type.
// Where any type will do, it becomes a bool or a number only if nothing is lost by that.
func scalarJSON(value Value, typ cty.Type) (string, error) {
	switch typ {
	case cty.Bool:
		return boolJSON(value.text)
	case cty.Number:
		number, err := numberJSON(value.text)
		if err == nil {
			return number, nil
		}
		// The engine knows further spellings, such as Inf. It gets those as text.
		if _, engineErr := cty.ParseNumberVal(value.text); engineErr != nil {
			return "", err
		}
	case cty.DynamicPseudoType:
		lower := strings.ToLower(value.text)
		if !value.quoted && (lower == "true" || lower == "false" || losslessNumber().MatchString(lower)) {
			return lower, nil
		}
	}
	return quoteJSON(value.text), nil
}

func boolJSON(text string) (string, error) {
	switch strings.ToLower(text) {
	case "true", "yes", "on", "y", "1":
		return "true", nil
	case "false", "no", "off", "n", "0":
		return "false", nil
	}
	return "", errors.New("write true or false")
}

var errNotDecimal = errors.New("write a decimal number")

// numberJSON takes spellings that JSON does not, such as 007, .5, +1 and 1_000.
func numberJSON(text string) (string, error) {
	parts := decimal().FindStringSubmatch(strings.ReplaceAll(text, "_", ""))
	if parts == nil {
		return "", errNotDecimal
	}
	sign, whole, fraction, exponent := parts[1], parts[2], parts[3], parts[4]
	// Every part of the pattern is optional, so it also matches text such as "." and "e3".
	if !strings.ContainsAny(strings.TrimSuffix(text, exponent), "0123456789") {
		return "", errNotDecimal
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return sign + cmp.Or(whole, "0") + fraction + exponent, nil
}

func quoteJSON(text string) string {
	quoted, _ := json.Marshal(text) // a string cannot fail
	return string(quoted)
}
