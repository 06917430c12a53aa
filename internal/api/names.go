package api

import (
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

// Limits on names, in bytes.
const (
	MaxStateName  = 512
	MaxSecretName = 512
	// MaxChainName also holds for the name of an instance, a module or a worker.
	MaxChainName = 100
)

// StateName is a valid name of a state.
type StateName string

// ParseStateName drops one leading and one trailing slash, and checks what remains.
func ParseStateName(text string) (StateName, error) {
	name := trimSlashes(text)
	invalid := func(why string) (StateName, error) {
		return "", problem.New(problem.Invalid, "%q cannot be a state's name: %s", text, why).Hint("a name looks like prod/network")
	}
	switch {
	case len(name) > MaxStateName:
		return "", problem.New(problem.Invalid, "a state's name may have at most %d bytes, and this one has %d", MaxStateName, len(name))
	case name == "":
		return invalid("it is empty")
	case !utf8.ValidString(name):
		return invalid("it is not UTF-8")
	case strings.ContainsFunc(name, unicode.IsControl):
		return invalid("it holds a control character")
	case strings.HasPrefix(name, acl.SecretPrefix):
		return invalid("names under secrets/ are reserved")
	case hasDotSegment(name):
		return invalid(`it has an empty, "." or ".." segment`)
	}
	return StateName(name), nil
}

// Arg spells the name for a command in a hint.
func (n StateName) Arg() string {
	if strings.HasPrefix(string(n), "-") {
		return problem.Arg("/" + string(n)) // names the same state, and is not taken for a flag
	}
	return problem.Arg(string(n))
}

// ParseSecretName checks a secret's name. A name holds no *, so that a grant can name exactly one secret.
func ParseSecretName(text string) (string, error) {
	name := trimSlashes(text)
	if len(name) > MaxSecretName || !isPlainText(name) || strings.Contains(name, "*") || hasDotSegment(name) {
		return "", problem.New(problem.Invalid, "%.80q cannot be a secret's name", text).
			Hint(`a name looks like k3s/token: up to %d bytes, without * or empty, "." and ".." segments`, MaxSecretName)
	}
	return name, nil
}

// CheckName fails if name cannot name a chain, an instance, a module or a worker. What says which, as in "a chain".
func CheckName(what, name string) error {
	switch {
	case isDotSegment(name):
		return problem.New(problem.Invalid, "%s cannot be named %q", what, name)
	case len(name) > MaxChainName:
		return problem.New(problem.Invalid, "the name of %s may have at most %d bytes, and %.40q… has %d", what, MaxChainName, name, len(name))
	case strings.ContainsAny(name, "/*") || !isPlainText(name) || name != strings.TrimSpace(name):
		return problem.New(problem.Invalid, "%s cannot be named %q", what, name).Hint("a name holds no /, * or control character, and no space at either end")
	}
	return nil
}

func trimSlashes(text string) string { return strings.TrimSuffix(strings.TrimPrefix(text, "/"), "/") }

func isPlainText(text string) bool {
	return utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl)
}

// isDotSegment reports whether a client or a proxy that cleans paths would remove this part of one.
func isDotSegment(segment string) bool { return segment == "" || segment == "." || segment == ".." }

func hasDotSegment(name string) bool {
	return slices.ContainsFunc(strings.Split(name, "/"), isDotSegment)
}

// DefaultInstance is the instance of a chain where none is named.
const DefaultInstance = "default"

// InstanceID names one instance of a chain.
type InstanceID struct {
	Chain    string `json:"chain" query:"chain,required"`
	Instance string `json:"instance" query:"instance" default:"default"`
}

// Check fails unless both names are valid, or the ID stands for a workspace.
func (id InstanceID) Check() error {
	if id.IsWorkspace() {
		_, err := ParseWorkspaceName(id.Instance)
		return err
	}
	if err := CheckName("a chain", id.Chain); err != nil {
		return err
	}
	return CheckName("an instance", id.Instance)
}

// InstanceName implements AboutInstance.
func (id InstanceID) InstanceName() InstanceID { return id }

// String is for messages.
func (id InstanceID) String() string {
	if id.IsWorkspace() {
		return id.Instance
	}
	if id.Instance == DefaultInstance {
		return id.Chain
	}
	return id.Chain + "/" + id.Instance
}

// Name is what grants match for the instance itself. It also names the lock that a run of the instance holds.
func (id InstanceID) Name() StateName {
	if id.IsWorkspace() {
		return StateName(id.Instance)
	}
	return StateName("chains/" + id.Chain + "/" + id.Instance)
}

// State names a module's state. A workspace has only one, whatever the module.
func (id InstanceID) State(module string) StateName {
	if id.IsWorkspace() {
		return id.Name()
	}
	return id.Name() + "/" + StateName(module)
}

// Secret names the secret that is generated for a module's variable.
func (id InstanceID) Secret(module, variable string) string {
	return string(id.State(module)) + "/" + variable
}

// Key is CHAIN/INSTANCE/. It ends in a slash, so that one instance's key is no prefix of another's.
// For a workspace it is *ORG/NAME/, since no chain's name holds a *.
func (id InstanceID) Key() string {
	if id.IsWorkspace() {
		return "*" + id.Instance + "/"
	}
	return id.Chain + "/" + id.Instance + "/"
}

// Instance returns the instance of a chain that the name is of, or whose states it is among.
func (n StateName) Instance() (id InstanceID, found bool) {
	parts := strings.SplitN(string(n), "/", 4)
	if len(parts) < 3 || parts[0] != "chains" {
		return InstanceID{}, false
	}
	return InstanceID{Chain: parts[1], Instance: parts[2]}, true
}
