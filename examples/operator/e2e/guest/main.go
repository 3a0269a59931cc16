// Guest is the one program that the tests run in the guest of "make e2e-node".
//
//	guest observe   on the node: prints which members serve
//	guest network   on the node: resolves the names of pods, and connects the host to them
//	guest serve     in a container: a member of a make-believe database
//	guest idle      in a container: waits to be stopped
//	guest exit      in a container: ends at once
//
// A member serves for as long as it holds a connection to the observer, so the
// observer learns of its end from the kernel, and never from the kubelet.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"
)

const (
	socket   = "/run/observer/socket"
	dataFile = "/data/origin"
	// recovery is how long a member takes to serve.
	recovery = time.Second
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: guest observe|network|serve|idle|exit")
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	var err error
	switch os.Args[1] {
	case "observe":
		err = observe()
	case "network":
		err = network()
	case "serve":
		err = serve(ctx)
	case "idle":
		<-ctx.Done()
	case "exit":
	default:
		err = fmt.Errorf("there is no command %q", os.Args[1])
	}
	if err != nil {
		log.Fatal(err)
	}
}

// observe prints "up" and a member's greeting when it connects, and "down" and the
// same when the connection ends.
func observe() error {
	if err := os.MkdirAll(filepath.Dir(socket), 0o755); err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	for err == nil {
		var member net.Conn
		if member, err = listener.Accept(); err == nil {
			go follow(member)
		}
	}
	return err
}

func follow(member net.Conn) {
	defer member.Close()
	greeting, err := bufio.NewReader(member).ReadString('\n')
	if err != nil {
		return
	}
	fmt.Print("up ", greeting)
	if _, err := fmt.Fprintln(member); err == nil {
		_, _ = io.Copy(io.Discard, member) // however it ends, the member is down
	}
	fmt.Print("down ", greeting)
}

// serve listens for probes and greets the observer, unless its version is bad. Like a
// database, it turns clients away as soon as it is told to stop, and ends much later.
func serve(ctx context.Context) error {
	shutdown, err := time.ParseDuration(os.Getenv("SHUTDOWN"))
	if err != nil {
		return err
	}
	if os.Getenv("VERSION") == "bad" {
		<-ctx.Done()
		return nil
	}
	origin, err := dataOrigin()
	if err != nil {
		return err
	}
	time.Sleep(recovery)
	observer, err := net.Dial("unix", socket)
	if err != nil {
		return err
	}
	if _, err := fmt.Fprintln(observer, os.Getenv("NAMESPACE"), os.Getenv("POD"), os.Getenv("VERSION"), origin); err != nil {
		return err
	}
	// The observer's answer shows that it knows before the kubelet can.
	if _, err := observer.Read(make([]byte, 1)); err != nil {
		return err
	}
	probes, err := net.Listen("tcp", ":7000")
	if err != nil {
		return err
	}
	go func() {
		for probe, err := probes.Accept(); err == nil; probe, err = probes.Accept() {
			probe.Close()
		}
	}()
	<-ctx.Done()
	defer time.Sleep(shutdown)
	return errors.Join(observer.Close(), probes.Close())
}

// dataOrigin returns the time at which the member's volume was first used.
func dataOrigin() (string, error) {
	origin, err := os.ReadFile(dataFile)
	if errors.Is(err, fs.ErrNotExist) {
		origin = []byte(time.Now().Format(time.RFC3339Nano))
		err = errors.Join(os.MkdirAll(filepath.Dir(dataFile), 0o755), os.WriteFile(dataFile, origin, 0o644))
	}
	return string(origin), err
}
