package server

import (
	"math"
	"net/url"
	"strconv"

	"tfstate/internal/api"
	"tfstate/internal/problem"
)

// parseQuery refuses what it could only guess at, since a guess could name another state.
func parseQuery(raw string) (url.Values, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return nil, problem.New(problem.Invalid, "the address has a malformed query").Hint("write ; as %%3B and %% as %%25")
	}
	for key, values := range query {
		if len(values) > 1 {
			return nil, problem.New(problem.Invalid, "the parameter %.40q is given more than once", key)
		}
	}
	return query, nil
}

// number reads an optional parameter from least to most. It is 0 if absent.
func (r *request) number(param string, least, most uint64) (uint64, error) {
	if !r.query.Has(param) {
		return 0, nil
	}
	n, err := strconv.ParseUint(r.query.Get(param), 10, 64)
	if err != nil || n < least || n > most {
		return 0, problem.New(problem.Invalid, "the parameter %q must be a whole number from %d to %d", param, least, most)
	}
	return n, nil
}

func (r *request) version() (uint64, error) { return r.number("version", 1, math.MaxInt64) }

func (r *request) limit() (int, error) {
	n, err := r.number("limit", 1, api.MaxPageSize)
	if n == 0 {
		n = api.DefaultPageSize
	}
	return int(n), err
}

func (r *request) flag(param string) (bool, error) {
	if !r.query.Has(param) {
		return false, nil
	}
	set, err := strconv.ParseBool(r.query.Get(param))
	if err != nil {
		return false, problem.New(problem.Invalid, "the parameter %q must be true or false", param)
	}
	return set, nil
}
