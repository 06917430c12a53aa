// Package remote tests the remote runs of workspaces, with the real clients on the user's side and on the worker.
package remote
