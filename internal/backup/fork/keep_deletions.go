package fork

import (
	"context"
	"fmt"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/chain/applied"
	"tfstate/internal/chain/controller"
	"tfstate/internal/secret"
	"tfstate/internal/state"
	"tfstate/internal/store"
)

// keepDeletions lists the records that the store has had since before the fork, and that the copy lacks.
func (h *handover) keepDeletions(ctx context.Context) error {
	if !h.sameRevisions {
		return nil // the audit entries still tell of them
	}
	kinds := []struct {
		prefix string
		keep   func(context.Context, *store.KeyValue) error
	}{
		{auth.TokenKeyPrefix, h.keepRevocation},
		{auth.SessionKeyPrefix, h.endSession},
		{state.CurrentKeyPrefix, h.keepPurge},
		{secret.KeyPrefix, h.keepDeletion(api.KeptSecret, "removed there")},
		{applied.KeyPrefix, h.keepDeletion(api.KeptModule, "destroyed there")},
		{controller.KeyPrefix, h.keepDeletion(api.KeptChain, "deleted there")},
	}
	for _, kind := range kinds {
		for here, err := range h.Store.Scan(ctx, store.Range{Prefix: kind.prefix, PageSize: 64}) {
			if err != nil {
				return err
			}
			if here.CreateRevision >= h.firstOwn {
				continue
			}
			there, err := get(ctx, h.there.Store(), string(here.Key))
			if err != nil {
				return err
			}
			if there != nil {
				continue
			}
			if err := kind.keep(ctx, here); err != nil {
				return err
			}
		}
	}
	return nil
}

func (h *handover) keepDeletion(kind, detail string) func(context.Context, *store.KeyValue) error {
	return func(ctx context.Context, here *store.KeyValue) error {
		it := item{Kind: kind, Name: nameIn(string(here.Key)), Change: api.ChangeDeleted, Member: h.member, Detail: detail}
		return h.keep(ctx, deletionID(it, here), it, nil)
	}
}

func deletionID(it item, here *store.KeyValue) string {
	return idOf(it.Kind, it.Name, fmt.Append(nil, it.Change, here.CreateRevision))
}

func (h *handover) keepRevocation(ctx context.Context, here *store.KeyValue) error {
	record, err := h.Store.Unseal(nil, here)
	if err != nil {
		return err
	}
	token, usable, err := auth.DescribeToken(record, h.Now())
	if err != nil {
		return err
	}
	if !usable {
		return nil
	}
	it := item{Kind: api.KeptToken, Name: token.Name, Change: api.ChangeDeleted, Member: h.member, Detail: "revoked there, and still good here"}
	return h.keep(ctx, deletionID(it, here), it, writeBytes(record))
}

// endSession ends here a session that was ended there. It asks nobody, since logging in again costs little.
func (h *handover) endSession(ctx context.Context, here *store.KeyValue) error {
	change := h.Store.Change()
	change.Delete(string(here.Key))
	_, err := change.Commit(ctx)
	return err
}

// keepPurge passes over a state that is deleted here too, which retention will purge.
func (h *handover) keepPurge(ctx context.Context, here *store.KeyValue) error {
	inUse, err := h.stateInUse(ctx, api.StateName(nameIn(string(here.Key))))
	if err != nil {
		return err
	}
	if !inUse {
		return nil
	}
	return h.keepDeletion(api.KeptState, "purged there")(ctx, here)
}

// keepStateDeletion lists a state that is in use here, and was deleted in the copy. Such a deletion keeps the state's key.
func (h *handover) keepStateDeletion(ctx context.Context, key string) error {
	name := api.StateName(nameIn(key))
	deleted, _, err := h.there.States().DeletedAt(ctx, name)
	if err != nil {
		return err
	}
	inUse, err := h.stateInUse(ctx, name)
	if err != nil {
		return err
	}
	if deleted.IsZero() || !inUse {
		return nil
	}
	it := item{Kind: api.KeptState, Name: string(name), Change: api.ChangeDeleted, Member: h.member, Time: deleted, Detail: "deleted there"}
	return h.keep(ctx, idOf(it.Kind, it.Name, fmt.Append(nil, deleted.UnixNano())), it, nil)
}

func (h *handover) stateInUse(ctx context.Context, name api.StateName) (bool, error) {
	deleted, exists, err := h.States.DeletedAt(ctx, name)
	return exists && deleted.IsZero(), err
}
