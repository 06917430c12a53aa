package server

import (
	"io"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
)

// minGzipSize is what fits in a connection's first flight of packets anyway.
const minGzipSize = 1 << 10

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // fails only for an invalid level
	return w
}}

// sendDocument streams a state document of the given size.
func (s *Server) sendDocument(r *request, body io.Reader, size int64, encrypted bool) error {
	header := r.w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Vary", "Accept-Encoding")
	s.cfg.Metrics.bytesRead.Add(float64(size))
	if !acceptsGzip(r.Header.Get("Accept-Encoding")) || !s.gzipPays(r, size, encrypted) {
		header.Set("Content-Length", strconv.FormatInt(size, 10))
		r.w.WriteHeader(http.StatusOK)
		return inBatches(r, func() error {
			_, err := io.Copy(r.w, body)
			return err
		})
	}
	header.Set("Content-Encoding", "gzip")
	r.w.WriteHeader(http.StatusOK)
	zw := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(zw)
	zw.Reset(r.w)
	if _, err := io.Copy(zw, body); err != nil {
		return err
	}
	return zw.Close()
}

// gzipPays is false for ciphertext, and on loopback, which is faster than any
// compressor; unless the client there is a proxy for someone further away.
func (s *Server) gzipPays(r *request, size int64, encrypted bool) bool {
	if s.cfg.Gzip != "auto" {
		return s.cfg.Gzip == "always"
	}
	ip, _ := netip.ParseAddr(remoteHost(r))
	proxied := r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("Forwarded") != ""
	return size >= minGzipSize && !encrypted && (proxied || !ip.IsLoopback())
}

func acceptsGzip(header string) bool {
	for item := range strings.SplitSeq(strings.ToLower(header), ",") {
		if coding, params, _ := strings.Cut(item, ";"); strings.TrimSpace(coding) == "gzip" {
			weight, err := strconv.ParseFloat(strings.TrimPrefix(strings.TrimSpace(params), "q="), 64)
			return err != nil || weight > 0
		}
	}
	return false
}
