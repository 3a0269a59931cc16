//go:build e2e

package e2e

import (
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// crdSet is some CRDs by name.
type crdSet map[string]*apiextensionsv1.CustomResourceDefinition

const (
	ourCRDFolder = "../config/crd"
	// sourceAnnotation tells apart the CRDs that share a name, by their file.
	sourceAnnotation = "e2e.reconcilekit.io/source"
)

// bootCRDs returns our CRDs and upstream's. Of those with one name, ours wins,
// and then the one from the first folder.
func bootCRDs() ([]*apiextensionsv1.CustomResourceDefinition, error) {
	all := crdSet{}
	for _, folder := range []string{os.Getenv("UPSTREAM_CRDS"), ourCRDFolder} {
		if folder == "" {
			continue
		}
		crds, err := readCRDs(folder)
		if err != nil {
			return nil, err
		}
		maps.Copy(all, crds)
	}
	return slices.Collect(maps.Values(all)), nil
}

// readCRDs reads the .yaml and .yaml.gz files under folder, one CRD each.
func readCRDs(folder string) (crdSet, error) {
	crds := crdSet{}
	return crds, filepath.WalkDir(folder+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(strings.TrimSuffix(path, ".gz"), ".yaml") {
			return err
		}
		crd, err := readCRD(path)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		if crds[crd.Name] == nil {
			crds[crd.Name] = crd
		}
		return nil
	})
}

func readCRD(path string) (*apiextensionsv1.CustomResourceDefinition, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var text io.Reader = file
	if filepath.Ext(path) == ".gz" {
		if text, err = gzip.NewReader(file); err != nil {
			return nil, err
		}
	}
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.NewYAMLToJSONDecoder(text).Decode(crd); err != nil {
		return nil, err
	}
	crd.Spec.Conversion = nil // no webhook runs here
	metav1.SetMetaDataAnnotation(&crd.ObjectMeta, sourceAnnotation, path)
	return crd, nil
}

// ourCRDs returns our generated CRDs of one API group or its subgroups.
func ourCRDs(t *testing.T, group string) crdSet {
	t.Helper()
	crds, err := readCRDs(ourCRDFolder)
	require.NoError(t, err)
	maps.DeleteFunc(crds, func(name string, _ *apiextensionsv1.CustomResourceDefinition) bool {
		return !strings.HasSuffix(name, "."+group)
	})
	require.NotEmpty(t, crds, "no CRD of group %s in %s", group, ourCRDFolder)
	return crds
}

// upstreamCRDs returns the CRDs in one subfolder of UPSTREAM_CRDS (kubeblocks,
// openyurt-1.4.4, openyurt-1.7, kro or ocm), and skips the test if that is unset.
func upstreamCRDs(t *testing.T, project string) crdSet {
	t.Helper()
	root := os.Getenv("UPSTREAM_CRDS")
	if root == "" {
		t.Skip("UPSTREAM_CRDS is not set")
	}
	crds, err := readCRDs(filepath.Join(root, project))
	require.NoError(t, err)
	require.NotEmpty(t, crds, "no CRD in %s/%s", root, project)
	return crds
}

var crdLocks sync.Map // CRD name to *sync.Mutex

// useCRDs installs crds, replacing others of their names along with all their
// objects, and keeps other callers from those names until the test ends. Every
// test of a kind that has several definitions must call it, once, and make its
// clients afterwards.
func useCRDs(t *testing.T, crds crdSet) {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(crds)) { // one order, so no deadlock
		stored, _ := crdLocks.LoadOrStore(name, &sync.Mutex{})
		lock := stored.(*sync.Mutex)
		lock.Lock()
		t.Cleanup(lock.Unlock)

		want, installed := crds[name], &apiextensionsv1.CustomResourceDefinition{}
		err := admin.Get(t.Context(), types.NamespacedName{Name: name}, installed)
		require.NoError(t, client.IgnoreNotFound(err))
		if err == nil {
			if installed.Annotations[sourceAnnotation] == want.Annotations[sourceAnnotation] {
				continue
			}
			removeCRD(t, installed)
		}
		installCRD(t, want)
	}
}

// installCRD creates crd and waits until each of its versions is served.
func installCRD(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	require.NoError(t, admin.Create(t.Context(), crd.DeepCopy()))
	for _, version := range crd.Spec.Versions {
		if version.Served {
			eventually(t, func(c *assert.CollectT) { assert.NoError(c, admin.List(t.Context(), listOf(crd, version.Name))) })
		}
	}
}

// removeCRD deletes crd and its objects, whose finalizers no controller may be left to clear.
func removeCRD(t *testing.T, crd *apiextensionsv1.CustomResourceDefinition) {
	t.Helper()
	require.NoError(t, admin.Delete(t.Context(), crd))
	noFinalizers := client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":null}}`))
	eventually(t, func(c *assert.CollectT) {
		left := listOf(crd, crd.Status.StoredVersions[0])
		errs := admin.List(t.Context(), left)
		for i := range left.Items {
			errs = errors.Join(errs, admin.Patch(t.Context(), &left.Items[i], noFinalizers))
		}
		err := admin.Get(t.Context(), client.ObjectKeyFromObject(crd), crd.DeepCopy())
		assert.True(c, apierrors.IsNotFound(err), "%s is still there: %v", crd.Name, errs)
	})
}

func listOf(crd *apiextensionsv1.CustomResourceDefinition, version string) *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(schema.GroupVersionKind{Group: crd.Spec.Group, Version: version, Kind: crd.Spec.Names.Kind + "List"})
	return list
}
