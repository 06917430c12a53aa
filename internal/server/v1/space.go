package v1

import (
	"tfstate/internal/api"
	"tfstate/internal/server"
	"tfstate/internal/store/space"
)

// SpaceRoutes returns the routes of the operations on the database's space.
func SpaceRoutes() []server.Route { return []server.Route{handle(api.GetSpace, getSpace)} }

func getSpace(r *server.Request, _ api.NoParams) (api.Space, error) {
	usage, err := r.Space.Measure(r.Context())
	if err != nil {
		return api.Space{}, err
	}
	out := api.Space{Quota: usage.Quota, InUse: usage.InUse, Holders: []api.SpaceHolder{}}
	overShare := usage.OverShare()
	// A credential whose uploads are refused can stay just below the limit, since they are removed again.
	for _, credential := range r.Space.Refused() {
		overShare[credential] = overShare[credential] || usage.InUse > usage.Quota/100*space.WatchPercent
	}
	for _, holder := range usage.Holders {
		view := api.SpaceHolder{Credential: holder.Credential, Bytes: holder.Bytes, Growth: holder.Growth, OverShare: overShare[holder.Credential]}
		for _, part := range holder.Parts {
			view.Parts = append(view.Parts, api.SpacePart{Kind: string(part.Kind), Bytes: part.Bytes, Names: part.Names, Largest: part.Largest})
		}
		out.Holders = append(out.Holders, view)
	}
	return out, nil
}
