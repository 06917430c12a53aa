package cloud

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strconv"

	"tfstate/internal/api"
	"tfstate/internal/api/jsonlimit"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

const (
	contentType = "application/vnd.api+json"
	// maxBody limits every body that is read whole.
	maxBody = 1 << 20
)

// resource is an object of JSON:API, whose attributes are an A.
type resource[A any] struct {
	Type          string        `json:"type"`
	ID            string        `json:"id"`
	Attributes    A             `json:"attributes"`
	Relationships relationships `json:"relationships,omitempty"`
}

// relationships are keyed by their names.
type relationships map[string]relationship

// relationship refers to one other resource.
type relationship struct {
	Data identifier `json:"data"`
}

type identifier struct {
	Type string `json:"type"`
	ID   string `json:"id"`
}

func related(resourceType, id string) relationship {
	return relationship{Data: identifier{Type: resourceType, ID: id}}
}

// document is a whole body.
type document[D any] struct {
	Data D `json:"data"`
	// Included has resources of any type.
	Included []any     `json:"included,omitempty"`
	Meta     *listMeta `json:"meta,omitempty"`
}

// reply answers with one resource, and with those that the request has asked to include.
func reply[A any](r *server.Request, status int, data resource[A], included ...any) error {
	return writeDocument(r, status, document[resource[A]]{Data: data, Included: included})
}

// replyEmpty answers with a status alone.
func replyEmpty(r *server.Request, status int) error {
	r.Writer.WriteHeader(status)
	return nil
}

func writeDocument[D any](r *server.Request, status int, body D) error {
	text, err := json.Marshal(body)
	if err != nil {
		return err
	}
	header := r.Writer.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(text)))
	// The cloud block saves during an apply only while every answer about a state, a 404 too, says how often.
	// This is as often as with any other backend.
	header.Set("X-Terraform-Snapshot-Interval", "20")
	r.Writer.WriteHeader(status)
	_, err = r.Writer.Write(text)
	return err
}

// decode returns the "data" of the request's body, or the zero D if there is no body.
// It ignores unknown fields, since clients send many that have no meaning here.
func decode[D any](r *server.Request) (D, error) {
	body, err := decodeWhole[document[D]](r)
	return body.Data, err
}

// decodeWhole is decode for a body that has more than its "data".
func decodeWhole[B any](r *server.Request) (B, error) {
	var body B
	text, err := r.SmallBody(maxBody)
	if err != nil {
		return body, err
	}
	if len(text) == 0 {
		return body, nil
	}
	if err := jsonlimit.Check("the body", text, server.MaxJSONValues); err != nil {
		return body, err
	}
	if err := json.Unmarshal(withoutBOM(text), &body); err != nil {
		return body, notJSONAPI()
	}
	return body, nil
}

// withoutBOM is for a body that a script sends from a file which was saved on Windows.
func withoutBOM(text []byte) []byte { return bytes.TrimPrefix(text, []byte("\ufeff")) }

// notJSONAPI leaves out the decoder's message. That may quote the body, which could be a state.
func notJSONAPI() error {
	return problem.New(problem.Invalid, "the body is not the JSON:API document that this route takes").
		Hint(`it has the form {"data":{"type":"…","attributes":{…}}}`)
}

type listMeta struct {
	Pagination pagination `json:"pagination"`
}

type pagination struct {
	Current  int  `json:"current-page"`
	Size     int  `json:"page-size"`
	Previous *int `json:"prev-page"`
	Next     *int `json:"next-page"`
	Pages    int  `json:"total-pages"`
	Count    int  `json:"total-count"`
}

// replyList answers with the page of all that the request asks for.
func replyList[A any](r *server.Request, all []resource[A]) error {
	number, err := pageParam(r, "page[number]", 1, 1<<20)
	if err != nil {
		return err
	}
	size, err := pageParam(r, "page[size]", api.MaxPageSize, api.MaxPageSize)
	if err != nil {
		return err
	}
	page := pagination{Current: number, Size: size, Pages: max(1, (len(all)+size-1)/size), Count: len(all)}
	if number > 1 {
		page.Previous = new(number - 1)
	}
	if number < page.Pages {
		page.Next = new(number + 1)
	}
	from := min((number-1)*size, len(all))
	to := min(number*size, len(all))
	items := append([]resource[A]{}, all[from:to]...) // never null
	return writeDocument(r, http.StatusOK, document[[]resource[A]]{Data: items, Meta: &listMeta{Pagination: page}})
}

func pageParam(r *server.Request, name string, fallback int, most uint64) (int, error) {
	if !r.Query.Has(name) {
		return fallback, nil
	}
	number, err := api.ParseNumber(name, r.Query.Get(name), 1, most)
	return int(number), err
}
