package daemon

import (
	"context"

	"tfstate/internal/server"
	"tfstate/internal/store"
	"tfstate/internal/store/keyring"
)

// etcd is all that differs between the two kinds of store: embeddedEtcd and externalEtcd.
type etcd interface {
	etcdLifecycle
	etcdStatus
	// Daemon tells requests whether they can be served.
	server.Daemon
}

// etcdLifecycle has the steps of a start and a stop, in the order in which the daemon takes them.
type etcdLifecycle interface {
	// checkSettings changes nothing.
	checkSettings() error
	lockDataDir() (unlock func(), err error)
	// start sets the daemon's keys. GivenKey is nil if the settings name no key file.
	start(givenKey *keyring.Ring) error
	// feature returns what only this kind of store has.
	feature() feature
	logStart()
	// open waits for etcd, and opens the store in it.
	open(context.Context) (*store.Store, error)
	logReady()
	// reloadKey takes the content of a key file that may have changed.
	reloadKey(text []byte) error
	// beginDrain calls cancelRequests, now or before ctx ends, if the requests in flight cannot get an answer from etcd.
	beginDrain(ctx context.Context, cancelRequests func(cause error))
	// requireFormat fails if a server may be running that could not read this format of the store, and would go on serving.
	requireFormat(ctx context.Context, format int) error
	// stop returns what made etcd fail, if anything did.
	stop() error
}

// etcdStatus makes no network call.
type etcdStatus interface {
	// serving is closed once reads are sure to see every write that has been acknowledged.
	serving() <-chan struct{}
	// done is closed if etcd has failed for good.
	done() <-chan struct{}
	// leading reports whether this server is the one to do the work that only one should do.
	leading() bool
	// trustsData is false while this server's copy of the data is damaged, or differs from another's.
	trustsData() bool
	// describe says how this server serves, for systemd's status line.
	describe() string
	// checkHeadroom fails when the space that is left must be kept for the applies that are already running.
	checkHeadroom() error
	// sizeInUse is the size of the data, or 0 if that is not known.
	sizeInUse() int64
	// roomForCopy is the free disk that a copy of the data needs, or 0 if that is not known.
	roomForCopy() int64
}
