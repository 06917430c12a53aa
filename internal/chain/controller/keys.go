package controller

import (
	"fmt"
	"slices"
	"strings"

	"tfstate/internal/api"
	"tfstate/internal/chain/notify"
	"tfstate/internal/store"
)

// The keys of this package, where <id> is <chain>/<instance>/:
//
//	submitted/<id>                     instanceRecord
//	chain-outputs/<id>                 outputsRecord
//	run/<id><number>                   runRecord, newest first; runs and their logs outlive a deleted chain
//	run-log/<id><number>/<batch>       a list of logEvent as JSON, compressed
//	run-log/<id><number>/check/<module>            checkRecord
//	run-log/<id><number>/changes/<module>/<part>   a list of plannedChange as JSON, compressed
//	dropped/<id>                       droppedRecord
//	followed/<chain>/                  followedRecord
//	restored/<chain>/                  there from a restore until a commit of the followed file has come into force
//	speculative/<id><number>           queuedSpeculation
//	remote/<id><number>                queuedRemote; for a workspace, <id> is *<org>/<name>/
//	configuration/<id><name>           configurationRecord, for an hour
//	running/<id><name>                 exists while the run's worker sends heartbeats
//	worker/<hash>                      workerRecord, for as long as the worker announces itself
//	push/<repository>                  the time of a push that the controller has not seen yet
//	controller                         put by each new controller, which makes the commits of the one before fail
const (
	submittedPrefix     = "submitted/"
	outputsPrefix       = "chain-outputs/"
	runPrefix           = "run/"
	logPrefix           = "run-log/"
	droppedPrefix       = "dropped/"
	followedPrefix      = "followed/"
	restoredPrefix      = "restored/"
	queuePrefix         = "speculative/"
	remotePrefix        = "remote/"
	configurationPrefix = "configuration/"
	runningPrefix       = "running/"
	workerPrefix        = "worker/"
	pushPrefix          = "push/"
	controllerKey       = "controller"
)

// batchDigits is the length of the hexadecimal number that ends a batchKey.
const batchDigits = 16

func runKey(id api.InstanceID, number uint64) string {
	return runPrefix + id.Key() + store.Descending(number)
}

func followedKey(chain string) string { return followedPrefix + chain + "/" }

func restoredKey(chain string) string { return restoredPrefix + chain + "/" }

func queueKey(id api.InstanceID, number uint64) string {
	return queuePrefix + id.Key() + store.Descending(number)
}

func remoteKey(id api.InstanceID, number uint64) string {
	return remotePrefix + id.Key() + store.Descending(number)
}

func configurationKey(id api.InstanceID, name string) string {
	return configurationPrefix + id.Key() + name
}

func runLogPrefix(id api.InstanceID, number uint64) string {
	return logPrefix + id.Key() + store.Descending(number) + "/"
}

func batchKey(id api.InstanceID, number, batch uint64) string {
	return fmt.Sprintf("%s%0*x", runLogPrefix(id, number), batchDigits, batch)
}

// The checks and the changes are among the keys of the log, so that every release removes them with their run.
// They sort after every batch.

func checkPrefix(id api.InstanceID, number uint64) string { return runLogPrefix(id, number) + "check/" }

func changesPrefix(id api.InstanceID, number uint64) string {
	return runLogPrefix(id, number) + "changes/"
}

func changesKey(id api.InstanceID, number uint64, module string, part uint64) string {
	return fmt.Sprintf("%s%s/%04x", changesPrefix(id, number), module, part)
}

// runKeyOfLog returns the key of the run that a key under logPrefix belongs to.
func runKeyOfLog(key string) string {
	parts := strings.SplitN(key, "/", 5)
	return runPrefix + strings.Join(parts[1:min(len(parts), 4)], "/")
}

func (r runRecord) liveKey() string { return runningPrefix + r.ID.toAPI().Key() + r.Name }

// liveKey is attached to the lease of the active run, so it disappears when the heartbeats stop.
func (r instanceRecord) liveKey() string { return runningPrefix + r.id().Key() + r.Active.Name }

// Transient reports whether key belongs to a process that is running, and so has no place in a restored store.
func Transient(key string) bool {
	prefix, _, _ := strings.Cut(key, "/")
	return slices.Contains([]string{runningPrefix, queuePrefix, configurationPrefix, workerPrefix, pushPrefix, notify.KeyPrefix}, prefix+"/")
}
