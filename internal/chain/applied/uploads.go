package applied

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// An upload begins as unclaimed. Claim hands it to a record, in the transaction that stores that record,
// and the record's owner later calls Drop. DropUnclaimed removes an upload that nobody has claimed in time.

// unclaimedFor is how long an upload waits to be claimed.
const unclaimedFor = time.Hour

func blobScope(id api.InstanceID) blob.Scope { return blob.ScopeOf("chain", id.Key()) }

// Upload stores bytes for a record of the instance to claim. Like is "", or an earlier upload with much the same content.
func (s *Service) Upload(ctx context.Context, caller auth.Caller, id api.InstanceID, like string, body io.Reader) (api.Upload, error) {
	right := acl.Write
	if caller.Run != nil {
		right = acl.Plan // a drift check may not write, but it uploads a plan
	}
	if err := caller.Require(right, string(id.Name())); err != nil {
		return api.Upload{}, err
	}
	return s.Receive(ctx, caller, id, like, body)
}

// Receive is Upload for a caller whose right has been checked.
func (s *Service) Receive(ctx context.Context, caller auth.Caller, id api.InstanceID, like string, body io.Reader) (api.Upload, error) {
	body, release, err := s.uploadSlots.AcquireToRead(ctx, fair.Request{Owner: caller.SlotOwner(), MaxWait: s.kv.Hold()}, body)
	if err != nil {
		return api.Upload{}, err
	}
	defer release()
	var bases []blob.Ref
	if like != "" {
		bases = append(bases, blob.Ref{ID: like})
	}
	writer, err := s.blobs.NewWriter(ctx, blobScope(id), s.now().Add(s.uploadTime+time.Minute), 0, bases...)
	if err != nil {
		return api.Upload{}, err
	}
	stored := false
	defer func() { writer.Release(stored) }()

	_, err = io.Copy(writer, http.MaxBytesReader(nil, io.NopCloser(body), api.MaxUpload))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return api.Upload{}, TooLarge()
	}
	if err != nil {
		return api.Upload{}, err
	}
	ref, err := writer.Finish()
	if err != nil {
		return api.Upload{}, err
	}
	change := s.kv.Change()
	writer.Stage(change)
	unclaimed := unclaimedUpload{ID: storedID(id), Blob: ref, Actor: caller.Name, Expires: s.now().Add(unclaimedFor)}
	stored, err = change.WithReceipt(unclaimedKey(id, ref.ID), unclaimed).Commit(ctx)
	if err != nil {
		return api.Upload{}, err
	}
	if !stored {
		return api.Upload{}, problem.New(problem.Unavailable, "the upload took too long").Hint("send it again")
	}
	return api.Upload{ID: ref.ID}, nil
}

// TooLarge is the error for an upload that is larger than api.MaxUpload.
func TooLarge() error {
	return problem.New(problem.TooLarge, "the upload is larger than the limit of %s", problem.Size(api.MaxUpload))
}

// Claim makes change keep one of the caller's own uploads until Drop. An upload can be claimed once.
func (s *Service) Claim(
	ctx context.Context, change *store.Change, caller auth.Caller, id api.InstanceID, upload string,
) (blob.Ref, error) {
	key := unclaimedKey(id, upload)
	unclaimed, err := store.Get[unclaimedUpload](ctx, s.kv, key)
	if err != nil {
		return blob.Ref{}, err
	}
	if !unclaimed.Exists() || unclaimed.Value.Actor != caller.Name {
		return blob.Ref{}, problem.New(problem.Conflict, "upload %.40q is unknown, used or has expired", upload).
			Hint("upload it again")
	}
	change.IfUnchanged(key, unclaimed.Rev)
	change.Delete(key)
	return unclaimed.Value.Blob, nil
}

// Drop makes change remove a claimed upload. Its chunks go with the next full collection.
func Drop(change *store.Change, id api.InstanceID, ref blob.Ref) {
	blob.Remove(change, blobScope(id), ref)
}

// Content is the bytes of an upload.
type Content struct {
	size int64
	blob *blob.Blob
}

// Read returns some of the bytes, and how many those are. It has made sure that the first of them can be read.
func (c Content) Read(ctx context.Context, wanted api.ByteRange) (body io.Reader, size int64, err error) {
	start := min(int64(wanted.Offset), c.size)
	end := c.size
	if wanted.Length != 0 {
		end = min(start+int64(wanted.Length), c.size)
	}
	section := c.blob.Section(ctx, start, end)
	return section, end - start, section.Prime()
}

// Open reads a claimed upload whose owner existed at revision rev.
func (s *Service) Open(ctx context.Context, id api.InstanceID, ref blob.Ref, rev int64) (Content, error) {
	opened, err := s.blobs.Open(ctx, blobScope(id), ref, rev)
	if problem.KindOf(err) == problem.Damaged {
		// A restore writes the keys in their order, so the owner may be older than its upload.
		const newest = 0
		opened, err = s.blobs.Open(ctx, blobScope(id), ref, newest)
	}
	if err != nil {
		return Content{}, err
	}
	return Content{size: ref.Size, blob: opened}, nil
}

// DropUnclaimed removes the uploads that have waited too long.
func (s *Service) DropUnclaimed(ctx context.Context) error {
	var dropErr error
	scanErr := store.Each(ctx, s.kv, store.Range{Prefix: unclaimedPrefix}, func(key string, upload store.Record[unclaimedUpload]) bool {
		if !upload.Value.Expires.Before(s.now()) {
			return true
		}
		change := s.kv.Change()
		change.IfUnchanged(key, upload.Rev)
		change.Delete(key)
		Drop(change, api.InstanceID(upload.Value.ID), upload.Value.Blob)
		_, dropErr = change.Commit(ctx)
		return dropErr == nil
	})
	return cmp.Or(scanErr, dropErr)
}
