package modules

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"strings"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/auth"
	"tfstate/internal/auth/acl"
	"tfstate/internal/auth/audit"
	"tfstate/internal/auth/fair"
	"tfstate/internal/problem"
	"tfstate/internal/store"
	"tfstate/internal/store/blob"
)

// UploadTime limits the upload of a module.
const UploadTime = 15 * time.Minute

// Publish stores a version. Body is as api.PublishModule describes it.
func (s *Service) Publish(ctx context.Context, caller auth.Caller, params api.PublishParams, body io.Reader) (api.PublishedModule, error) {
	var none api.PublishedModule
	if err := caller.Require(acl.Publish, strings.ToLower(params.Name)); err != nil {
		return none, err
	}
	id, err := api.ParsePublished(params.Name, params.Version)
	if err != nil {
		return none, err
	}
	if err := s.CheckRoom(ctx); err != nil {
		return none, err
	}
	body, release, err := s.uploads.AcquireToRead(ctx, fair.Request{Owner: caller.SlotOwner(), MaxWait: s.Store.Hold()}, body)
	if err != nil {
		return none, err
	}
	defer release()
	writer, err := s.Blobs.NewWriter(ctx, scopeOf(id.Name), s.Now().Add(UploadTime+time.Minute), 0)
	if err != nil {
		return none, err
	}
	var published api.PublishedModule
	defer func() { writer.Release(published.Changed) }()

	found, err := readUpload(io.TeeReader(body, writer), params.DocsSize)
	if err != nil {
		return none, err
	}
	next := record{
		Name: id.Name, Version: id.Version, DocsSize: params.DocsSize, Files: found.files, Digest: found.digest,
		Published: s.Now().UTC(), PublishedBy: caller.Name,
	}
	next.Blob, err = writer.Finish()
	if err != nil {
		return none, err
	}
	published, err = store.Update(s.Store, "module "+id.Name, func() (api.PublishedModule, error) {
		return s.commit(ctx, caller, next, writer)
	})
	return published, err
}

func readUpload(body io.Reader, docsSize int64) (contents, error) {
	if err := checkDocs(body, docsSize); err != nil {
		return contents{}, err
	}
	archive := &io.LimitedReader{R: body, N: api.MaxModule + 1}
	found, err := inspect(archive)
	if archive.N == 0 {
		return contents{}, tooLarge()
	}
	return found, err
}

// maxDocsCommas is enough for tens of thousands of inputs.
const maxDocsCommas = 200_000

// checkDocs checks only the form. The publisher's machine has read the module, so that no member parses a stranger's HCL.
func checkDocs(body io.Reader, size int64) error {
	if size == 0 {
		return nil
	}
	if size > api.MaxModuleDocs {
		return problem.New(problem.TooLarge, "a module's docs may have at most %s", problem.Size(api.MaxModuleDocs))
	}
	text, err := io.ReadAll(io.LimitReader(body, size))
	if err != nil {
		return err
	}
	// An empty element of a list takes 3 bytes here, and thirty times that once it is decoded.
	if bytes.Count(text, []byte(",")) > maxDocsCommas {
		return problem.New(problem.TooLarge, "a module's docs have too many inputs and outputs")
	}
	var docs api.ModuleDocs
	if err := json.Unmarshal(text, &docs); err != nil {
		return problem.New(problem.Invalid, "the first %d bytes of the body are not the JSON of a module's docs", size)
	}
	for _, folder := range docs.Folders {
		if len(folder.Readme) > api.MaxReadme {
			return problem.New(problem.TooLarge, "a README may have at most %s", problem.Size(api.MaxReadme))
		}
	}
	return nil
}

func (s *Service) commit(ctx context.Context, caller auth.Caller, next record, writer *blob.Writer) (api.PublishedModule, error) {
	var none api.PublishedModule
	key, pinKey := keyOf(KeyPrefix, next.id()), keyOf(pinPrefix, next.id())
	pinned, err := store.Get[pin](ctx, s.Store, pinKey)
	if err != nil {
		return none, err
	}
	if pinned.Exists() && pinned.Value.Digest != next.Digest {
		return none, problem.New(problem.Conflict, "version %s of %s has been published with other files, and cannot change", next.Version, next.Name).
			Hint("publish these files as a new version")
	}
	existing, err := store.Get[record](ctx, s.Store, key)
	if err != nil {
		return none, err
	}
	if existing.Exists() && existing.Value.Digest != next.Digest {
		return none, store.ErrChanged // It is newer than the pin that was read.
	}
	if existing.Exists() {
		return existing.Value.toAPI(), nil
	}
	if err := writer.Check(ctx); err != nil {
		return none, err
	}
	change := s.Store.Change()
	change.IfUnchanged(key, 0)
	change.IfUnchanged(pinKey, pinned.Rev)
	change.Put(key, next)
	change.Put(pinKey, pin{Digest: next.Digest})
	writer.Stage(change)
	event := audit.Event{Action: "module.publish", Target: next.Name, Detail: next.Version + ", digest " + next.Digest}
	if err := store.Committed(s.Audit.Commit(ctx, change, caller.Actor, event)); err != nil {
		return none, err
	}
	published := next.toAPI()
	published.Changed = true
	return published, nil
}
