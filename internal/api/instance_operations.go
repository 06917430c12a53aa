package api

import "tfstate/internal/auth/acl"

// The operations on the record of what has been applied in an instance of a chain. A runner calls them.
var (
	GetInstance = declare[InstanceID, Instance](Spec{
		Method: "GET", Path: "/instance", Needs: onInstance(acl.Read),
		Summary:       "List what has been applied in an instance of a chain",
		SharesQuorum:  true,
		ForWorkspaces: true,
	})
	UploadPart = declare[UploadParams, Upload](Spec{
		Method: "POST", Path: "/instance/upload", Needs: byHandler("`write:chains/CHAIN/INSTANCE`, or `plan` there for a run's token"),
		Summary:       "Store bytes for a record of the instance to refer to within an hour",
		SharesQuorum:  true,
		ForWorkspaces: true,
	})
	RecordModule = declare[RecordModuleParams, Done](Spec{
		Method: "PUT", Path: "/instance/module", Needs: onInstance(acl.Write),
		Summary: "Record a module's apply",
		MaxBody: 512 << 10, SharesQuorum: true,
	})
	ForgetModule = declare[ForgetModuleParams, Done](Spec{
		Method: "DELETE", Path: "/instance/module", Needs: onInstance(acl.Write),
		Summary: "Remove the record of a destroyed module",
	})
	RenameModule = declare[RenameModuleParams, Done](Spec{
		Method: "POST", Path: "/instance/rename", Needs: onInstance(acl.Write),
		Summary: "Give an applied module another name, and move its state with it",
	})
	GetModulePart = declare[ModulePartParams, Bytes](Spec{
		Method: "GET", Path: "/instance/part", Needs: byHandler("`read` on the module's state, or `write` for its inputs; a whole source also needs `read:chains/CHAIN/INSTANCE`"),
		Summary: "Download a part of an applied module, as it was uploaded",
	})
)

// UploadParams is for UploadPart.
type UploadParams struct {
	InstanceID
	// Like is the ID of an earlier upload of the instance with much the same content. What they share is not written again.
	Like string `query:"like"`
	Body Bytes
}

// RecordModuleParams is for RecordModule.
type RecordModuleParams struct {
	InstanceID
	// Lock is the ID of the lock on chains/CHAIN/INSTANCE, which must be held.
	Lock string `query:"lock,required"`
	Body AppliedModule
}

// ForgetModuleParams is for ForgetModule.
type ForgetModuleParams struct {
	InstanceID
	// Lock is the ID of the lock on chains/CHAIN/INSTANCE, which must be held.
	Lock   string `query:"lock,required"`
	Module string `query:"module,required"`
}

// RenameModuleParams is for RenameModule.
type RenameModuleParams struct {
	InstanceID
	// Lock is the ID of the lock on chains/CHAIN/INSTANCE, which must be held.
	Lock   string `query:"lock,required"`
	Module string `query:"module,required"`
	To     string `query:"to,required"`
}

// ModulePartParams is for GetModulePart.
type ModulePartParams struct {
	InstanceID
	Module string `query:"module,required"`
	Part   string `query:"part,required" enum:"source,inputs,outputs,lock_file"`
	ByteRange
}

// ByteRange asks for a part of an upload. The reply has the offset in the header Tfstate-Offset.
type ByteRange struct {
	// Offset is that of the first byte to send.
	Offset uint64 `query:"offset" max:"2147483647"`
	// Length is the most bytes to send. Without it, all the rest is sent.
	Length uint64 `query:"length" max:"2147483647"`
}

// OffsetHeader says at which offset of an upload a reply begins.
const OffsetHeader = "Tfstate-Offset"
