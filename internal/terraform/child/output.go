package child

import (
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// Waiting for a pipe's end will not do, since a process that the child started may keep it open, and print, for ever.
const (
	// linger is how long reads of a pipe may wait in all, after the child has ended.
	linger = 2 * time.Second
	// maxLeftInPipe is how much is read of it then. No pipe holds more.
	maxLeftInPipe = 1 << 20
)

// output copies what a child prints to writers that are not files. os/exec could do that, but its pipes cannot be
// handed to the guard. The guard must hold them open: if this process dies and a pipe has no reader left,
// SIGPIPE kills the child as soon as it prints something, before it has saved its work.
type output struct {
	pipes      []pipe
	childEnded atomic.Bool
	copying    sync.WaitGroup
}

type pipe struct {
	read, write *os.File
	destination io.Writer
}

// pipeOutput replaces cmd's Stdout and Stderr with pipes, unless they are files or nil.
func pipeOutput(cmd *exec.Cmd) (*output, error) {
	out := &output{}
	for _, stream := range []*io.Writer{&cmd.Stdout, &cmd.Stderr} {
		_, isFile := (*stream).(*os.File)
		if isFile || *stream == nil {
			continue
		}
		read, write, err := os.Pipe()
		if err != nil {
			out.close()
			return nil, err
		}
		out.pipes = append(out.pipes, pipe{read: read, write: write, destination: *stream})
		*stream = write
	}
	return out, nil
}

func (o *output) readEnds() []*os.File {
	var files []*os.File
	for _, p := range o.pipes {
		files = append(files, p.read)
	}
	return files
}

// startCopying is called once the child has started.
func (o *output) startCopying() {
	for _, p := range o.pipes {
		_ = p.write.Close()
		// Handing the file to the guard has put it in blocking mode, in which deadlines have no effect.
		if raw, err := p.read.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), true) })
		}
		o.copying.Go(func() { o.copy(p) })
	}
}

func (o *output) copy(from pipe) {
	buf := make([]byte, 32<<10)
	timeLeft, bytesLeft := linger, maxLeftInPipe
	for timeLeft > 0 && bytesLeft > 0 {
		hadEnded := o.childEnded.Load()
		began := time.Now()
		if hadEnded {
			_ = from.read.SetReadDeadline(began.Add(timeLeft))
		}
		n, err := from.read.Read(buf)
		if hadEnded {
			timeLeft -= time.Since(began)
			bytesLeft -= n
		}
		_, _ = from.destination.Write(buf[:n]) // A log that cannot be written must not stop an apply.
		if err != nil {
			return
		}
	}
}

// finishCopying is called once the child has ended, and waits for the rest of its output.
func (o *output) finishCopying() {
	o.childEnded.Store(true)
	for _, p := range o.pipes {
		_ = p.read.SetReadDeadline(time.Now().Add(linger))
	}
	o.copying.Wait()
}

func (o *output) close() {
	for _, p := range o.pipes {
		_ = p.read.Close()
		_ = p.write.Close()
	}
}
