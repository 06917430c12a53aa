package chain

import _ "embed"

// Schema describes our own format to editors. A test holds it to what the parser takes.
//
//go:embed schema.json
var Schema []byte
