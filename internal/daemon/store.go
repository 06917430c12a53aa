package daemon

import (
	"context"

	"tfstate/internal/backup"
	"tfstate/internal/backup/offsite"
	"tfstate/internal/host/wait"
	"tfstate/internal/server"
	"tfstate/internal/state"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// openStore is the store, and the services that the features have made on it.
type openStore struct {
	kv    *store.Store
	blobs *blob.Store
	server.Services
	// states is the service behind Services.States. It never looks into the keys of older backends.
	states  *state.Service
	backups *backup.Schedule
	copiers []*offsite.Copier
}

// openStore waits for etcd, and then has each feature make its services.
func (d *daemon) openStore(ctx context.Context) error {
	kv, err := d.etcd.open(ctx)
	if err != nil {
		return err
	}
	blobs, err := blob.New(kv)
	if err != nil {
		return err
	}
	s := &openStore{kv: kv, blobs: blobs}
	for _, f := range d.features {
		if f.open != nil {
			f.open(s)
		}
	}
	d.store.Store(s)
	close(d.opened)
	return nil
}

// awaitOpen waits until the store is open. It returns nil if ctx ends first.
func (d *daemon) awaitOpen(ctx context.Context) *openStore {
	if !wait.Until(ctx, d.opened) {
		return nil
	}
	return d.store.Load()
}

// awaitServing is awaitOpen, but also waits until the store's data is known to be current.
func (d *daemon) awaitServing(ctx context.Context) *openStore {
	if !wait.Until(ctx, d.etcd.serving()) {
		return nil
	}
	return d.awaitOpen(ctx)
}

// readableStore returns nil unless the store is open, and this server's copy of it may be read.
func (d *daemon) readableStore() *openStore {
	if _, err := d.etcd.LocalServices(); err != nil {
		return nil
	}
	return d.store.Load()
}

// FoundDamage implements server.Daemon.
func (d *daemon) FoundDamage() { d.damaged.CompareAndSwap(0, 1) }

func isClosed(ch <-chan struct{}) bool {
	select {
	case <-ch:
		return true
	default:
		return false
	}
}
