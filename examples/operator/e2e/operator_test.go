//go:build e2e

package e2e

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The tests of the example operator run its binary, with no more rights than
// config/rbac gives it. Any request that the server forbids fails the test.

const operatorUser = "system:serviceaccount:default:example-operator"

var installOperator = sync.OnceValues(func() (string, error) {
	for _, file := range []string{"role.yaml", "account.yaml"} {
		if _, err := createManifests("../config/rbac/"+file, ""); err != nil {
			return "", err
		}
	}
	binary := filepath.Join(scratch, "operator")
	build, err := startProcess("go", "build", "-o", binary, "..")
	if err != nil {
		return "", err
	}
	if <-build.exited; !build.cmd.ProcessState.Success() {
		return "", fmt.Errorf("building the operator: %s", build.output())
	}
	return binary, nil
})

// createManifests creates the objects of a file as kubectl would, refusing unknown
// fields. The namespace is for those that name none.
func createManifests(path, namespace string) (objects []*unstructured.Unstructured, _ error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		obj := &unstructured.Unstructured{}
		if err := decoder.Decode(&obj.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if obj.Object == nil {
			continue
		}
		if obj.GetNamespace() == "" {
			obj.SetNamespace(namespace)
		}
		if err := admin.Create(context.Background(), obj, client.FieldValidation("Strict")); err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		objects = append(objects, obj)
	}
}

// startOperator runs the operator for one namespace, until it is killed or the test ends.
func startOperator(t *testing.T, namespace string, args ...string) *process {
	t.Helper()
	return startOperatorWith(t, adminConfig, append(args, "-namespace="+namespace)...)
}

// startOperatorWith sends the operator's requests through config, whose wrappers see them all.
func startOperatorWith(t *testing.T, config *rest.Config, args ...string) *process {
	t.Helper()
	binary, err := installOperator()
	require.NoError(t, err)
	return startBinary(t, binary, proxyAs(t, config, operatorUser, false), args...)
}

// kubeconfigFor returns a file that names the server at a URL.
func kubeconfigFor(t *testing.T, server string) string {
	t.Helper()
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: server}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test"}},
		CurrentContext: "test",
	}, kubeconfig))
	return kubeconfig
}

// startBinary runs an operator against the server at a URL.
func startBinary(t *testing.T, binary, server string, args ...string) *process {
	t.Helper()
	operator, err := startProcess(binary, append(args, "-kubeconfig="+kubeconfigFor(t, server))...)
	require.NoError(t, err)
	t.Cleanup(func() {
		operator.kill()
		if t.Failed() {
			lines := strings.Split(operator.output(), "\n")
			t.Logf("the operator's last output:\n%s", strings.Join(lines[max(0, len(lines)-6):], "\n"))
		}
	})
	return operator
}

// startCountedOperator returns a function that asks the operator's metrics how
// many passes one of its controllers has finished without an error or a timer.
func startCountedOperator(t *testing.T, config *rest.Config, namespace string) func(t require.TestingT, controller string) int {
	t.Helper()
	free, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	_, err = installOperator() // first, so that the port is up for grabs only briefly
	require.NoError(t, errors.Join(err, free.Close()))
	startOperatorWith(t, config, "-namespace="+namespace, "-metrics-bind-address="+free.Addr().String())
	return func(t require.TestingT, controller string) (passes int) {
		answer, err := http.Get("http://" + free.Addr().String() + "/metrics")
		require.NoError(t, err)
		defer answer.Body.Close()
		text, err := io.ReadAll(answer.Body)
		require.NoError(t, err)
		_, count, _ := strings.Cut(string(text), `controller_runtime_reconcile_total{controller="`+controller+`",result="success"}`)
		_, err = fmt.Sscan(count, &passes)
		require.NoError(t, err)
		return passes
	}
}

// proxyAs returns a loopback URL whose requests reach the server as a user.
func proxyAs(t *testing.T, config *rest.Config, user string, mayBeRefused bool) string {
	config = rest.CopyConfig(config)
	config.Impersonate.UserName = user
	server, err := url.Parse(config.Host)
	require.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(server)
	proxy.Transport, err = rest.TransportFor(config)
	require.NoError(t, err)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // a killed operator leaves broken watches
	proxy.ModifyResponse = func(r *http.Response) error {
		// Each controller looks for markers, and one that makes none has no right to.
		seeksMarkers := strings.Contains(r.Request.URL.Query().Get("labelSelector"), "reconcilekit.io/marker-of")
		if r.StatusCode != http.StatusForbidden || mayBeRefused || seeksMarkers {
			return nil
		}
		answer, err := httputil.DumpResponse(r, true)
		// Admission refuses references to a new kind until its own discovery has caught up.
		if err == nil && !bytes.Contains(answer, []byte("cannot find RESTMapping")) {
			t.Errorf("%s %s: %q", r.Request.Method, r.Request.URL.Path, answer)
		}
		return err
	}
	listener := httptest.NewServer(proxy)
	t.Cleanup(listener.Close)
	return listener.URL
}
