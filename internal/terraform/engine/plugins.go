package engine

import "syscall"

// socketsArePrivate is set if no other user can connect to a socket that a child of this process makes.
// The umask can only be read by setting it, so that is done once, before any goroutine creates a file.
var socketsArePrivate = func() bool {
	const groupAndOthersWrite = 0o022
	umask := syscall.Umask(0o077)
	syscall.Umask(umask)
	return umask&groupAndOthersWrite == groupAndOthersWrite
}()

// PluginEnv returns the entries of the environment with which an engine starts its providers faster.
//
// An engine talks to each provider over a Unix socket, and first makes two P-521 certificates to keep other processes out.
// It starts a provider several times in one command, so for a small module that is about a third of all the work. The mode of the
// socket keeps other users out as well. A process of the same user could read the engine's environment and files anyway.
func PluginEnv() []string {
	if !socketsArePrivate {
		return nil
	}
	return []string{"TF_DISABLE_PLUGIN_TLS=1"}
}
