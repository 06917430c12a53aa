package state

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"tfstate/internal/api"
)

// requireStoredAs requires that the literal sets every field of T, and that T writes it back byte for byte.
func requireStoredAs[T any](t *testing.T, literal string) T {
	t.Helper()
	var record T
	require.NoError(t, json.Unmarshal([]byte(literal), &record))
	for field, value := range reflect.ValueOf(record).Fields() {
		require.False(t, value.IsZero(), "the literal lacks %s", field.Name)
	}
	got, err := json.Marshal(record)
	require.NoError(t, err)
	require.Equal(t, literal, string(got))
	return record
}

// These literals are the stored format. Changing one makes existing stores and backups unreadable.
func TestStoredJSON(t *testing.T) {
	t.Parallel()
	requireStoredAs[head](t, `{"last":1,"changes":2,"scope":"ab","moving_from":"old"}`)
	requireStoredAs[movedName](t, `{"to":"new","last":1,"scope":"old"}`)
	requireStoredAs[Owner](t, `{"chain":"c","instance":"i","module":"m"}`)
	requireStoredAs[refusal](t, `{"number":1,"digest":"d","fork":{"member":"a","current":true}}`)
	requireStoredAs[lockRecord](t, `{"began":"2026-01-02T03:04:05Z","who":"w","operation":"o","jwt":"j","actor":"a","changes":1,"serial":2}`)
	requireStoredAs[heldLock](t, `{"info":{"ID":"id","Operation":"o","Info":"i","Who":"w","Version":"v",`+
		`"Created":"2026-01-02T03:04:05Z","Path":"p"},"actor":"a","since":"2026-01-02T03:04:06Z","ttl":1,"lease":2,`+
		`"jwt":"j","by_writer":true,"along":"/k/lock"}`)
	ver := requireStoredAs[version](t, `{"number":1,"time":"2026-01-02T03:04:05Z","actor":"a","who":"w","operation":"o",`+
		`"header":{"format":4,"serial":2,"lineage":"l","terraform_version":"1.9.0","encrypted":true,"resources":3,"instances":4,`+
		`"serial_at":{"start":5,"end":6},"outputs_at":{"start":7,"end":8}},`+
		`"blob":{"id":"id","size":9,"digest":"d","added":10},`+
		`"flags":["lower_serial","same_serial","lineage_changed","lock_ended","serial_kept","inherited","pushed"],`+
		`"rollback_of":11,"reason":"r","resolution":"adopted","fork":{"member":"a","current":true},`+
		`"deleted":"2026-01-02T03:04:06Z","restored":true,"sender":"unlocked_run","secret_grants":["read:secrets/a"],"scope":"ab"}`)

	require.Equal(t, []versionFlag{
		flagLowerSerial, flagSameSerial, flagLineageChanged, flagLockEnded, flagSerialKept, flagInherited, flagPushed,
	}, ver.Flags)
	require.Equal(t, []api.Flag{
		api.FlagLowerSerial, api.FlagSameSerial, api.FlagLineageChanged, api.FlagLockEnded,
		api.FlagSerialKept, api.FlagInherited, api.FlagPushed,
	}, ver.view(0).Flags)
	require.Equal(t, []string{api.Adopted, api.Dismissed}, []string{adopted, dismissed})
	require.Equal(t, []sender{"locked_run", "unlocked_run", "other"}, []sender{senderLockedRun, senderUnlockedRun, senderOther})
}

func TestStoredKeys(t *testing.T) {
	t.Parallel()
	require.Equal(t, "head/a/b", headKey("a/b"))
	require.Equal(t, "state/a/b", currentKey("a/b"))
	require.Equal(t, "lock/a/b", lockKey("a/b"))
	require.Equal(t, "version/a/b\x00fffffffffffffffe", versionKey("a/b", 1))
	require.Equal(t, "refused/a/b\x00fffffffffffffffe", refusedKey("a/b", 1))
	require.Equal(t, "tenure/a/b\x00e3b0c44298fc1c149afbf4c8996fb924", lockRecordKey("a/b", ""))
}
