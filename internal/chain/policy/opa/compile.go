package opa

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/types"
	"github.com/open-policy-agent/opa/v1/util"

	"tfstate/internal/api"
	"tfstate/internal/host/lazyregexp"
)

// ruleName matches the rules that conftest asks. The first group is the kind, and the second the name that an exception has for it.
var ruleName = lazyregexp.New(`^(deny|violation|warn)(?:_([a-zA-Z0-9]+(?:_[a-zA-Z0-9]+)*))?$`)

// forbiddenFunctions reach the network, files or the environment. A JSON schema can refer to a URL or a file.
var forbiddenFunctions = []string{"http.send", "net.lookup_ip_addr", "opa.runtime", "json.match_schema", "json.verify_schema"}

// compiled is a policy that is ready to be evaluated.
type compiled struct {
	compiler *ast.Compiler
	rules    []rule
	// data has the content of the data files. OPA takes it only as untyped JSON.
	data map[string]any
}

// rule is one that can deny or warn.
type rule struct {
	pkg  ast.Ref
	name string
}

func (r rule) ref() ast.Ref { return r.pkg.Append(ast.StringTerm(r.name)) }

func (r rule) String() string { return strings.TrimPrefix(r.ref().String(), "data.") }

// IsPolicyFile reports whether a file of this name belongs to a policy. A policy's own tests do not.
func IsPolicyFile(name string) bool { return isRego(name) || isData(name) }

func isRego(name string) bool {
	name = strings.ToLower(name)
	return strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego")
}

func isData(name string) bool {
	return slices.Contains([]string{"data.json", "data.yaml", "data.yml"}, strings.ToLower(path.Base(name)))
}

func compile(files []api.PolicyFile) (compiled, error) {
	policy := compiled{data: map[string]any{}}
	modules := map[string]*ast.Module{}
	for _, file := range files {
		var err error
		switch {
		case isRego(file.Path):
			modules[file.Path], err = parse(file)
		case isData(file.Path):
			err = addData(policy.data, file)
		default:
			err = fmt.Errorf("%s is neither Rego, nor a data.json or data.yaml", file.Path)
		}
		if err != nil {
			return policy, err
		}
	}
	policy.compiler = ast.NewCompiler().WithCapabilities(capabilities())
	policy.compiler.Compile(modules)
	if policy.compiler.Failed() {
		return policy, explain(policy.compiler.Errors)
	}
	if err := checkRunIsFree(modules, policy.data); err != nil {
		return policy, err
	}
	var err error
	policy.rules, err = findRules(policy.compiler)
	return policy, err
}

func capabilities() *ast.Capabilities {
	allowed := ast.CapabilitiesForThisVersion(ast.CapabilitiesRegoVersion(ast.RegoV0)) // these include the new syntax
	allowed.Builtins = slices.DeleteFunc(allowed.Builtins, func(b *ast.Builtin) bool { return slices.Contains(forbiddenFunctions, b.Name) })
	allowed.AllowNet = []string{}
	return allowed
}

// usesNewKeywords tells which of two syntax errors the author of a file wants to read.
var usesNewKeywords = lazyregexp.New(`(?m)^[^#"\n]*\b(if|contains)\s`)

// parse takes either syntax of Rego.
func parse(file api.PolicyFile) (*ast.Module, error) {
	inNew, newErr := ast.ParseModuleWithOpts(file.Path, file.Text, ast.ParserOptions{RegoVersion: ast.RegoV1, ProcessAnnotation: true})
	if newErr == nil && ast.CheckRegoV1(inNew) == nil {
		return inNew, nil
	}
	inOld, oldErr := ast.ParseModuleWithOpts(file.Path, file.Text, ast.ParserOptions{RegoVersion: ast.RegoV0, ProcessAnnotation: true})
	switch {
	case oldErr == nil:
		return inOld, nil
	case newErr == nil:
		return inNew, nil // the compiler says what is wrong with it
	case usesNewKeywords().MatchString(file.Text):
		return nil, explain(newErr)
	}
	return nil, explain(oldErr)
}

// explain words the first of OPA's errors as one line.
func explain(err error) error {
	all, ok := errors.AsType[ast.Errors](err)
	if !ok || len(all) == 0 {
		return err
	}
	message := all[0].Message
	if name, undefined := strings.CutPrefix(message, "undefined function "); undefined {
		if slices.Contains(forbiddenFunctions, name) {
			message = name + " is not allowed, since a policy may not reach the network, files or the environment"
		}
	}
	if place := all[0].Location; place != nil {
		return fmt.Errorf("%s:%d: %s", place.File, place.Row, message)
	}
	return errors.New(message)
}

// addData puts the content of a data file at the path of its folder, as conftest's --data does.
func addData(data map[string]any, file api.PolicyFile) error {
	var content map[string]any
	if err := util.Unmarshal([]byte(file.Text), &content); err != nil {
		return fmt.Errorf("%s must hold one object: %w", file.Path, err)
	}
	if content == nil {
		return fmt.Errorf("%s is empty, so the rules that use it could never fire", file.Path)
	}
	folders := strings.Split(file.Path, "/")
	for _, folder := range slices.Backward(folders[:len(folders)-1]) {
		content = map[string]any{folder: content}
	}
	if key, ok := merge(data, content); !ok {
		return fmt.Errorf("%s sets %q, and so does another data file", file.Path, key)
	}
	return nil
}

// merge fails with the key for which both have a value.
func merge(into, from map[string]any) (conflict string, ok bool) {
	for key, value := range from {
		if _, taken := into[key]; !taken {
			into[key] = value
			continue
		}
		innerInto, intoIsObject := into[key].(map[string]any)
		innerFrom, fromIsObject := value.(map[string]any)
		if !intoIsObject || !fromIsObject {
			return key, false
		}
		if conflict, ok := merge(innerInto, innerFrom); !ok {
			return conflict, false
		}
	}
	return "", true
}

// checkRunIsFree fails if the policy would hide data.run.
func checkRunIsFree(modules map[string]*ast.Module, data map[string]any) error {
	_, taken := data[runKey]
	for _, module := range modules {
		taken = taken || module.Package.Path.HasPrefix(ast.DefaultRootRef.Append(ast.StringTerm(runKey)))
	}
	if taken {
		return errors.New("data.run describes the run, so no package or data file may be named run")
	}
	return nil
}

// findRules returns the rules that can deny or warn, in all packages. It fails if there is none, or if one could never fire.
func findRules(compiler *ast.Compiler) ([]rule, error) {
	found := map[string]rule{}
	for _, name := range slices.Sorted(maps.Keys(compiler.Modules)) {
		module := compiler.Modules[name]
		for _, declared := range module.Rules {
			r := rule{pkg: module.Package.Path, name: declared.Head.Ref()[0].String()}
			if !ruleName().MatchString(r.name) || len(declared.Head.Args) > 0 {
				continue
			}
			if !mayBeList(compiler.TypeEnv.GetByRef(r.ref())) {
				return nil, fmt.Errorf("%s:%d: %s is no set of messages, so it could never fire; write `%s contains msg if { … }`",
					name, declared.Location.Row, r, r.name)
			}
			found[r.String()] = r
		}
	}
	if len(found) == 0 {
		return nil, errors.New("it has no rule named deny, violation or warn, so it could never fire")
	}
	return slices.SortedFunc(maps.Values(found), func(a, b rule) int { return strings.Compare(a.String(), b.String()) }), nil
}

func mayBeList(t types.Type) bool {
	switch t.(type) {
	case *types.Object, types.Boolean, types.String, types.Number, types.Null:
		return false
	}
	return true
}
