package api

import (
	"reflect"
	"slices"
)

// Prefix begins the path of every operation.
const Prefix = "/api/v1"

// Operation is one call of the API, with the types of its parameters and of its reply.
//
// Params is a struct. A field with a `query` or `header` tag travels there; see DecodeParams.
// A field named Body is the request's body. Bodies and replies are JSON, unless their type is Raw.
type Operation[Params, Reply any] struct{ *Spec }

// Spec is all that is declared about an operation.
type Spec struct {
	Method string
	// Path follows Prefix.
	Path string
	// Summary is one line, and Description anything more. Both go into openapi.yaml.
	Summary, Description string
	// Needs is the right that the caller must have.
	Needs Need
	// Quorum says whether a member can answer while it cannot reach a majority.
	Quorum Quorum
	// SharesQuorum marks an operation that a run waits for. One answer of a quorum serves several of its reads.
	SharesQuorum bool

	// MaxBody limits a JSON body, in bytes. It is 64 KiB if not set.
	MaxBody int64
	// Example is a body to show to someone who has sent a wrong one.
	Example string
	// ReplyHeaders describes, by name, the headers of the reply that hold a number.
	ReplyHeaders map[string]string

	// Polled marks an operation that clients repeat all the time. The server does not log each 503 of those.
	Polled bool
	// MayBeUnknown marks an operation that a member of the first release lacks. A client then tries the other members.
	MayBeUnknown bool
	// StaysOnMember keeps a client from moving on to another member merely because this one has stopped being ready.
	StaysOnMember bool

	// Params and Reply are the Operation's two types.
	Params, Reply reflect.Type
	// ForWorkspaces is set if the instance in its parameters may stand for a workspace. See InstanceOfWorkspace.
	ForWorkspaces bool
}

// Quorum says when an operation needs a majority of the members.
type Quorum int

const (
	// QuorumAlways is for whatever reads or changes the store. A request waits for a quorum, and then fails with 503.
	QuorumAlways Quorum = iota
	// QuorumForToken needs a quorum only to look up a stored token. The member's own admin.token works without.
	QuorumForToken
	// QuorumNever looks up tokens in the member's own copy of the data.
	QuorumNever
)

const defaultMaxBody = 64 << 10

var specs []*Spec

func declare[Params, Reply any](spec Spec) Operation[Params, Reply] {
	spec.Params = reflect.TypeFor[Params]()
	spec.Reply = reflect.TypeFor[Reply]()
	if spec.MaxBody == 0 {
		spec.MaxBody = defaultMaxBody
	}
	specs = append(specs, &spec)
	return Operation[Params, Reply]{&spec}
}

// Operations lists all that are declared.
func Operations() []*Spec { return slices.Clone(specs) }

// NoParams is the parameters of an operation that has none.
type NoParams struct{}

// Raw is a body or a reply that is passed on byte for byte. A server streams it, and never holds it in this type.
type Raw interface {
	ContentType() string
}

// Bytes is Raw content of any kind.
type Bytes []byte

// ContentType implements Raw.
func (Bytes) ContentType() string { return "application/octet-stream" }

// StateFile is a state as Terraform writes it. A client sends one with a Content-MD5 header.
type StateFile []byte

// ContentType implements Raw.
func (StateFile) ContentType() string { return "application/json" }

// YAML is a Raw document in YAML.
type YAML []byte

// ContentType implements Raw.
func (YAML) ContentType() string { return "application/yaml" }
