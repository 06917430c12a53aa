package harness

import (
	"path/filepath"
	"strings"
)

// Worker is one `tfstate chain worker` process.
type Worker struct {
	*process
	// Home is the worker's own. Its file "calls" lists what the worker has asked of terraform and tofu.
	Home string
}

// StartWorker starts a worker whose modules wait at this project's gate. Env says which servers it works for.
func (p *Project) StartWorker(name string, env []string, args ...string) *Worker {
	p.TB.Helper()
	return p.StartWorkerOf(Binary(p.TB), name, env, args...)
}

// StartWorkerOf is StartWorker with a given binary of tfstate.
func (p *Project) StartWorkerOf(binary, name string, env []string, args ...string) *Worker {
	p.TB.Helper()
	own := NewProject(p.TB, env...)
	own.Env = append(own.Env, "GATE="+p.Home)
	cmd := own.Command(append([]string{"chain", "worker", "--name", name, "--pass-env", "GATE"}, args...)...)
	cmd.Path = binary
	DieWithParent(cmd)

	worker := &Worker{
		process: &process{tb: p.TB, label: "worker " + name, logFile: filepath.Join(own.Home, "log")},
		Home:    own.Home,
	}
	worker.Launch(cmd)
	p.TB.Cleanup(func() {
		worker.Kill()
		log := worker.Log()
		if p.TB.Failed() || strings.Contains(log, "DATA RACE") {
			p.TB.Errorf("the log of worker %s:\n%s", name, log)
		}
	})
	return worker
}

// ProjectWithWorker returns a project whose chains a separate worker of this member runs.
func (m *Member) ProjectWithWorker() *Project {
	m.TB.Helper()
	project := m.Project()
	project.StartWorker("worker-1", RemoteEnv(m.CreateToken("worker", "work:default"), m))
	return project
}
