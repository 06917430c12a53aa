package chain

import (
	"encoding/json"
	"math/big"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/convert"

	"tfstate/internal/host/lazyregexp"
)

// Output names one output of one module, a part of that, or all of the module's outputs.
type Output struct {
	Module string `json:"Module"`
	// Name is empty for all outputs, as one object.
	Name string `json:"Name"`
	// Path leads to a part of the output. Each step is a key, or an index as text.
	Path []string `json:"Path,omitempty"`
}

var digits = lazyregexp.New(`^[0-9]+$`)

func (o Output) String() string {
	text := strings.TrimSuffix(o.Module+"."+o.Name, ".")
	for _, step := range o.Path {
		switch {
		case hclsyntax.ValidIdentifier(step):
			text += "." + step
		case digits().MatchString(step):
			text += "[" + step + "]"
		default:
			text += "[" + strconv.Quote(step) + "]"
		}
	}
	return text
}

// Input gives a variable the output of another module.
type Input struct {
	Variable string `json:"Variable"`
	From     Output `json:"From"`
	Line     int    `json:"-"`

	// text is From as the file has it. It can be read only once the names of all modules are known.
	text string
}

// readInput returns what an input's text names, and reports whether the chain has that module.
// A module's name may hold dots, so the longest that fits is taken.
func (d decoder) readInput(chain *Chain, input Input) (Output, bool) {
	text := input.text
	// MODULE.OUTPUT comes first, since it is all that the first release read.
	dot := strings.LastIndex(text, ".")
	isOneOutput := dot > 0 && dot < len(text)-1 && chain.Module(text[:dot]) != nil
	if isOneOutput && !strings.Contains(text[dot:], "[") {
		return Output{Module: text[:dot], Name: text[dot+1:]}, true
	}
	chain.NeedsNewRelease = true
	if chain.Module(text) != nil {
		return Output{Module: text}, true
	}
	for ; dot > 0; dot = strings.LastIndex(text[:dot], ".") {
		if chain.Module(text[:dot]) == nil {
			continue
		}
		steps, ok := parseSteps(text[dot+1:])
		if !ok {
			d.Add(input.Line, mistake("input %.80s takes MODULE.OUTPUT, or a part of that", input.Variable).
				Hint(`write one such as db.endpoints.primary, db.hosts[0] or db.tags["a b"]`))
			return Output{}, false
		}
		return Output{Module: text[:dot], Name: steps[0], Path: steps[1:]}, true
	}
	module, _, hasDot := strings.Cut(text, ".")
	if !hasDot {
		// The text is not quoted, since it may be a value that was meant for args.
		d.Add(input.Line, mistake("input %.80s takes MODULE or MODULE.OUTPUT", input.Variable).
			Hint("a fixed value goes under args; %s", Suggest(text, chain.Names(), "the modules are")))
		return Output{}, false
	}
	return Output{}, d.checkModuleExists(chain, module, input.Line)
}

// parseSteps reads a reference such as hosts[0].name.
func parseSteps(text string) (steps []string, ok bool) {
	traversal, diags := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, false
	}
	for _, step := range traversal {
		switch step := step.(type) {
		case hcl.TraverseRoot:
			steps = append(steps, step.Name)
		case hcl.TraverseAttr:
			steps = append(steps, step.Name)
		case hcl.TraverseIndex:
			if step.Key.Type() == cty.Number && !isPlainNumber(step.Key.AsBigFloat()) {
				return nil, false
			}
			key, _ := convert.Convert(step.Key, cty.String) // it is a number or a string
			steps = append(steps, key.AsString())
		}
	}
	return steps, true
}

// isPlainNumber is false for one such as 1e999999999, which would take a gigabyte once it is spelt out.
func isPlainNumber(number *big.Float) bool {
	exponent := number.MantExp(nil)
	return !number.IsInf() && -64 <= exponent && exponent <= 64
}

// PartOf returns the part of an output's value that Path leads to. Its error quotes nothing of the value.
func (o Output) PartOf(value json.RawMessage) (json.RawMessage, error) {
	for i, step := range o.Path {
		part, found := partAt(value, step)
		if !found {
			whole := Output{Module: o.Module, Name: o.Name, Path: o.Path[:i]}
			return nil, mistake("%s does not exist: %s has no key or index %q", o, whole, step).
				Hint("`tfstate chain output` shows the value")
		}
		value = part
	}
	return value, nil
}

func partAt(value json.RawMessage, step string) (part json.RawMessage, found bool) {
	var object map[string]json.RawMessage
	if json.Unmarshal(value, &object) == nil {
		part, found = object[step]
		return part, found
	}
	var list []json.RawMessage
	index, err := strconv.ParseUint(step, 10, 31)
	if err != nil || json.Unmarshal(value, &list) != nil || int(index) >= len(list) {
		return nil, false
	}
	return list[index], true
}
