package console

import (
	"net/url"
	"slices"
	"strings"

	"tfstate/internal/api"
)

// link returns a path with a query. Pairs are names and values in turn. A pair whose value is empty is left out.
func link(path string, pairs ...string) string {
	query := url.Values{}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			query.Set(pair[0], pair[1])
		}
	}
	if len(query) == 0 {
		return path
	}
	// A slash needs no escape in a query, and names are full of them.
	return path + "?" + strings.ReplaceAll(query.Encode(), "%2F", "/")
}

// instanceLinks makes the links between the pages of an instance of a chain.
type instanceLinks struct{ api.InstanceID }

// Link leads to another page about the instance.
func (l instanceLinks) Link(path string, pairs ...string) string {
	return link(path, append(pairs, "chain", l.Chain, "instance", l.Instance)...)
}

// StateLink leads to the state of a workspace.
func (l instanceLinks) StateLink() string { return link("/ui/state", "name", string(l.Name())) }

// section is the entry of the navigation that the instance's pages belong to.
func (l instanceLinks) section() string {
	if l.IsWorkspace() {
		return "states"
	}
	return "chains"
}

func chainLink(id api.InstanceID) string { return instanceLinks{id}.Link("/ui/chain") }

// instanceNamed reads a name of the form chains/CHAIN/INSTANCE.
func instanceNamed(name string) (api.InstanceID, bool) {
	id, found := api.StateName(name).Instance()
	return id, found && string(id.Name()) == name
}

// pager is the links under a list. A link that leads nowhere is empty.
type pager struct{ First, Next string }

func (r *request) pager(next string) pager {
	var p pager
	if r.query.Get("after") != "" {
		p.First = r.linkAfter("")
	}
	if next != "" {
		p.Next = r.linkAfter(next)
	}
	return p
}

// linkAfter leads to this same list, at another place.
func (r *request) linkAfter(after string) string {
	pairs := []string{"after", after}
	for name := range r.query {
		if name != "after" {
			pairs = append(pairs, name, r.query.Get(name))
		}
	}
	return link(r.URL.Path, pairs...)
}
