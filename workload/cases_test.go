package workload_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/internal/casefile"
	"github.com/reconcilekit/reconcilekit/workload"
)

type caseInput struct {
	Kind, Revision, Target, Fail, Name string
	Scheme, Twice                      bool
	Conflicts                          int
	Daemon, Earlier                    *workload.YurtAppDaemon
	LiveDaemon                         json.RawMessage
	NodePool                           workload.NodePool
	EarlierPool                        *workload.NodePool
	Cluster                            []json.RawMessage
	Taints                             []corev1.Taint
	Workload                           struct {
		Name, Namespace, Kind string
		Ref                   *appsv1.Deployment
		Tolerations           []corev1.Toleration
		NodeSelector          map[string]string
	}
}

// store keeps objects exactly as they are sent. The cases were recorded without
// the defaults that reconciletest adds.
type store struct {
	reconcilekit.Client
	in      *caseInput
	objects map[string]reconcilekit.Object
}

func keyOf(obj metav1.Object) string { return obj.GetNamespace() + "/" + obj.GetName() }

func transcode(from, into any) error {
	data, err := json.Marshal(from)
	return cmp.Or(err, json.Unmarshal(data, into))
}

func (s *store) refuse(method string) error {
	if s.in.Fail == method {
		return errors.New("refused")
	}
	return nil
}

func (s *store) Get(_ context.Context, key types.NamespacedName, into reconcilekit.Object) error {
	switch isDaemon := into.GetObjectKind().GroupVersionKind().Kind == "YurtAppDaemon"; {
	case isDaemon && s.in.LiveDaemon == nil:
		return transcode(s.in.Daemon, into)
	case isDaemon && string(s.in.LiveDaemon) != "null":
		return transcode(s.in.LiveDaemon, into)
	case !isDaemon && s.objects[key.String()] != nil:
		return transcode(s.objects[key.String()], into)
	}
	return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
}

func (s *store) List(_ context.Context, namespace string, selector labels.Selector, into runtime.Object) error {
	var items []reconcilekit.Object
	for _, key := range slices.Sorted(maps.Keys(s.objects)) {
		if strings.HasPrefix(key, namespace) && selector.Matches(labels.Set(s.objects[key].GetLabels())) {
			items = append(items, s.objects[key])
		}
	}
	return cmp.Or(s.refuse("List"), transcode(map[string]any{"items": items}, into))
}

func (s *store) Create(_ context.Context, obj reconcilekit.Object) error {
	if s.objects[keyOf(obj)] != nil {
		return apierrors.NewAlreadyExists(schema.GroupResource{}, obj.GetName())
	}
	return s.put("Create", obj)
}

func (s *store) Update(_ context.Context, obj reconcilekit.Object) error {
	if s.in.Conflicts--; s.in.Conflicts >= 0 {
		s.objects[keyOf(obj)].GetAnnotations()["example.com/other-writer"] = "was-here"
		return apierrors.NewConflict(schema.GroupResource{}, obj.GetName(), errors.New("another writer"))
	}
	return s.put("Update", obj)
}

func (s *store) put(method string, obj reconcilekit.Object) error {
	if s.in.Fail != method {
		s.objects[keyOf(obj)] = obj
	}
	return s.refuse(method)
}

func (s *store) Delete(_ context.Context, obj reconcilekit.Object) error {
	if s.in.Fail != "Delete" {
		delete(s.objects, keyOf(obj))
	}
	return s.refuse("Delete")
}

func TestRecordedCases(t *testing.T) {
	for _, c := range casefile.Read[casefile.Call[caseInput]](t, "testdata/cases.jsonl") {
		t.Run(c.Name, func(t *testing.T) {
			daemon, nodePool := c.Input.Daemon.DeepCopy(), c.Input.NodePool.DeepCopy()
			got, err := run(t, c.Op, &c.Input)
			require.Equal(t, c.Want["error"] == true, err != nil, "error: %v", err)
			assert.Equal(t, []any{daemon, nodePool}, []any{c.Input.Daemon, &c.Input.NodePool}, "an argument changed")
			for key, want := range c.Want {
				switch key {
				case "error":
				case "namePrefix":
					assert.Regexp(t, "^"+want.(string)+"[0-9a-v]{8}$", got["name"])
				default:
					assert.Equal(t, casefile.Comparable(t, want), casefile.Comparable(t, got[key]), key)
				}
			}
		})
	}
}

func run(t *testing.T, op string, in *caseInput) (got map[string]any, err error) {
	s, scheme := &store{in: in, objects: map[string]reconcilekit.Object{}}, runtime.NewScheme()
	if in.Scheme {
		require.NoError(t, workload.AddToScheme(scheme))
	}
	var c workload.WorkloadControllor = &workload.DeploymentControllor{Client: s, Scheme: scheme}
	empty := func() reconcilekit.Object { return &appsv1.Deployment{} }
	if in.Kind == "StatefulSet" {
		c, empty = &workload.StatefulSetControllor{Client: s}, func() reconcilekit.Object { return &appsv1.StatefulSet{} }
	}
	for _, data := range in.Cluster {
		obj := empty()
		require.NoError(t, json.Unmarshal(data, obj))
		obj.SetResourceVersion("")
		obj.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		s.objects[keyOf(obj)] = obj
	}
	switch op {
	case "TaintsToTolerations":
		return map[string]any{"value": workload.TaintsToTolerations(in.Taints)}, nil
	case "CreateNodeSelectorByNodepoolName":
		return map[string]any{"value": workload.CreateNodeSelectorByNodepoolName(in.Name)}, nil
	case "GetTemplateType":
		return map[string]any{"value": c.GetTemplateType()}, nil
	case "Getters":
		w := in.Workload
		load := &workload.Workload{Name: w.Name, Namespace: w.Namespace, Kind: w.Kind, Spec: workload.WorkloadSpec{Ref: w.Ref, Toleration: w.Tolerations, NodeSelector: w.NodeSelector}}
		got = view(load)
		got["objectKey"] = c.ObjectKey(load).String()
		return got, nil
	}
	return write(t, op, c, s)
}

func write(t *testing.T, op string, c workload.WorkloadControllor, s *store) (got map[string]any, err error) {
	in, got := s.in, map[string]any{}
	if in.Earlier != nil {
		require.NoError(t, c.CreateWorkload(in.Earlier, *cmp.Or(in.EarlierPool, &in.NodePool), "earlier"))
		in.Target = slices.Collect(maps.Values(s.objects))[0].GetName()
	}
	before := maps.Clone(s.objects)
	load := &workload.Workload{Name: in.Target, Namespace: in.Daemon.Namespace}
	load.Spec.Ref = s.objects[c.ObjectKey(load).String()]
	switch op {
	case "CreateWorkload":
		if err = c.CreateWorkload(in.Daemon, in.NodePool, in.Revision); in.Twice {
			assert.True(t, apierrors.IsAlreadyExists(c.CreateWorkload(in.Daemon, in.NodePool, in.Revision)))
		}
	case "UpdateWorkload":
		err = c.UpdateWorkload(load, in.Daemon, in.NodePool, in.Revision)
	case "DeleteWorkload":
		err = c.DeleteWorkload(in.Daemon, load)
	default:
		require.Equal(t, "GetAllWorkloads", op)
		var loads []*workload.Workload
		loads, err = c.GetAllWorkloads(in.Daemon)
		slices.SortFunc(loads, func(a, b *workload.Workload) int { return strings.Compare(a.Name, b.Name) })
		var views []map[string]any
		for _, found := range loads {
			views = append(views, view(found))
		}
		got["workloads"] = views
	}
	owners := map[string][]metav1.OwnerReference{}
	for key, obj := range s.objects {
		if owners[key] = obj.GetOwnerReferences(); obj != before[key] {
			if got["object"], got["name"] = obj, obj.GetName(); before[key] == nil || in.Earlier != nil {
				obj.SetName("")
			}
		}
	}
	got["owners"], got["count"], got["remaining"] = owners, len(s.objects), slices.Sorted(maps.Keys(s.objects))
	return got, err
}

func view(w *workload.Workload) map[string]any {
	return map[string]any{
		"name": w.Name, "namespace": w.Namespace, "kind": w.GetKind(), "nodePool": w.GetNodePoolName(),
		"revision": w.GetRevision(), "tolerations": w.GetToleration(), "nodeSelector": w.GetNodeSelector(),
	}
}
