//go:build e2e

package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing/fstest"
)

// An image is one static program, which it runs with args unless a pod has its own.
type image struct {
	tags      []string
	program   string
	args, env []string
}

// guestImages lists all that the guest can run, as it has no registry.
func guestImages(guestProgram string) []image {
	member := func(version string, tags ...string) image {
		return image{tags: tags, program: guestProgram, args: []string{"serve"}, env: []string{"VERSION=" + version}}
	}
	etcd := func(version string) image {
		return image{
			tags: []string{"etcd:" + version}, program: filepath.Join(os.Getenv("NODE_ASSETS"), "etcd", version, "etcd"),
			// These spare the emulated core.
			env: []string{"ETCD_HEARTBEAT_INTERVAL=1000", "ETCD_ELECTION_TIMEOUT=10000", "ETCD_BACKEND_BATCH_INTERVAL=5s", "ETCD_ENABLE_GRPC_GATEWAY=false",
				"ETCD_LOGGER=zap", "ETCD_LOG_LEVEL=error", "GOGC=400", "GODEBUG=asyncpreemptoff=1"},
		}
	}
	return []image{
		etcd("3.4.7"), etcd("3.4.9"), etcd("3.4.16"), {tags: []string{"etcd:bad"}, program: guestProgram, args: []string{"exit"}},
		{tags: []string{"sandbox:1"}, program: guestProgram, args: []string{"idle"}},
		member("1", "db:1"), member("2", "db:2"), member("3", "db:3", "db:3.0"), member("bad", "db:bad"),
	}
}

// saveImages writes an archive like that of "docker save".
func saveImages(path string, images []image) error {
	type object = map[string]any
	files := fstest.MapFS{}
	add := func(data []byte) (digest string) {
		digest = fmt.Sprintf("%x", sha256.Sum256(data))
		files[digest] = &fstest.MapFile{Data: data, Mode: 0o644}
		return digest
	}
	var manifest []object
	for _, image := range images {
		name := filepath.Base(image.program)
		program, err := os.ReadFile(image.program)
		if err != nil {
			return err
		}
		layer, err := tarOf(fstest.MapFS{name: {Data: program, Mode: 0o755}})
		if err != nil {
			return err
		}
		digest := add(layer)
		config, err := json.Marshal(object{
			"architecture": "amd64", "os": "linux",
			"config": object{"Entrypoint": []string{"/" + name}, "Cmd": image.args, "Env": image.env},
			"rootfs": object{"type": "layers", "diff_ids": []string{"sha256:" + digest}},
		})
		if err != nil {
			return err
		}
		manifest = append(manifest, object{"Config": add(config), "RepoTags": image.tags, "Layers": []string{digest}})
	}
	index, err := json.Marshal(manifest)
	if err != nil {
		return err
	}
	files["manifest.json"] = &fstest.MapFile{Data: index, Mode: 0o644}
	archive, err := tarOf(files)
	if err != nil {
		return err
	}
	return os.WriteFile(path, archive, 0o644)
}

func tarOf(files fstest.MapFS) ([]byte, error) {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	err := errors.Join(w.AddFS(files), w.Close())
	return archive.Bytes(), err
}
