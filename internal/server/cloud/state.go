package cloud

import (
	"math"
	"net/http"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/problem"
	"tfstate/internal/server"
)

func stateRoutes(cfg Config) []server.Route {
	download := route(http.MethodGet, "state-versions/{id}/download", cfg.download)
	download.LockUse = func(r *server.Request) (server.LockUse, bool) {
		name, _, err := stateVersionInPath(r)
		return server.LockUse{Action: server.ReadUnderLock, State: name}, err == nil
	}
	return []server.Route{
		underLock(server.ReadUnderLock, route(http.MethodGet, workspaceByID+"/current-state-version", onWorkspace(readCurrentVersion))),
		underLock(server.WriteUnderLock, route(http.MethodPost, workspaceByID+"/state-versions", onWorkspace(cfg.write))),
		route(http.MethodGet, workspaceByID+"/current-state-version-outputs", onWorkspace(listOutputs)),
		route(http.MethodGet, "state-versions", listStateVersions),
		route(http.MethodGet, "state-versions/{id}", readStateVersion),
		download,
	}
}

type stateVersion struct {
	Serial           uint64 `json:"serial"`
	Lineage          string `json:"lineage"`
	Size             int64  `json:"size"`
	Status           string `json:"status"`
	TerraformVersion string `json:"terraform-version,omitempty"`
	// Created is in UTC and has no fraction of a second, which is all that go-tfe reads.
	Created     time.Time `json:"created-at,omitzero"`
	DownloadURL string    `json:"hosted-state-download-url"`
}

func stateVersionResource(name api.StateName, v api.Version) resource[stateVersion] {
	id := stateVersionID(name, v.Version)
	attributes := stateVersion{
		Serial: v.Serial, Lineage: v.Lineage, Size: v.Size, Status: "finalized", TerraformVersion: v.TerraformVersion,
		Created: v.Time.UTC().Truncate(time.Second),
		// Clients send their token with the download, and take a path for one on the same host.
		DownloadURL: Prefix + "state-versions/" + id + "/download",
	}
	if v.Status == api.StatusRefused {
		attributes.Status = "discarded"
	}
	return resource[stateVersion]{Type: "state-versions", ID: id, Attributes: attributes}
}

func readCurrentVersion(r *server.Request, name api.StateName) error { return replyVersion(r, name, 0) }

func readStateVersion(r *server.Request) error {
	name, number, err := stateVersionInPath(r)
	if err != nil {
		return err
	}
	return replyVersion(r, name, number)
}

// replyVersion describes the version with this number, or the current one for 0.
// It opens the version first, so that "no state" is decided by the same code as for the http backend.
func replyVersion(r *server.Request, name api.StateName, number uint64) error {
	doc, err := r.States.Document(r.Context(), r.Caller, name, number)
	if err != nil {
		return err
	}
	version, err := describeVersion(r, name, doc.Version)
	if problem.KindOf(err) == problem.NotFound {
		return changedMeanwhile(name)
	}
	if err != nil {
		return err
	}
	return reply(r, http.StatusOK, stateVersionResource(name, version))
}

// describeVersion takes 0 for a state that is still in an older backend's keys.
func describeVersion(r *server.Request, name api.StateName, number uint64) (api.Version, error) {
	if number == 0 {
		described, err := r.States.Describe(r.Context(), r.Caller, name)
		return api.Version{Serial: described.Serial, Lineage: described.Lineage, Size: described.Size}, err
	}
	versions, err := r.States.History(r.Context(), r.Caller, name, number+1, 1)
	if err != nil {
		return api.Version{}, err
	}
	if len(versions) == 0 || versions[0].Version != number {
		return api.Version{}, changedMeanwhile(name)
	}
	return versions[0], nil
}

func changedMeanwhile(name api.StateName) error {
	return problem.New(problem.Unavailable, "%s was moved or removed while it was being read", name).Hint("try again")
}

func (cfg Config) download(r *server.Request) error {
	name, number, err := stateVersionInPath(r)
	if err != nil {
		return err
	}
	doc, err := r.States.Document(r.Context(), r.Caller, name, number)
	if err != nil {
		return err
	}
	r.NoteRead(name, doc.Version, "through the cloud block")
	return cfg.Transfer.Send(r, doc)
}

// listStateVersions leaves out refused writes. A script would take the newest entry for the current state.
func listStateVersions(r *server.Request) error {
	name, err := api.WorkspaceName(r.Query.Get("filter[organization][name]"), r.Query.Get("filter[workspace][name]"))
	if err != nil {
		return problem.New(problem.Invalid, "%w", err).Hint("name it with filter[organization][name] and filter[workspace][name]")
	}
	r.State = name
	if _, err := r.Workspaces.Get(r.Context(), r.Caller, name); err != nil {
		return err
	}
	versions, err := r.States.History(r.Context(), r.Caller, name, 0, math.MaxInt)
	if err != nil && problem.KindOf(err) != problem.NotFound {
		return err
	}
	var all []resource[stateVersion]
	for _, version := range versions {
		if !version.Deleted.IsZero() {
			break // The rest belongs to an earlier workspace of this name.
		}
		if version.Status != api.StatusRefused {
			all = append(all, stateVersionResource(name, version))
		}
	}
	return replyList(r, all)
}
