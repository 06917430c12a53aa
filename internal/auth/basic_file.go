package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/crypto/bcrypt"

	"tfstate/internal/auth/acl"
	"tfstate/internal/problem"
)

const (
	// settleTime is how long a file must have been unchanged before it is taken to be completely written.
	settleTime = time.Second
	// maxBcryptPassword is how many bytes of a password bcrypt looks at.
	maxBcryptPassword = 72
)

// ErrWrongPassword does not say whether there is such a user.
var ErrWrongPassword = problem.New(problem.Unauthenticated, "the user or the password is wrong")

// BasicFile is a YAML file of users and their passwords. It is read again when it changes.
// A nil BasicFile has no users.
type BasicFile struct {
	path string
	log  *slog.Logger
	now  func() time.Time
	// hashing lets one bcrypt comparison run at a time, so that wrong passwords cannot take more than one core.
	hashing sync.Mutex

	mu    sync.Mutex
	users map[string]*basicUser
	// settled describes the file as it was last read. It is nil if the file had only just changed then.
	settled     os.FileInfo
	readFailure problem.Latest
}

type basicUser struct {
	// password is plain text, or a bcrypt hash.
	password string
	grants   []acl.Grant
	queues   *passwordQueues
	// verified is the SHA-256 of the password that has matched the bcrypt hash. It spares later requests bcrypt's cost.
	verified atomic.Pointer[[sha256.Size]byte]
}

// LoadBasicFile reads the file. It fails for one without users, which would let nobody in.
func LoadBasicFile(path string, log *slog.Logger) (*BasicFile, error) {
	users, err := readUsers(path)
	if err != nil {
		return nil, err
	}
	if len(users) == 0 {
		return nil, problem.New(problem.Invalid, "basic-auth file %s has no users", path).
			Hint("write `user: password` lines; to let everyone in, remove the setting")
	}
	return &BasicFile{path: path, log: log, now: time.Now, users: users}, nil
}

// Login is Authenticate at a pace that makes guessing slow, and bounds what bcrypt costs.
func (f *BasicFile) Login(ctx context.Context, name, password, address string) (Caller, error) {
	if f == nil {
		return Caller{}, ErrWrongPassword
	}
	user := f.currentUsers()[name]
	if user == nil || password == "" {
		return Caller{}, ErrWrongPassword
	}
	// Terraform sends a token as the password of any user name. That must not count as a guess at the user's password.
	if IsToken(password) && !IsToken(user.password) {
		return Caller{}, ErrWrongPassword
	}
	attempt, err := user.queues.join(networkOf(address))
	if err != nil {
		return Caller{}, err
	}
	if err := attempt.awaitTurn(ctx); err != nil {
		return Caller{}, err
	}
	caller, right := f.Authenticate(name, password)
	if !right {
		attempt.failed()
		return Caller{}, ErrWrongPassword
	}
	attempt.succeeded()
	return caller, nil
}

// Authenticate reports whether the user is in the file and has this password.
func (f *BasicFile) Authenticate(name, password string) (Caller, bool) {
	if f == nil {
		return Caller{}, false
	}
	user := f.currentUsers()[name]
	if user == nil || !f.hasPassword(user, password) {
		return Caller{}, false
	}
	return newCaller("user:"+name, user.grants...), true
}

func (f *BasicFile) hasPassword(user *basicUser, password string) bool {
	given := sha256.Sum256([]byte(password))
	if !bcryptHash().MatchString(user.password) {
		return sameSum(given, sha256.Sum256([]byte(user.password)))
	}
	if verified := user.verified.Load(); verified != nil {
		return sameSum(given, *verified)
	}
	f.hashing.Lock()
	defer f.hashing.Unlock()
	// Another request may have verified the password while this one waited.
	if verified := user.verified.Load(); verified != nil {
		return sameSum(given, *verified)
	}
	// bcrypt would accept the right password with anything after it, and that must not become the verified one.
	if len(password) > maxBcryptPassword {
		return false
	}
	if err := bcrypt.CompareHashAndPassword([]byte(user.password), []byte(password)); err != nil {
		return false
	}
	user.verified.Store(&given)
	return true
}

func sameSum(a, b [sha256.Size]byte) bool { return subtle.ConstantTimeCompare(a[:], b[:]) == 1 }

// currentUsers reads the file again if it has changed. While it is unreadable or wrong, the users from before stay.
func (f *BasicFile) currentUsers() map[string]*basicUser {
	info, statErr := os.Stat(f.path)
	exists := statErr == nil
	f.mu.Lock()
	defer f.mu.Unlock()
	if exists && unchanged(f.settled, info) {
		return f.users
	}
	users, err := readUsers(f.path)

	// A file that has only just changed is read at every request, since its time may not show a second change.
	// It may also be half written, so it is too early to report its mistakes or to believe that it is empty.
	hasSettled := exists && f.now().Sub(info.ModTime()).Abs() >= settleTime
	f.settled = nil
	if hasSettled {
		f.settled = info
	}
	if err != nil {
		if hasSettled || !exists {
			f.logReadFailure(err)
		}
		return f.users
	}
	if len(users) > 0 || hasSettled {
		f.replaceUsers(users)
	}
	return f.users
}

func unchanged(before, now os.FileInfo) bool {
	return before != nil && os.SameFile(before, now) && before.ModTime().Equal(now.ModTime()) && before.Size() == now.Size()
}

func (f *BasicFile) logReadFailure(err error) {
	if f.readFailure.IsNew(err) {
		f.log.Warn("keeping the users that were read before", "error", err, "hint", problem.HintOf(err))
	}
}

// replaceUsers keeps what is known about each password that has not changed, so that a reload does not help a guesser.
func (f *BasicFile) replaceUsers(users map[string]*basicUser) {
	for name, user := range users {
		old := f.users[name]
		if old != nil && old.password == user.password {
			user.verified.Store(old.verified.Load())
			user.queues = old.queues
		}
	}
	f.users = users
	f.readFailure.IsNew(nil)
}
