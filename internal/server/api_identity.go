package server

import "tfstate/internal/api"

func whoAmI(r *request) error { return reply(r, r.caller.Identity(), nil) }

func keepSession(r *request) error {
	begun, err := r.Tokens.KeepSession(r.Context(), r.caller, r.query.Get("id"))
	return reply(r, api.Done{Changed: begun}, err)
}

func endSession(r *request) error {
	ended, err := r.Tokens.EndSession(r.Context(), r.caller, r.query.Get("id"))
	return reply(r, api.Done{Changed: ended}, err)
}
