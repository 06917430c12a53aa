// Command tfstate is a Terraform and OpenTofu state backend with its own embedded etcd.
package main

import (
	"os"

	"tfstate/internal/cli"
)

func main() { os.Exit(cli.Main()) }
