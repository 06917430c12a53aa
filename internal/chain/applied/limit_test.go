package applied

import (
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
	"tfstate/internal/store/blob"
)

// An upload between the two limits would be let in, and be refused only after a gigabyte.
func TestTheStoreTakesTheLargestUpload(t *testing.T) {
	require.LessOrEqual(t, api.MaxUpload, blob.MaxSize)
}
