// Package notify calls webhooks.
//
// Add stores a notification in the same transaction as the change that it tells of, so that neither happens without
// the other. The controller's Sender then delivers it, and deletes it afterwards. A receiver may therefore get a
// notification twice, with the same ID. CheckAddress limits where notifications may go.
package notify

import (
	"crypto/rand"
	"fmt"
	"time"

	"tfstate/internal/api"
	"tfstate/internal/chain"
	"tfstate/internal/store"
)

// KeyPrefix begins the keys of the outbox: notice/<time><random> holds a delivery.
const KeyPrefix = "notice/"

// delivery is a notification that waits to be sent. Its JSON is the stored format, which TestStoredFormat pins.
type delivery struct {
	URL string `json:"url"`
	// Secret names the key to sign with, if any.
	Secret       string       `json:"secret,omitempty"`
	Notification notification `json:"notice"`
	// URLFrom and Format are as in chain.Notification.
	URLFrom string `json:"url_from,omitempty"`
	Format  string `json:"format,omitempty"`
}

// notification is the stored form of api.Notification.
type notification struct {
	Text     string    `json:"text"`
	ID       string    `json:"id"`
	Event    string    `json:"event"`
	Chain    string    `json:"chain"`
	Instance string    `json:"instance"`
	Run      string    `json:"run,omitempty"`
	Plan     string    `json:"plan,omitempty"`
	Time     time.Time `json:"time"`
}

// Add makes change put a notification into the outbox.
func Add(change *store.Change, to chain.Notification, body api.Notification) {
	body.ID = rand.Text()
	body.Text = escaped(to.Format, body.Text)
	key := fmt.Sprintf("%s%016x%s", KeyPrefix, body.Time.UnixNano(), body.ID)
	change.Put(key, delivery{URL: to.URL, Secret: to.Secret, Notification: notification(body), URLFrom: to.URLFrom, Format: to.Format})
}
