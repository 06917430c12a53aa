package api

// The operations on the mirror of providers and engines.
var (
	GetMirrorOffer = declare[NoParams, MirrorOffer](Spec{
		Method: "GET", Path: "/mirror/offer", Needs: credential,
		Summary:      "Say what a run can get from the mirror and the module registry",
		MayBeUnknown: true,
	})
	GetMirrorStatus = declare[NoParams, MirrorStatus](Spec{
		Method: "GET", Path: "/mirror/status", Needs: credential,
		Summary:      "Say how full the mirror is, and what each member lacks of it",
		MayBeUnknown: true,
	})
	ListArchives = declare[Paging, Page[Archive]](Spec{
		Method: "GET", Path: "/mirror/archives", Needs: credential,
		Summary:      "List the archives in the mirror, by name",
		MayBeUnknown: true,
	})
	GetMirrorVersions = declare[MirrorNameParams, MirrorVersions](Spec{
		Method: "GET", Path: "/mirror/versions", Needs: credential,
		Summary:      "List what the mirror can serve of one engine or provider",
		MayBeUnknown: true,
	})
	PullArchive = declare[ArchiveID, Bytes](Spec{
		Method: "GET", Path: "/mirror/archive", Needs: credential,
		Summary:      "Download an archive",
		Description:  "With mirror.upstream, one that is missing is fetched first. The header " + ArchiveSumHeader + " has its SHA-256.",
		MayBeUnknown: true,
	})
	PutArchive = declare[PutArchiveParams, Archive](Spec{
		Method: "PUT", Path: "/mirror/archive", Needs: admin,
		Summary:      "Add an archive to the mirror",
		Description:  "The answer comes once a majority of the members have the file. Other bytes under a name that is taken are refused.",
		MayBeUnknown: true,
	})
	DeleteArchive = declare[ArchiveID, Done](Spec{
		Method: "DELETE", Path: "/mirror/archive", Needs: admin,
		Summary:      "Remove an archive from the mirror",
		MayBeUnknown: true,
	})
)

// MirrorNameParams names an engine or a provider.
type MirrorNameParams struct {
	Name string `query:"name,required"`
}

// PutArchiveParams is for PutArchive.
type PutArchiveParams struct {
	ArchiveID
	// SHA256 is that of the body, in hexadecimal.
	SHA256 string `query:"sha256,required"`
	// Checked says what the sender has compared it with.
	Checked string `query:"checked"`
	Body    Bytes
}
