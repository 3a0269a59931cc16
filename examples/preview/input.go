package main

import (
	"cmp"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
)

//go:embed samples
var samples embed.FS

// manifest is one object of the input, not yet decoded.
type manifest struct {
	metav1.TypeMeta
	types.NamespacedName
	file string
	raw  json.RawMessage
	// used and failed record what became of an object that others refer to.
	used, failed bool
}

func (m *manifest) kind() schema.GroupKind { return m.GroupVersionKind().GroupKind() }

func (m *manifest) namespace() string { return cmp.Or(m.Namespace, metav1.NamespaceDefault) }

func (m *manifest) String() string {
	if m.Namespace == "" {
		return m.Kind + " " + m.Name
	}
	return m.Kind + " " + m.Namespace + "/" + m.Name
}

func (m *manifest) wrap(err error) error { return fmt.Errorf("%s: %s: %w", m.file, m, err) }

// input is all that was read: the good manifests, and an error for each bad one.
type input struct {
	manifests []*manifest
	position  map[identity]int
	notes     []string
	errs      []error
	// lacking is a bad manifest that the preview in progress has looked up.
	lacking *manifest
}

type identity struct {
	kind            schema.GroupKind
	namespace, name string
}

// add lets a later copy of an object replace an earlier one, as applying the
// files in turn would.
func (in *input) add(m *manifest) {
	id := identity{m.kind(), m.namespace(), m.Name}
	if i, seen := in.position[id]; seen && m.Name != "" {
		in.notes = append(in.notes, fmt.Sprintf("%s: %s replaces the one in %s", m.file, m, in.manifests[i].file))
		in.manifests[i] = m
		return
	}
	in.position[id] = len(in.manifests)
	in.manifests = append(in.manifests, m)
}

func readInput(args []string, stdin io.Reader) *input {
	in := &input{position: map[identity]int{}}
	if len(args) == 0 {
		in.addFolder(samples, "")
	}
	for _, arg := range args {
		if arg == "-" {
			data, err := io.ReadAll(stdin)
			in.addFile("standard input", data, err)
		} else if info, err := os.Stat(arg); err == nil && info.IsDir() {
			in.addFolder(os.DirFS(arg), arg)
		} else {
			data, err := os.ReadFile(arg)
			in.addFile(arg, data, err)
		}
	}
	return in
}

// addFolder reads the YAML and JSON files below a folder, hidden ones apart.
func (in *input) addFolder(folder fs.FS, prefix string) {
	// The callback reports every error itself.
	_ = fs.WalkDir(folder, ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			in.addFile(filepath.Join(prefix, name), nil, err)
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			data, err := fs.ReadFile(folder, name)
			in.addFile(filepath.Join(prefix, name), data, err)
		}
		return nil
	})
}

func (in *input) addFile(file string, data []byte, err error) {
	var text string
	if err == nil {
		text, err = toText(data)
	}
	if err != nil {
		in.errs = append(in.errs, fmt.Errorf("%s: %w", file, err))
		return
	}
	n := 0
	for document, err := range documents(text) {
		if n++; err != nil {
			in.errs = append(in.errs, fmt.Errorf("%s: document %d: %w", file, n, err))
		} else if len(document) > 0 && string(document) != "null" {
			in.addObject(file, fmt.Sprintf("document %d", n), document)
		}
	}
}

func (in *input) addObject(file, place string, raw json.RawMessage) {
	head, err := reconcilekit.Convert[struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        struct {
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"metadata"`
		Items json.RawMessage `json:"items"`
	}](raw)
	if err == nil && (head.APIVersion == "" || head.Kind == "") {
		err = errors.New("apiVersion and kind are required")
	}
	if err != nil {
		in.errs = append(in.errs, fmt.Errorf("%s: %s: %w", file, place, err))
		return
	}
	m := &manifest{file: file, raw: raw}
	m.TypeMeta, m.Name, m.Namespace = head.TypeMeta, head.Metadata.Name, head.Metadata.Namespace
	if !strings.HasSuffix(m.Kind, "List") || head.Items == nil {
		in.add(m)
		return
	}
	list, err := reconcilekit.Convert[metav1.List](raw)
	if err != nil {
		in.errs = append(in.errs, fmt.Errorf("%s: %s: %w", file, place, err))
		return
	}
	for i, item := range list.Items {
		in.addObject(file, fmt.Sprintf("%s: items[%d]", place, i), item.Raw)
	}
}
