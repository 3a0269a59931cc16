package children

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/reconcilekit/reconcilekit/children/internal/kinds"
	"github.com/reconcilekit/reconcilekit/children/internal/merge"
)

// kubectl rollout undo brings back an earlier pod template, with fields that we set then and no longer do.
// They would pass for someone else's, so a workload's stamp remembers the templates that we have replaced.
const (
	maxEarlier       = 10 // the default revisionHistoryLimit
	maxEarlierFields = 2000
)

// An earlierTemplate is a pod template that we have replaced.
type earlierTemplate struct {
	Hash string `json:"hash"`
	// Dropped are the fields that we have stopped setting since.
	Dropped merge.Set `json:"dropped,omitempty"`
}

// templateOf returns nil for a kind that has no rollouts to undo.
func templateOf(named id, content map[string]any) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(content, "spec", "template")
	if template, ok := value.(map[string]any); ok && named.kind.Group == "apps" {
		return template
	}
	return nil
}

// templateHash is the same for a typed and an unstructured object, and before and after kubectl rollout restart.
func templateHash(named id, content map[string]any) string {
	var template corev1.PodTemplateSpec
	if stored := templateOf(named, content); stored == nil || kinds.Decode(stored, &template) != nil {
		return ""
	}
	delete(template.Annotations, "kubectl.kubernetes.io/restartedAt")
	return shortHash(template)
}

// memory is that of the stamp, with the fields that an undo has brought back counted as set by us.
func (m *member) memory() merge.Memory {
	memory := m.stamp.Memory
	if !slices.ContainsFunc(m.stamp.Earlier, func(one earlierTemplate) bool { return len(one.Dropped) > 0 }) {
		return memory
	}
	hash := templateHash(m.id, m.content)
	for _, one := range m.stamp.Earlier {
		if one.Hash == hash {
			memory.Fields = memory.Fields.With(one.Dropped)
		}
	}
	return memory
}

// earlierTemplates is for the stamp of a workload that is written as out. The oldest comes first.
func earlierTemplates(w *wanted, live *member, out merge.Output) []earlierTemplate {
	template := templateOf(live.id, live.content)
	if template == nil || len(out.Changed) == 0 && maps.Equal(w.fields, live.stamp.Fields) {
		return live.stamp.Earlier
	}
	inTemplate := w.schema().Fields(map[string]any{"spec": map[string]any{"template": template}})
	dropped := func(set merge.Set) merge.Set { return set.Without(w.fields).Without(set.Without(inTemplate)) }
	replaced := earlierTemplate{templateHash(live.id, live.content), dropped(live.memory().Fields)}
	all, droppedNow, size := []earlierTemplate{}, dropped(live.stamp.Fields), len(replaced.Dropped)
	for _, one := range live.stamp.Earlier {
		if one.Hash != replaced.Hash {
			one.Dropped = one.Dropped.With(droppedNow)
			all, size = append(all, one), size+len(one.Dropped)
		}
	}
	all = append(all, replaced)
	for ; size > maxEarlierFields; all = all[1:] {
		size -= len(all[0].Dropped)
	}
	all = withoutTemplate(all, live.id, out.Object)
	return all[max(0, len(all)-maxEarlier):]
}

// withoutTemplate forgets the template that a workload has after our write. What the server or
// a webhook has put back into it is theirs, and to remove that again would never end.
func withoutTemplate(all []earlierTemplate, named id, content map[string]any) []earlierTemplate {
	if len(all) == 0 {
		return nil
	}
	hash := templateHash(named, content)
	return slices.DeleteFunc(slices.Clone(all), func(one earlierTemplate) bool { return one.Hash == hash })
}
