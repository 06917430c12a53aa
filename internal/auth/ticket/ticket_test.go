package ticket

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"tfstate/internal/store/keyring"
)

func TestATicketIsGoodForItsKindAndTimeOnly(t *testing.T) {
	t.Parallel()
	now := time.Now()
	ring, err := keyring.Generate(now)
	require.NoError(t, err)
	otherRing, err := keyring.Generate(now)
	require.NoError(t, err)
	upload := Kind[string]{Name: "an upload", Lifetime: time.Minute}
	ticket, err := upload.Issue(ring, "acme/prod", now)
	require.NoError(t, err)

	content, err := upload.Open(ring, ticket, now.Add(time.Minute))
	require.NoError(t, err)
	require.Equal(t, "acme/prod", content)

	_, err = upload.Open(ring, ticket, now.Add(2*time.Minute))
	require.ErrorContains(t, err, "has expired")
	_, err = Kind[string]{Name: "a log"}.Open(ring, ticket, now)
	require.ErrorContains(t, err, "not a valid link for a log")
	_, err = upload.Open(otherRing, ticket, now)
	require.ErrorContains(t, err, "not a valid link")
	for _, damaged := range []string{"", "?", ticket[:len(ticket)-4], ticket + "AAAA"} {
		_, err = upload.Open(ring, damaged, now)
		require.ErrorContains(t, err, "not a valid link")
	}
}
