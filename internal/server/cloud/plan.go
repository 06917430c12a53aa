package cloud

import (
	"io"
	"net/http"
	"strconv"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain/controller"
	"tfstate/internal/server"
)

// This file serves the two phases of a run: its plan and its apply.

func phaseRoutes(cfg Config) []server.Route {
	return []server.Route{
		route(http.MethodGet, "plans/{id}", onRun("plan-", cfg.readPlan)),
		route(http.MethodGet, "plans/{id}/json-output", onRun("plan-", sendSavedPlan(false))),
		route(http.MethodGet, "plans/{id}/json-output-redacted", onRun("plan-", sendSavedPlan(true))),
		route(http.MethodGet, "applies/{id}", onRun("apply-", cfg.readApply)),
	}
}

type phaseAttributes struct {
	Status       string `json:"status"`
	LogURL       string `json:"log-read-url"`
	HasChanges   bool   `json:"has-changes"`
	Additions    int    `json:"resource-additions"`
	Changes      int    `json:"resource-changes"`
	Destructions int    `json:"resource-destructions"`
	Imports      int    `json:"resource-imports"`
}

// phaseAttributesOf takes the run that performs the phase, or nil.
func (cfg Config) phaseAttributesOf(r *server.Request, log logRef, status string, run *api.Run) (phaseAttributes, error) {
	permit, err := logTickets.Issue(cfg.Ring(), log, time.Now())
	attributes := phaseAttributes{Status: status, LogURL: absoluteURL(r, "logs/"+permit)}
	if run != nil && len(run.Modules) > 0 {
		root := run.Modules[0]
		attributes.HasChanges = hasChanges(*run)
		attributes.Additions = root.Add
		attributes.Changes = root.Change
		attributes.Destructions = root.Destroy
		attributes.Imports = root.Import
	}
	return attributes, err
}

func (cfg Config) planResource(r *server.Request, ref runRef, run controller.RemoteRun) (resource[phaseAttributes], error) {
	attributes, err := cfg.phaseAttributesOf(r, logRef{runRef: ref}, planStatus(run.Plan), &run.Plan)
	return resource[phaseAttributes]{Type: "plans", ID: ref.id("plan-"), Attributes: attributes}, err
}

func (cfg Config) readPlan(r *server.Request, ref runRef) error {
	run, err := describeRun(r, ref)
	if err != nil {
		return err
	}
	plan, err := cfg.planResource(r, ref, run)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, plan)
}

func (cfg Config) readApply(r *server.Request, ref runRef) error {
	run, err := describeRun(r, ref)
	if err != nil {
		return err
	}
	attributes, err := cfg.phaseAttributesOf(r, logRef{runRef: ref, Apply: true}, applyStatus(run), run.Apply)
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, resource[phaseAttributes]{Type: "applies", ID: ref.id("apply-"), Attributes: attributes})
}

func sendSavedPlan(forShow bool) func(*server.Request, runRef) error {
	return func(r *server.Request, ref runRef) error {
		content, err := r.Chains.SavedPlanJSON(r.Context(), r.Caller, ref.instance(), ref.Name, forShow)
		if err != nil {
			return err
		}
		body, size, err := content.Read(r.Context(), api.ByteRange{})
		if err != nil {
			return err
		}
		r.Writer.Header().Set("Content-Type", "application/json")
		r.Writer.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		_, err = io.Copy(r.Writer, body)
		return err
	}
}
