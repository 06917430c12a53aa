package e2e

import (
	"os/exec"
	"syscall"
)

// dieWithParent keeps a process from outliving tests that are killed or time out.
func dieWithParent(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
