package cloud

import (
	"fmt"
	"strings"

	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
	"tfstate/internal/server"
	"tfstate/internal/state/workspace"
)

func listWorkspaces(r *server.Request) error {
	query, err := parseListQuery(r)
	if err != nil {
		return err
	}
	page, err := r.Workspaces.List(r.Context(), r.Caller, query)
	if err != nil {
		return err
	}
	if len(page.Items) == 0 {
		// A client takes an empty list to mean that there is no such workspace. Only someone who could see any may be told so.
		// Clients search by name only for a prefix.
		if err := r.Caller.RequireAll(acl.Read, query.Organization+"/"+query.Contains+"*"); err != nil {
			return fmt.Errorf("you may read no workspace that matches, but there may be others: %w", err)
		}
	}
	var all []resource[workspaceAttributes]
	for _, w := range page.Items {
		all = append(all, workspaceResource(r.Caller, w))
	}
	return replyList(r, all)
}

// parseListQuery refuses a filter that it does not know. To ignore one would list workspaces that were not meant.
func parseListQuery(r *server.Request) (workspace.Query, error) {
	org, err := organizationInPath(r)
	if err != nil {
		return workspace.Query{}, err
	}
	query := workspace.Query{Organization: org, Contains: r.Query.Get("search[name]"), Tags: map[string]string{}}
	for tag := range strings.SplitSeq(r.Query.Get("search[tags]"), ",") {
		if tag != "" {
			query.Tags[tag] = ""
		}
	}
	for param := range r.Query {
		tagged, isKey := strings.CutSuffix(param, "[key]")
		isTag := strings.HasPrefix(param, "filter[tagged][")
		isFilter := strings.HasPrefix(param, "search[") || strings.HasPrefix(param, "filter[")
		switch {
		case isTag && isKey:
			query.Tags[r.Query.Get(param)] = r.Query.Get(tagged + "[value]")
		case isTag, param == "search[name]", param == "search[tags]", param == "filter[project][id]":
		case isFilter:
			return query, problem.New(problem.Invalid, "tfstate cannot list workspaces by %.60q", param).
				Hint("it takes search[name], search[tags] and filter[tagged]")
		}
	}
	return query, nil
}
