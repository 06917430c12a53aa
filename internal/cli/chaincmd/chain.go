// Package chaincmd holds the commands under `tfstate chain`, one to a file. Chain lists them.
//
// Some take a chain file and run on this machine: file.go reads the file, and localrun.go is behind plan, apply and destroy.
// The others take the name of a submitted chain, which the cluster runs: submitted.go has what they share,
// and waiter.go is behind --wait.
package chaincmd

import (
	"github.com/spf13/cobra"

	"tfstate/internal/cli/command"
)

// Chain returns `tfstate chain`.
func Chain() *cobra.Command {
	cmd := command.Group("chain", "Apply modules in order, on this machine or on workers", newSchema())
	command.AddSection(cmd, "Run on this machine:",
		newValidate(),
		newGraph(),
		newVars(),
		newPlan(),
		newApply(),
		newDestroy(),
		newOutput(),
		newExec(),
		newForget(),
	)
	command.AddSection(cmd, "Have the cluster run it:",
		newReject(),
		newCancel(),
		newRetry(),
		newPause(),
		newResume(),
		newSubmit(),
		newList(),
		newGet(),
		newStatus(),
		newRuns(),
		newLogs(),
		newReview(),
		newApprove(),
		newDelete(),
		newUnfollow(),
		newWorker(),
		newWorkers(),
	)
	cmd.Long = `A chain applies Terraform modules in order, and gives each the outputs of those before it.

  apiVersion: tfstate/v1
  name: platform
  modules:
    - name: network
      path: ./network
      args: {cidr: 10.20.0.0/16}
    - name: cluster        # gets network's outputs, for the variables that it declares
      path: ./cluster

FILE is a chain file, or a folder that holds chain.yaml. Terrachain files and TfRun manifests run too.
NAME is a chain that you have submitted, as CHAIN or CHAIN/INSTANCE.`
	return cmd
}
