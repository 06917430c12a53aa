// Package v1 serves the operations that package api declares.
//
// There is a file for each subject. It lists the subject's routes, each as an operation with its handler.
// Before a handler runs, the parameters have been decoded and the caller's right has been checked.
package v1

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"unicode/utf8"

	"tfstate/internal/api"
	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

// handle returns the route of an operation whose reply is JSON.
func handle[Params, Reply any](op api.Operation[Params, Reply], handler func(*server.Request, Params) (Reply, error)) server.Route {
	return route(op.Spec, func(r *server.Request, params Params) error {
		reply, err := handler(r, params)
		if err != nil {
			return err
		}
		return server.Reply(r, reply)
	})
}

// handleRaw returns the route of an operation whose handler writes the reply itself.
func handleRaw[Params any, Reply api.Raw](op api.Operation[Params, Reply], handler func(*server.Request, Params) error) server.Route {
	return route(op.Spec, func(r *server.Request, params Params) error {
		var reply Reply
		r.Writer.Header().Set("Content-Type", reply.ContentType())
		return handler(r, params)
	})
}

func route[Params any](spec *api.Spec, handler func(*server.Request, Params) error) server.Route {
	serve := func(r *server.Request) error {
		params, err := api.DecodeParams[Params](r.Query, r.Header)
		if err != nil {
			return err
		}
		if about, ok := any(params).(api.AboutState); ok {
			r.State = about.StateName()
		}
		about, isAboutInstance := any(params).(api.AboutInstance)
		if isAboutInstance && about.InstanceName().IsWorkspace() && !spec.ForWorkspaces {
			return problem.New(problem.Invalid, "%s is a workspace, and this operation is only for chains", about.InstanceName())
		}
		if err := authorize(r.Caller, spec.Needs, params); err != nil {
			return err
		}
		if err := decodeBody(r, spec, api.BodyOf(&params)); err != nil {
			return err
		}
		return handler(r, params)
	}
	return server.Route{
		Method: spec.Method,
		Path:   api.Prefix + spec.Path,
		Public: spec.Needs.Kind == api.NeedNothing,
		Quorum: spec.Quorum,
		Polled: spec.Polled,
		Handle: serve,

		SharesQuorum: spec.SharesQuorum,
	}
}

// decodeBody reads a JSON body into the pointer body. It leaves a raw one for the handler to stream.
func decodeBody(r *server.Request, spec *api.Spec, body any) error {
	switch body.(type) {
	case nil, api.Raw:
		return nil
	}
	text, err := r.SmallBody(spec.MaxBody)
	if err != nil {
		return err
	}
	if len(text) == 0 {
		return nil
	}
	// A worker sends a run's outputs, which may have any number of values. To refuse those would keep the run from ending.
	if spec.Needs.Kind != api.NeedRunToken {
		if err := jsonlimit.Check("the body", text, server.MaxJSONValues); err != nil {
			return err
		}
	}
	if err := decodeStrictly(text, body); err != nil {
		example := cmp.Or(spec.Example, "the "+reflect.TypeOf(body).Elem().Name()+" that openapi.yaml describes")
		return problem.New(problem.Invalid, "the body is not what this route takes: %.200s", err.Error()).Hint("send %s", example)
	}
	return nil
}

// decodeStrictly refuses an unknown field. Otherwise a misspelt ttl would make a token that never expires.
func decodeStrictly(text []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(into); err != nil {
		return err
	}
	if !utf8.Valid(text) {
		return errors.New("it is not UTF-8")
	}
	return nil
}

// DescriptionRoute serves openapi.yaml.
func DescriptionRoute() server.Route {
	return handleRaw(api.GetOpenAPI, func(r *server.Request, _ api.NoParams) error {
		_, err := r.Writer.Write(api.OpenAPI)
		return err
	})
}
