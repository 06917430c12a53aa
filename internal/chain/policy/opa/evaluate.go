package opa

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

const (
	// runKey is where the run is described, under data.
	runKey = "run"
	// maxMessages limits what one rule reports, and maxMessage one message, in bytes.
	maxMessages = 1000
	maxMessage  = 1000
)

// evaluation is one policy at work on one plan.
type evaluation struct {
	compiled
	store storage.Store
	plan  ast.Value
}

// evaluate returns the messages of all rules.
func (c compiled) evaluate(ctx context.Context, run Run, plan ast.Value) ([]api.PolicyResult, error) {
	c.data[runKey] = run
	e := evaluation{compiled: c, store: inmem.NewFromObject(c.data), plan: plan}
	var results []api.PolicyResult
	for _, r := range c.rules {
		messages, err := e.messagesOf(ctx, r)
		if err != nil {
			return nil, err
		}
		level := api.PolicyDeny
		if strings.HasPrefix(r.name, "warn") {
			level = api.PolicyWarn
		}
		for _, message := range messages {
			results = append(results, api.PolicyResult{Level: level, Rule: r.String(), Message: message})
		}
	}
	return results, nil
}

func (e evaluation) query(ctx context.Context, text string) (rego.ResultSet, error) {
	return rego.New(rego.Query(text), rego.Compiler(e.compiler), rego.Store(e.store), rego.ParsedInput(e.plan)).Eval(ctx)
}

func (e evaluation) messagesOf(ctx context.Context, r rule) ([]string, error) {
	// A package's rule "exception" lists the rules that do not apply to this plan.
	exceptions, err := e.query(ctx, fmt.Sprintf("%s.exception[_][_] == %q", r.pkg, ruleName().FindStringSubmatch(r.name)[2]))
	if err != nil || len(exceptions) > 0 {
		return nil, err
	}
	found, err := e.query(ctx, r.ref().String())
	if err != nil || len(found) == 0 {
		return nil, err
	}
	values, isList := found[0].Expressions[0].Value.([]any)
	if !isList {
		return nil, fmt.Errorf("%s is no set of messages", r)
	}
	var messages []string
	for _, value := range values {
		if object, isObject := value.(map[string]any); isObject {
			value = object["msg"]
		}
		text, isText := value.(string)
		if !isText {
			return nil, fmt.Errorf("%s gave something that is neither a string, nor an object with the string msg", r)
		}
		messages = append(messages, problem.Shorten(text, maxMessage))
	}
	slices.Sort(messages)
	if more := len(messages) - maxMessages; more > 0 {
		messages = append(messages[:maxMessages], fmt.Sprintf("and %d more", more))
	}
	return messages, nil
}
