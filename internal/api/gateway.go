package api

import (
	"crypto/rand"

	"tfstate/internal/host/lazyregexp"
)

var gatewayPassword = lazyregexp.New(`^tfg_[A-Z2-7]{26}$`)

// NewGatewayPassword makes the password with which Terraform reaches a gateway that has no token of its own.
// Terraform also sends it to members, for terraform_remote_state. A member treats it as no password at all.
func NewGatewayPassword() string { return "tfg_" + rand.Text()[:26] }

// IsGatewayPassword reports whether value has the form that NewGatewayPassword gives.
func IsGatewayPassword(value string) bool { return gatewayPassword().MatchString(value) }

// TokenPrefix begins every token that a cluster issues.
const TokenPrefix = "tfs_"
