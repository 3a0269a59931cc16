//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// A timeout or a kill runs no deferred call, so every process of the tests has
// the kernel end it when its parent ends.

const tetheredFolder = "tethered"

// tethered returns a path that runs the control-plane program name, tethered to
// this process. envtest starts its programs itself and takes nothing but a path,
// so this is a link to the test binary, where tetherToParent takes over.
func tethered(name string) (string, error) {
	self, err := os.Executable()
	if err != nil {
		return "", err
	}
	link := filepath.Join(scratch, tetheredFolder, name)
	return link, errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(self, link))
}

// tetherToParent makes this process end with its parent. If it was started
// through a link made by tethered, it then becomes the program of that name.
func tetherToParent() error {
	runtime.LockOSThread() // the request belongs to one thread, which must be the one to exec
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0); err != nil {
		return err
	}
	if filepath.Base(filepath.Dir(os.Args[0])) != tetheredFolder {
		return nil
	}
	self, _ := os.Executable()
	if parent, _ := os.Readlink("/proc/" + strconv.Itoa(os.Getppid()) + "/exe"); parent != self {
		return errors.New("the tests ended before this program was tethered to them")
	}
	return syscall.Exec(asset(filepath.Base(os.Args[0])), os.Args, os.Environ())
}

// process is a program that the tests started.
type process struct {
	cmd    *exec.Cmd
	log    string        // the file that has its output
	exited chan struct{} // closed once it has ended
}

func startProcess(path string, args ...string) (*process, error) {
	log, err := os.CreateTemp(scratch, filepath.Base(path)+"-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	p := &process{cmd: exec.Command(path, args...), log: log.Name(), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = log, log
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	go func() {
		defer close(p.exited)
		_ = p.cmd.Wait() // being killed is the expected end
	}()
	return p, nil
}

// runToEnd runs a program, and returns its output in the error if it fails.
func runToEnd(path string, args ...string) error {
	p, err := startProcess(path, args...)
	if err != nil {
		return err
	}
	if <-p.exited; !p.cmd.ProcessState.Success() {
		return fmt.Errorf("%s: %s", p.cmd, p.output())
	}
	return nil
}

// kill ends the process without warning and waits for it.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.exited
}

// output returns what the process has printed so far.
func (p *process) output() string {
	text, err := os.ReadFile(p.log)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
