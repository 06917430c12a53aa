package backend

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestGzipIsSentOnlyToAClientThatAcceptsIt(t *testing.T) {
	for header, accepts := range map[string]bool{
		"":                    false,
		"gzip":                true,
		"br, GZIP;q=0.5":      true,
		"gzip; q=0, identity": false,
		"x-gzip, deflate":     false,
	} {
		assert.Equal(t, accepts, acceptsGzip(header), header)
	}
}
