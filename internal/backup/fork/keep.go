package fork

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/mirror/modules"
	"tfstate/internal/problem"
	"tfstate/internal/store"
)

// keepVersions adds a state's versions to its history, oldest first. It goes on only past a version that no later try could store.
func (h *handover) keepVersions(ctx context.Context, name api.StateName, numbers []uint64) error {
	history, err := h.States.ImportFork(ctx, h.there.States(), h.member, name)
	if err != nil {
		return err
	}
	var unreadable error
	for _, number := range slices.Sorted(slices.Values(numbers)) {
		err := history.Add(ctx, number, h.CheckRoom)
		switch problem.KindOf(err) {
		case "":
		case problem.Damaged, problem.Invalid, problem.TooLarge:
			unreadable = fmt.Errorf("version %d: %w", number, err)
		default:
			return err
		}
	}
	return unreadable
}

// keepSecret makes an item of each value that only the copy has.
func (h *handover) keepSecret(ctx context.Context, key string) error {
	name := nameIn(key)
	values, exists, err := h.Secrets.OnlyIn(ctx, h.there.Store(), name)
	if err != nil {
		return err
	}
	for _, value := range values {
		it := item{
			Kind: api.KeptSecret, Name: name, Change: changeOf(exists), Member: h.member, Time: value.Time, Actor: value.Actor,
			Detail: fmt.Sprintf("version %d, an earlier value there", value.Version), Recipe: value.Recipe,
		}
		if value.Current {
			it.Detail = fmt.Sprintf("version %d, the current value there", value.Version)
		}
		id := idOf(it.Kind, name, fmt.Append(nil, value.Version, value.Time.UnixNano()))
		if err := h.keep(ctx, id, it, writeBytes(value.Text)); err != nil {
			return err
		}
	}
	return nil
}

func changeOf(existsHere bool) string {
	if existsHere {
		return api.ChangeDiffers
	}
	return api.ChangeAdded
}

// keepToken makes an item of a token that was created only in the copy.
func (h *handover) keepToken(ctx context.Context, key string) error {
	rec, err := h.compare(ctx, key)
	if err != nil {
		return err
	}
	if rec.existsHere {
		return nil
	}
	token, usable, err := auth.DescribeToken(rec.plain, h.Now())
	if err != nil {
		return err
	}
	if !usable {
		return nil
	}
	it := item{
		Kind: api.KeptToken, Name: token.Name, Change: api.ChangeAdded, Member: h.member, Time: token.Created, Actor: token.CreatedBy,
		Detail: "created there, with " + strings.Join(token.Grants, " "),
	}
	return h.keep(ctx, idOf(it.Kind, it.Name, []byte(key)), it, writeBytes(rec.plain))
}

// keepPublished makes an item of a version of a module. Its content is the module's archive, which can be published again.
func (h *handover) keepPublished(ctx context.Context, key string) error {
	rec, err := h.compare(ctx, key)
	if err != nil || rec.same {
		return err
	}
	version, err := modules.Decode(h.there.Blobs(), rec.plain)
	if err != nil {
		return err
	}
	it := item{
		Kind: api.KeptPublished, Name: nameIn(key), Change: changeOf(rec.existsHere), Member: h.member,
		Time: version.Published, Actor: version.PublishedBy, Detail: "published there",
	}
	return h.keep(ctx, idOf(it.Kind, it.Name, rec.sealed), it, func(w io.Writer) error {
		if err := h.CheckRoom(); err != nil {
			return err
		}
		archive, err := version.Archive(ctx)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, archive)
		return err
	})
}

// keepItem copies an item of an earlier fork, which a later fork has taken from the cluster again.
func (h *handover) keepItem(ctx context.Context, key string) error {
	id := nameIn(key)
	there, err := store.Get[item](ctx, h.there.Store(), key)
	if err != nil {
		return err
	}
	if there.Value.Content.ID == "" {
		return h.keep(ctx, id, there.Value, nil)
	}
	return h.keep(ctx, id, there.Value, func(w io.Writer) error {
		body, err := openContent(ctx, h.there.Blobs(), id, there.Value)
		if err != nil {
			return err
		}
		_, err = io.Copy(w, body)
		return err
	})
}
