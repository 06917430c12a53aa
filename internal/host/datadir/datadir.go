// Package datadir knows the layout of a member's data directory, and who owns and uses it.
// The methods of Dir in this file name all that the directory holds.
package datadir

import (
	"os"
	"path/filepath"
)

// Dir is the path of a data directory.
type Dir string

// Default is the data directory of the current user, or "" if there is no home directory.
func Default() Dir {
	if base := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(base) {
		return Dir(filepath.Join(base, "tfstate"))
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return Dir(filepath.Join(home, ".local", "share", "tfstate"))
}

func (d Dir) join(name string) string { return filepath.Join(string(d), name) }

// KeyFile is where a member that was given no key file keeps the one it made.
func (d Dir) KeyFile() string { return d.join("cluster.key") }

// CAFile holds the authority that clients trust.
func (d Dir) CAFile() string { return d.join("ca.pem") }

// AdminTokenFile holds the token for the operator at this machine.
func (d Dir) AdminTokenFile() string { return d.join("admin.token") }

// EndpointFile tells the command line where this member listens.
func (d Dir) EndpointFile() string { return d.join("endpoint.json") }

// MemberFile records the cluster that this directory belongs to.
func (d Dir) MemberFile() string { return d.join("member.json") }

// OnDemandLockFile has a shared lock from each command that uses a member which runs inside another command.
// That command waits for those locks before it stops the member.
func (d Dir) OnDemandLockFile() string { return d.join("guests") }

// Etcd is the embedded member's own directory.
func (d Dir) Etcd() string { return d.join("etcd") }

// Backups is where backups go unless another directory is set.
func (d Dir) Backups() string { return d.join("backups") }

// Forks holds what this member alone had when the cluster forked.
func (d Dir) Forks() string { return d.join("forks") }

// Mirror holds the archives of providers and engines.
func (d Dir) Mirror() string { return d.join("mirror") }

// Staging is where a restore or a recovery builds the database that then takes the place of Etcd.
func (d Dir) Staging() Dir { return Dir(d.join("staging")) }

// PeerTLS holds the running member's raft certificate, which etcd can only read from files.
func (d Dir) PeerTLS() string { return d.join("peer-tls") }

func (d Dir) lockFile() string { return d.join("lock") }
