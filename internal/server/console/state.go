package console

import (
	"io"
	"mime"
	"net/http"
	"path"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth/acl"
	"tfstate/internal/client"
	"tfstate/internal/problem"
)

// This file has the pages that are about one state.

// statePage is one of a state's tabs.
type statePage[T any] struct {
	State api.State
	Tab   string
	// Version is the one that was asked for, or "" for the current one.
	Version  string
	MayWrite bool
	// Chain leads to the chain that the state belongs to, if that has been submitted.
	Chain string
	// RemoteRuns leads to those of its workspace.
	RemoteRuns string
	// Content is there unless Problem says why not, as it does for an encrypted state.
	Content T
	Problem *failure
}

// Link leads to another page about this state.
func (p statePage[T]) Link(path string, pairs ...string) string {
	return link(path, append(pairs, "name", p.State.Name)...)
}

func describeState(r *request) (api.State, error) {
	params, err := fromQuery[api.StateParams](r, "name")
	if err != nil {
		return api.State{}, err
	}
	return call(r, api.GetState, params)
}

// showState renders a tab with the named template. If its content cannot be read, the page says why in its place.
func showState[T any](r *request, tab, template string, readContent func(*request) (T, error)) error {
	s, err := describeState(r)
	if err != nil {
		return err
	}
	p := statePage[T]{
		State: s, Tab: tab, Version: r.query.Get("version"),
		MayWrite:   r.caller.Can(acl.Write, s.Name),
		Chain:      submittedChainLink(r, s.Name),
		RemoteRuns: remoteRunsLink(r, s.Name),
	}
	p.Content, err = readContent(r)
	if problem.KindOf(err) == problem.Unavailable {
		return err
	}
	if problem.KindOf(err) == problem.NotFound && s.Version == 0 && p.Version == "" {
		err = problem.New(problem.NotFound, "there is no current version").
			Hint("its content shows here once a write is accepted, or a refused one adopted")
	}
	p.Problem = failureOf(err)
	return render(r, template, pageInfo{Title: s.Name, Section: "states"}, p)
}

// submittedChainLink returns "" unless the state belongs to a submitted chain that the visitor may read.
func submittedChainLink(r *request, stateName string) string {
	// The lock of a whole instance has the instance's own name. A module's state has one more part.
	id, ok := instanceNamed(stateName)
	if !ok {
		id, ok = instanceNamed(path.Dir(stateName))
	}
	if !ok {
		return ""
	}
	if _, err := call(r, api.GetChain, id); err != nil {
		return ""
	}
	return chainLink(id)
}

type resourcesTab struct {
	api.Contents
	Filter string
	Pager  pager
}

func readResources(r *request) (resourcesTab, error) {
	tab := resourcesTab{Filter: r.typed("q")}
	params, err := fromQuery[api.ListResourcesParams](r, "name", "version")
	if err != nil {
		return tab, err
	}
	params.Filter = tab.Filter
	params.Paging = r.paging()
	tab.Contents, err = call(r, api.ListResources, params)
	tab.Pager = r.pager(tab.Next)
	return tab, err
}

func showResources(r *request) error { return showState(r, "resources", "resources", readResources) }

func showOutputs(r *request) error { return showState(r, "outputs", "outputs", readResources) }

func showResource(r *request) error {
	return showState(r, "resources", "resource", func(r *request) (api.ResourceDetail, error) {
		params, err := fromQuery[api.ResourceParams](r, "name", "version", "address")
		if err != nil {
			return api.ResourceDetail{}, err
		}
		return call(r, api.GetResource, params)
	})
}

func showHistory(r *request) error {
	return showState(r, "history", "history", func(r *request) (listing[api.Version], error) {
		return list(r, api.ListVersions, api.ListVersionsParams{StateParams: api.OfState(r.query.Get("name")), Changes: true, Paging: r.paging()})
	})
}

type diffView struct {
	api.Diff
	Filter string
}

// maxOpen is how many resources a diff may have and still show them unfolded.
const maxOpen = 20

// Open reports whether the diff's resources are shown unfolded.
func (d diffView) Open() bool { return len(d.Resources) <= maxOpen }

func readDiff(r *request, params api.DiffParams) (*diffView, error) {
	diff, err := call(r, api.DiffVersions, params)
	if err != nil {
		return nil, err
	}
	return &diffView{Diff: diff, Filter: params.Filter}, nil
}

func showDiff(r *request) error {
	return showState(r, "diff", "diff", func(r *request) (*diffView, error) {
		params, err := fromQuery[api.DiffParams](r, "name", "from", "to")
		if err != nil {
			return nil, err
		}
		params.Filter = r.typed("q")
		return readDiff(r, params)
	})
}

func download(r *request) error {
	params, err := fromQuery[api.VersionParams](r, "name", "version")
	if err != nil {
		return err
	}
	file := strings.ReplaceAll(r.query.Get("name"), "/", "-") + "." + r.query.Get("version")
	file = strings.TrimSuffix(file, ".") + ".tfstate"
	return client.Stream(r.Context(), r.client(), api.PullState, params, func(resp *http.Response) error {
		header := r.w.Header()
		header.Set("Content-Type", "application/octet-stream")
		header.Set("Content-Length", resp.Header.Get("Content-Length"))
		header.Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": file}))
		if _, err := io.Copy(r.w, resp.Body); err != nil {
			panic(http.ErrAbortHandler) // breaks the connection, so that part of a state cannot pass for all of it
		}
		return nil
	})
}
