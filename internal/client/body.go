package client

import (
	"io"
	"net/http"
	"sync"
)

// lentBody is the body of a request, which net/http may read only until takeBack is called.
//
// After an interrupt or an early refusal, net/http goes on reading a body although the request has returned.
// The caller may have unmapped its bytes by then, and reading those would crash the process.
type lentBody struct {
	mu sync.Mutex
	// content is nil once it has been taken back.
	content *io.SectionReader
}

func (b *lentBody) attachTo(req *http.Request) {
	size := b.content.Size()
	if size == 0 {
		return
	}
	req.ContentLength = size
	req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(io.NewSectionReader(b, 0, size)), nil }
	req.Body, _ = req.GetBody()
}

// ReadAt implements io.ReaderAt.
func (b *lentBody) ReadAt(p []byte, offset int64) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.content == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	return b.content.ReadAt(p, offset)
}

func (b *lentBody) takeBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.content = nil
}
