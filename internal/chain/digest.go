package chain

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
)

// MarshalJSON spells a value without its place in the file.
func (v Value) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		Kind   kind    `json:"k"`
		Text   string  `json:"t,omitempty"`
		Quoted bool    `json:"q,omitempty"`
		Items  []Value `json:"i,omitempty"`
		Fields []Field `json:"f,omitempty"`
	}{v.kind, v.text, v.quoted, v.items, v.fields})
}

// Digest covers all in the file that decides what is applied. Comments, layout and the policy do not count.
func (c *Chain) Digest() string {
	text, _ := json.Marshal(struct {
		Foreign               bool
		Engine, EngineVersion string
		Vars                  []Field
		Modules               []*Module
	}{c.Foreign, c.Engine, c.EngineVersion, c.Vars, c.Modules}) // none of these can fail
	return fmt.Sprintf("%x", sha256.Sum256(text))
}
