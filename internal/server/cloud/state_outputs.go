package cloud

import (
	"encoding/json"
	"maps"
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/state"
)

// output has no "detailed-type". A client that misses it downloads the state, and reads the outputs from that.
// So none need be stored, OpenTofu can decrypt them, and a large number keeps its digits.
type output struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value"`
}

func listOutputs(r *server.Request, name api.StateName) error {
	var err error
	if clientVersion(r) == "" {
		send := func(doc []byte) error { return replyPublicOutputs(r, doc) }
		err = r.States.Outputs(r.Context(), r.Caller, name, state.Recipient{Send: send, Interrupt: r.Writer.Interrupt})
	} else {
		err = referToState(r, name)
	}
	if problem.KindOf(err) == problem.NotFound {
		return replyList[output](r, nil) // A 404 would fail `terraform output`.
	}
	return err
}

// referToState answers terraform and tofu with one item, which is enough to make them read the state.
func referToState(r *server.Request, name api.StateName) error {
	if _, err := r.States.Document(r.Context(), r.Caller, name, 0); err != nil {
		return err
	}
	return replyList(r, []resource[output]{outputResource("read-the-state", nil)})
}

// replyPublicOutputs answers other programs, from a state document that holds only the outputs that are not sensitive.
func replyPublicOutputs(r *server.Request, doc []byte) error {
	var public struct {
		Outputs map[string]output `json:"outputs"`
		// Modules is in place of Outputs before Terraform 0.12. It has only the root module.
		Modules []struct {
			Outputs map[string]output `json:"outputs"`
		} `json:"modules"`
	}
	if err := json.Unmarshal(doc, &public); err != nil {
		return problem.New(problem.Conflict, "the outputs of %s are not in the form that Terraform writes", r.State)
	}
	outputs := public.Outputs
	if len(public.Modules) > 0 {
		outputs = public.Modules[0].Outputs
	}
	var all []resource[output]
	for _, name := range slices.Sorted(maps.Keys(outputs)) {
		all = append(all, outputResource(name, outputs[name].Value))
	}
	return replyList(r, all)
}

func outputResource(name string, value json.RawMessage) resource[output] {
	return resource[output]{Type: "state-version-outputs", ID: "wsout-" + encodeName(name), Attributes: output{Name: name, Value: value}}
}
