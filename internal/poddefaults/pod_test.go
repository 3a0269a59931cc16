package poddefaults

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// In these specs, what stands between « and » is the server's.
func TestPod(t *testing.T) {
	const pod = `«"dnsPolicy":"ClusterFirst","restartPolicy":"Always","schedulerName":"default-scheduler","securityContext":{},
		"terminationGracePeriodSeconds":30,"enableServiceLinks":true,»`
	const container = `«"imagePullPolicy":"IfNotPresent","terminationMessagePath":"/dev/termination-log","terminationMessagePolicy":"File",»"image":"db:1"`
	const probe = `«"timeoutSeconds":1,"periodSeconds":10,"successThreshold":1,"failureThreshold":3,»`
	const get, files = `"httpGet":{«"path":"/","scheme":"HTTP",»"port":1}`, `"items":[{"fieldRef":{«"apiVersion":"v1",»"fieldPath":"metadata.name"}}]`
	for _, fields := range []string{
		`"serviceAccount":"db"«,"serviceAccountName":"db"»`,
		`"initContainers":[{` + container + `,"resources":{"limits":{"cpu":"1"}«,"requests":{"cpu":"1"}»}}]`,
		`"containers":[{` + container + `,"resources":{"limits":{"cpu":"2"},"requests":{"cpu":"1"}},"ports":[{"containerPort":1«,"protocol":"TCP"»}]}]`,
		`"hostNetwork":true,"containers":[{` + container + `,"ports":[{"containerPort":1«,"protocol":"TCP","hostPort":1»}]}]`,
		`"containers":[{` + container + `,"livenessProbe":{` + probe + get + `},"startupProbe":{` + probe + `"grpc":{«"service":""»}},"lifecycle":{"preStop":{` + get + `}}}]`,
		`"containers":[{` + container + `,"env":[{"valueFrom":{"fileKeyRef":{«"optional":false»}}},{"valueFrom":{"fieldRef":{«"apiVersion":"v1"»}}}]}]`,
		`"volumes":[{«"emptyDir":{}»},{"configMap":{«"defaultMode":420»}},{"secret":{"defaultMode":256}},{"hostPath":{«"type":""»}}]`,
		`"volumes":[{"downwardAPI":{«"defaultMode":420,»` + files + `}},{"image":{"reference":"data"«,"pullPolicy":"Always"»}}]`,
		`"volumes":[{"projected":{«"defaultMode":420,»"sources":[{"serviceAccountToken":{«"expirationSeconds":3600»}},{"downwardAPI":{` + files + `}}]}}]`,
		`"volumes":[{"ephemeral":{"volumeClaimTemplate":{"spec":{«"volumeMode":"Filesystem"»}}}},{"iscsi":{«"iscsiInterface":"default"»}}]`,
		`"volumes":[{"rbd":{«"pool":"rbd","user":"admin","keyring":"/etc/ceph/keyring"»}},{"scaleIO":{«"storageMode":"ThinProvisioned","fsType":"xfs"»}}]`,
		`"volumes":[{"azureDisk":{«"cachingMode":"ReadWrite","kind":"Shared","fsType":"ext4","readOnly":false»}}]`,
	} {
		var written, stored string
		for i, part := range strings.Split(strings.ReplaceAll("{"+pod+fields+"}", "»", "«"), "«") {
			if stored += part; i%2 == 0 {
				written += part
			}
		}
		var got, want corev1.PodSpec
		require.NoError(t, json.Unmarshal([]byte(written), &got), written)
		require.NoError(t, json.Unmarshal([]byte(stored), &want), stored)
		Pod(&got)
		require.Equal(t, want, got, fields)
	}
}

func TestAmountsAreRoundedUpToThousandths(t *testing.T) {
	var spec corev1.PodSpec
	require.NoError(t, json.Unmarshal([]byte(`{"resources":{"limits":{"cpu":"0.5001","memory":"1e999999999"}}}`), &spec))
	Template(&spec)
	require.Equal(t, "501m 1e999999999", spec.Resources.Limits.Cpu().String()+" "+spec.Resources.Limits.Memory().String())
}

func TestPullPolicy(t *testing.T) {
	for image, always := range map[string]bool{
		"db": true, "db:latest": true, "host:5000/db": true, "db:latest@sha256:0": true,
		"db:1": false, "host:5000/db:1": false, "db@sha256:0": false, "": false,
	} {
		require.Equal(t, always, PullPolicy(image) == corev1.PullAlways, image)
	}
}
