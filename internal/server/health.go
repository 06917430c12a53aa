package server

import (
	"tfstate/internal/api"
	"tfstate/internal/auth"
)

func alive(r *request) error { return reply(r, api.Health{Status: "ok"}, nil) }

func (s *Server) ready(r *request) error {
	return reply(r, api.Health{Status: "ok"}, s.cfg.Appliance.Ready(r.Context()))
}

func (s *Server) metrics(r *request) error {
	if err := r.caller.Require(auth.Metrics, ""); err != nil {
		return err
	}
	return s.serveMetrics(r)
}

func (s *Server) serveMetrics(r *request) error {
	s.cfg.Metrics.handler.ServeHTTP(r.w, r.Request)
	return nil
}

func openAPI(r *request) error {
	r.w.Header().Set("Content-Type", "application/yaml")
	_, err := r.w.Write(api.OpenAPI)
	return err
}
