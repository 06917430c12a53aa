package console

import (
	"slices"

	"tfstate/internal/api"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

const sessionsPath = "/ui/sessions"

func showSessions(r *request) error {
	sessions, err := list(r, api.ListSessions, api.ListSessionsParams{Paging: r.paging()})
	if err != nil {
		return err
	}
	return render(r, "sessions", pageInfo{Title: "Sessions", Section: "access"}, sessions)
}

func sessionActions() []action {
	changed := func(reply api.Done) bool { return reply.Changed }
	back := func(*request) string { return sessionsPath }
	return []action{
		{operation: operationOf(api.RevokeSession, changed), ask: askRevokeSession, back: back, done: "The session has ended."},
		{operation: operationOf(api.RevokeAllSessions, changed), ask: askRevokeAllSessions, back: back, done: "The sessions have ended."},
	}
}

const aboutRevoking = "That takes effect on every member at once. An apply that is using it will not be able to save."

func askRevokeSession(r *request) (question, error) {
	id := r.query.Get("id")
	// The list is by ID, so the session is among the first that follow the ID without its last letter.
	nearID := api.Paging{After: id[:max(len(id)-1, 0)]}
	page, err := client.Call(r.Context(), r.client(), api.ListSessions, api.ListSessionsParams{Paging: nearID})
	if err != nil {
		return question{}, err
	}
	sessions := page.Items
	i := slices.IndexFunc(sessions, func(s api.Session) bool { return s.ID == id })
	if i < 0 {
		return question{}, problem.New(problem.NotFound, "that session has ended, or is not one that you may see")
	}
	q := question{Title: "Revoke this session?", Explanation: aboutRevoking, Button: "Revoke", Tone: "bad", Section: "access"}
	q.addFact("Name", sessions[i].Name)
	q.addFact("Used by", clientNames[sessions[i].Client])
	q.addFact("Begun", ago(sessions[i].Created)+", from "+sessions[i].Address)
	return q, nil
}

func askRevokeAllSessions(r *request) (question, error) {
	q := question{
		Title: "Revoke every session of this name?", Button: "Revoke all", Tone: "bad", Section: "access",
		Explanation: "That takes effect on every member at once. It does not keep the person from logging in again.",
	}
	q.addFact("Name", r.query.Get("name"))
	return q, nil
}
