package health

import (
	"cmp"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// counts compares what a workload's status says with what it should say.
func counts(want, updated, wantUpdated, available, total int64) Verdict {
	switch {
	case updated < wantUpdated:
		return progressing("%d of %d pods are updated", updated, wantUpdated)
	case available < want:
		return progressing("%d of %d pods are available", available, want)
	case total > want:
		return progressing("it has %d pods and wants %d", total, want)
	}
	return healthy
}

func (o object) replicas() int64 { return o.number(1, "spec", "replicas") }
func (o object) behind() bool    { return o.status("observedGeneration") < o.generation() }

func deployment(o object) Verdict {
	if o.behind() {
		return unseen
	}
	v := counts(o.replicas(), o.status("updatedReplicas"), o.replicas(), o.status("availableReplicas"), o.status("replicas"))
	if c := o.condition("Progressing"); v != healthy && c.text("reason") == "ProgressDeadlineExceeded" {
		return failed(c.why())
	}
	if c := o.condition("ReplicaFailure"); v != healthy && c.isTrue() {
		return failed(c.why())
	}
	if spec, _ := o["spec"].(map[string]any); v != healthy && spec["paused"] == true {
		v.Message += ", and its rollout is paused"
	}
	return v
}

func statefulSet(o object) Verdict {
	if o.behind() {
		return unseen
	}
	wantUpdated := o.replicas() - o.number(0, "spec", "updateStrategy", "rollingUpdate", "partition")
	if o.text("spec", "updateStrategy", "type") == "OnDelete" {
		wantUpdated = 0
	}
	available := o.status("readyReplicas")
	if o.number(0, "spec", "minReadySeconds") > 0 {
		available = o.status("availableReplicas")
	}
	return counts(o.replicas(), o.status("updatedReplicas"), wantUpdated, available, o.status("replicas"))
}

func daemonSet(o object) Verdict {
	if o.behind() {
		return unseen
	}
	want := o.status("desiredNumberScheduled")
	wantUpdated := want
	if o.text("spec", "updateStrategy", "type") == "OnDelete" {
		wantUpdated = 0
	}
	return counts(want, o.status("updatedNumberScheduled"), wantUpdated, o.status("numberAvailable"), 0)
}

func replicaSet(o object) Verdict {
	if o.behind() {
		return unseen
	}
	if c := o.condition("ReplicaFailure"); c.isTrue() {
		return failed(c.why())
	}
	return counts(o.replicas(), 0, 0, o.status("availableReplicas"), o.status("replicas"))
}

func job(o object) Verdict {
	if c := o.condition("Failed"); c.isTrue() {
		return failed(c.why())
	}
	verdict := awaiting("Complete")(o)
	// Its status never says why the server refuses its pods.
	if verdict != healthy && o.text("status", "startTime") != "" && o.status("active")+o.status("succeeded")+o.status("failed") == 0 {
		verdict.Message += ", and it has no pod: its events say if a quota or a policy refuses that"
	}
	return verdict
}

func pod(o object) Verdict {
	switch observed := o.status("observedGeneration"); {
	case o.text("status", "phase") == "Succeeded":
		return healthy
	case o.text("status", "phase") == "Failed":
		return failed(cmp.Or(o.text("status", "message"), "it has failed"))
	case observed > 0 && observed < o.generation():
		return unseen
	}
	return awaiting("Ready")(o)
}

func claim(o object) Verdict {
	switch o.text("status", "phase") {
	case "Bound":
		return expansion(o)
	case "Lost":
		return failed("its volume is lost")
	}
	return progressing("it is not bound")
}

// expansion judges a bound PVC by its size. Kubernetes retries an error unless it is infeasible.
func expansion(o object) Verdict {
	want, wantErr := resource.ParseQuantity(o.text("spec", "resources", "requests", "storage"))
	has, hasErr := resource.ParseQuantity(o.text("status", "capacity", "storage"))
	if wantErr != nil || hasErr != nil || has.Cmp(want) >= 0 {
		return healthy
	}
	v := progressing("its volume has %s of %s", &has, &want)
	for _, name := range []string{"ControllerResizeError", "NodeResizeError", "FileSystemResizePending"} {
		if c := o.condition(name); c.isTrue() {
			v.Message += ": " + c.why()
			break
		}
	}
	if state := o.text("status", "allocatedResourceStatuses", "storage"); strings.HasSuffix(state, "Infeasible") || strings.HasSuffix(state, "Failed") {
		return failed(v.Message + " (" + state + ")")
	}
	return v
}

func service(o object) Verdict {
	if o.text("spec", "type") == "LoadBalancer" && len(o.list("status", "loadBalancer", "ingress")) == 0 {
		return progressing("its load balancer has no address")
	}
	return healthy
}
