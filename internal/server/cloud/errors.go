package cloud

import (
	"errors"
	"net/http"
	"strconv"

	"tfstate/internal/problem"
	"tfstate/internal/server"
)

type errorDocument struct {
	Errors []errorObject `json:"errors"`
}

// errorObject is printed by the clients as its title and then its detail, except with a 401, a 404 or a lock's 409.
type errorObject struct {
	Status string       `json:"status"`
	Code   problem.Kind `json:"code"`
	Title  string       `json:"title"`
	Detail string       `json:"detail,omitempty"`
}

// statusError is a failure to which the protocol gives another status than its kind has.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

func withStatus(status int, err error) error { return statusError{error: err, status: status} }

func writeError(r *server.Request, err error) {
	status := statusOf(err, r.Writer.Header())
	object := errorObject{Status: strconv.Itoa(status), Code: problem.KindOf(err), Title: err.Error(), Detail: problem.HintOf(err)}
	_ = writeDocument(r, status, errorDocument{Errors: []errorObject{object}})
}

func statusOf(err error, header http.Header) int {
	if chosen, ok := errors.AsType[statusError](err); ok {
		return chosen.status
	}
	if problem.KindOf(err) == problem.NoSpace {
		return http.StatusUnprocessableEntity // With a 507, the client would say nothing for six minutes.
	}
	return server.StatusOf(err, header)
}
