package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/netip"
	"net/textproto"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	clusterDomain = ".cluster.local"
	// answerDelay slows down etcd, which would dial a missing peer twenty times a second.
	answerDelay = 300 * time.Millisecond
)

// network stands in for cluster DNS, and is an HTTP proxy by which the host reaches pods.
func network() error {
	failed := make(chan error)
	go func() { failed <- serveNames() }()
	go func() { failed <- serveTunnels() }()
	return <-failed
}

var names struct {
	sync.Mutex
	addresses map[string]netip.Addr
	expires   time.Time
}

// lookUp finds <pod>.<subdomain>.<namespace>.svc.cluster.local.
func lookUp(name string) netip.Addr {
	names.Lock()
	defer names.Unlock()
	if time.Now().After(names.expires) {
		names.addresses, names.expires = readHostsFiles(), time.Now().Add(time.Second)
	}
	return names.addresses[name]
}

// readHostsFiles reads those that the kubelet writes for pods. That of a deleted pod
// lingers, so the newest wins.
func readHostsFiles() map[string]netip.Addr {
	const folder = "/var/lib/kubelet/pods"
	addresses, written := map[string]netip.Addr{}, map[string]time.Time{}
	pods, _ := os.ReadDir(folder) // what cannot be read has no name
	for _, pod := range pods {
		path := filepath.Join(folder, pod.Name(), "etc-hosts")
		info, err := os.Stat(path)
		if err != nil {
			continue
		}
		text, _ := os.ReadFile(path)
		for line := range strings.Lines(string(text)) {
			if entry := strings.Fields(line); len(entry) > 1 && strings.HasSuffix(entry[1], ".svc"+clusterDomain) && info.ModTime().After(written[entry[1]]) {
				addresses[entry[1]], _ = netip.ParseAddr(entry[0])
				written[entry[1]] = info.ModTime()
			}
		}
	}
	return addresses
}

func serveNames() error {
	conn, err := net.ListenPacket("udp4", ":53")
	if err != nil {
		return err
	}
	for packet := make([]byte, 1500); ; {
		n, from, err := conn.ReadFrom(packet)
		if err != nil {
			return err
		}
		var query dnsmessage.Message
		if query.Unpack(packet[:n]) != nil || len(query.Questions) != 1 {
			continue
		}
		time.AfterFunc(answerDelay, func() {
			if reply, err := answer(query.ID, query.Questions[0]).Pack(); err == nil {
				_, _ = conn.WriteTo(reply, from) // the pod asks again
			}
		})
	}
}

func answer(id uint16, q dnsmessage.Question) *dnsmessage.Message {
	reply := &dnsmessage.Message{Header: dnsmessage.Header{ID: id, Response: true, Authoritative: true}, Questions: []dnsmessage.Question{q}}
	switch address := lookUp(strings.TrimSuffix(q.Name.String(), ".")); {
	case !address.Is4():
		reply.RCode = dnsmessage.RCodeNameError
	case q.Type == dnsmessage.TypeA:
		reply.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: address.As4()}}}
	}
	return reply
}

func serveTunnels() error {
	listener, err := net.Listen("tcp4", ":3128")
	for err == nil {
		var host net.Conn
		if host, err = listener.Accept(); err == nil {
			go tunnel(host)
		}
	}
	return err
}

// tunnel serves "CONNECT <pod>.<subdomain>.<namespace>.svc:<port>", and hangs up on all else.
func tunnel(host net.Conn) {
	defer host.Close()
	request := textproto.NewReader(bufio.NewReader(host))
	var target string
	line, _ := request.ReadLine()
	if _, err := fmt.Sscanf(line, "CONNECT %s", &target); err != nil {
		return
	}
	name, port, _ := strings.Cut(target, ":")
	address := lookUp(name + clusterDomain)
	if _, err := request.ReadMIMEHeader(); err != nil || !address.IsValid() {
		return
	}
	pod, err := net.DialTimeout("tcp4", net.JoinHostPort(address.String(), port), time.Second)
	if err != nil {
		return
	}
	fmt.Fprint(host, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer pod.Close()
		_, _ = io.Copy(pod, request.R) // however either side ends, the other is closed
	}()
	_, _ = io.Copy(host, pod)
}
