// Package policycmd holds the commands under `tfstate policy`, one to a file. Policy lists them.
package policycmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
)

// Policy returns `tfstate policy`.
func Policy() *cobra.Command {
	cmd := command.Group("policy", "Check the plans of chains and remote runs against Rego policies", newPut(), newList(), newRm(), newTest())
	cmd.Long = `A policy is a folder of Rego files, as conftest takes them. The cluster evaluates it against the
JSON of each module's plan. A rule named deny or violation stops the apply, and one named warn is only shown.

  package main

  deny contains msg if {
    some change in input.resource_changes
    "delete" in change.change.actions
    msg := sprintf("%s may not be destroyed", [change.address])
  }`
	return cmd
}
