// Package health says whether an object, given as decoded JSON, does what its spec asks.
package health

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Verdict is True for a healthy object, False for one that has failed, and otherwise Unknown.
type Verdict struct {
	Status  metav1.ConditionStatus
	Message string
}

var healthy = Verdict{Status: metav1.ConditionTrue}

func progressing(format string, args ...any) Verdict {
	return Verdict{metav1.ConditionUnknown, fmt.Sprintf(format, args...)}
}

func failed(message string) Verdict { return Verdict{metav1.ConditionFalse, message} }

var checks = map[string]func(object) Verdict{
	"Deployment.apps":                   deployment,
	"StatefulSet.apps":                  statefulSet,
	"DaemonSet.apps":                    daemonSet,
	"ReplicaSet.apps":                   replicaSet,
	"ReplicationController":             replicaSet,
	"Job.batch":                         job,
	"Pod":                               pod,
	"PersistentVolumeClaim":             claim,
	"Service":                           service,
	"APIService.apiregistration.k8s.io": awaiting("Available"),
	"CustomResourceDefinition.apiextensions.k8s.io": awaiting("Established"),
}

// Checked reports whether a built-in kind has more to do than to exist.
func Checked(kind schema.GroupKind) bool { return checks[kind.String()] != nil }

// Of judges an object. One of a custom kind goes by the conventions of kstatus.
func Of(kind schema.GroupKind, builtIn bool, content map[string]any) Verdict {
	if check := checks[kind.String()]; check != nil {
		return check(content)
	}
	if builtIn {
		return healthy
	}
	return custom(content)
}

type object map[string]any

func (o object) number(fallback int64, path ...string) int64 {
	if n, found, _ := unstructured.NestedInt64(o, path...); found {
		return n
	}
	return fallback
}

func (o object) status(name string) int64 { return o.number(0, "status", name) }

func (o object) text(path ...string) string {
	text, _, _ := unstructured.NestedString(o, path...)
	return text
}

func (o object) list(path ...string) []any {
	value, _, _ := unstructured.NestedFieldNoCopy(o, path...)
	list, _ := value.([]any)
	return list
}

func (o object) generation() int64 { return o.number(0, "metadata", "generation") }

// condition returns nil if there is none of that type.
func (o object) condition(name string) object {
	for _, c := range o.list("status", "conditions") {
		if c, ok := c.(map[string]any); ok && c["type"] == name {
			return c
		}
	}
	return nil
}

func (o object) isTrue() bool { return o["status"] == "True" }

func (o object) why() string {
	return cmp.Or(o.text("message"), o.text("reason"), o.text("type")+" is "+o.text("status"))
}

var unseen = progressing("its controller has not seen the latest spec")

func awaiting(name string) func(object) Verdict {
	return func(o object) Verdict {
		switch c := o.condition(name); {
		case c == nil:
			return progressing("it is not yet %s", name)
		case !c.isTrue():
			return progressing("%s", c.why())
		}
		return healthy
	}
}

func custom(o object) Verdict {
	generation, ready := o.generation(), o.condition("Ready")
	behind := func(observed int64) bool { return observed != 0 && observed < generation }
	switch {
	case behind(o.status("observedGeneration")), behind(ready.number(0, "observedGeneration")):
		return unseen
	case o.condition("Stalled").isTrue():
		return failed(o.condition("Stalled").why())
	case o.condition("Reconciling").isTrue():
		return progressing("%s", o.condition("Reconciling").why())
	case ready != nil && !ready.isTrue():
		return progressing("%s", ready.why())
	}
	return healthy
}
