package api

const mayUseModule = "`modules:NAME` or `publish:NAME`, or a worker's token for a run"

// The operations on the module registry.
var (
	ListPublished = declare[ListPublishedParams, Page[PublishedModule]](Spec{
		Method: "GET", Path: "/registry/modules", Needs: credential,
		Summary:      "List the published versions of the modules that the caller may use, by name",
		MayBeUnknown: true,
	})
	PullPublished = declare[PublishedParams, Bytes](Spec{
		Method: "GET", Path: "/registry/module", Needs: byHandler(mayUseModule),
		Summary:      "Download a published module, as a tar.gz file",
		MayBeUnknown: true,
	})
	GetModuleDocs = declare[PublishedParams, ModuleDocs](Spec{
		Method: "GET", Path: "/registry/module/docs", Needs: byHandler(mayUseModule),
		Summary:      "Get a published module's README, inputs and outputs",
		MayBeUnknown: true,
	})
	PublishModule = declare[PublishParams, PublishedModule](Spec{
		Method: "PUT", Path: "/registry/module", Needs: byHandler("`publish:NAME`"),
		Summary: "Publish a version of a module",
		Description: "The body is docs_size bytes of ModuleDocs as JSON, and then a tar.gz file with the module at its root. " +
			"A version that has ever been published takes only the same files again.",
		MayBeUnknown: true,
	})
	DeletePublished = declare[PublishedParams, Done](Spec{
		Method: "DELETE", Path: "/registry/module", Needs: admin,
		Summary:      "Remove a version of a module",
		MayBeUnknown: true,
	})
)

// ListPublishedParams is for ListPublished.
type ListPublishedParams struct {
	// Name, if set, limits the list to one module. The caller must then have the right to use that.
	Name string `query:"name"`
	Paging
}

// PublishedParams names a version of a module.
type PublishedParams struct {
	// Name is NAMESPACE/NAME/SYSTEM.
	Name    string `query:"name,required"`
	Version string `query:"version,required"`
}

// PublishParams is for PublishModule.
type PublishParams struct {
	PublishedParams
	// DocsSize is how many bytes of the body come before the archive.
	DocsSize int64 `query:"docs_size"`
	Body     Bytes
}
