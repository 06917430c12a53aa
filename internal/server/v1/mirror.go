package v1

import (
	"time"

	"tfstate/internal/api"
	"tfstate/internal/server"
	"tfstate/internal/server/registry"
)

// archiveUploadTime limits the upload of an archive.
const archiveUploadTime = time.Hour

// MirrorRoutes returns the routes of the operations on the mirror. Hosts are as in api.MirrorOffer.
func MirrorRoutes(hosts []string) []server.Route {
	return []server.Route{
		handle(api.GetMirrorOffer, func(r *server.Request, _ api.NoParams) (api.MirrorOffer, error) { return getMirrorOffer(r, hosts) }),
		handle(api.GetMirrorStatus, getMirrorStatus),
		handle(api.ListArchives, listArchives),
		handle(api.GetMirrorVersions, getMirrorVersions),
		handleRaw(api.PullArchive, pullArchive),
		handle(api.PutArchive, putArchive),
		handle(api.DeleteArchive, deleteArchive),
	}
}

func getMirrorOffer(r *server.Request, hosts []string) (offer api.MirrorOffer, err error) {
	offer = api.MirrorOffer{Store: r.Mirror.Store.Identity().ID, Upstream: r.Mirror.Upstream != nil, Hosts: hosts}
	offer.Names, err = r.Mirror.Names(r.Context())
	if err != nil {
		return offer, err
	}
	published, err := r.Modules.Count(r.Context())
	offer.HasModules = published > 0
	return offer, err
}

func getMirrorStatus(r *server.Request, _ api.NoParams) (api.MirrorStatus, error) {
	return r.Mirror.Status(r.Context())
}

func listArchives(r *server.Request, p api.Paging) (api.Page[api.Archive], error) {
	return r.Mirror.List(r.Context(), p)
}

func getMirrorVersions(r *server.Request, p api.MirrorNameParams) (api.MirrorVersions, error) {
	return r.Mirror.Versions(r.Context(), p.Name)
}

func pullArchive(r *server.Request, id api.ArchiveID) error {
	described, content, err := r.Mirror.Open(r.Context(), r.Caller.Actor, id)
	if err != nil {
		return err
	}
	defer content.Close()
	r.Writer.Header().Set(api.ArchiveSumHeader, described.SHA256)
	return registry.Send(r, content, described.Size)
}

func putArchive(r *server.Request, p api.PutArchiveParams) (api.Archive, error) {
	return r.Mirror.Put(r.Context(), r.Caller, p, r.BodyWithin(archiveUploadTime), r.ContentLength)
}

func deleteArchive(r *server.Request, id api.ArchiveID) (api.Done, error) {
	return r.Mirror.Remove(r.Context(), r.Caller, id)
}
