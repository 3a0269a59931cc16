package main

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/reconcilekit/reconcilekit"
	"github.com/reconcilekit/reconcilekit/instanceset"
)

var instanceSetV1alpha1 = schema.GroupVersionKind{Group: instanceset.GroupVersion.Group, Version: "v1alpha1", Kind: "InstanceSet"}

// alphaSet holds what v1alpha1 says in another way than v1.
type alphaSet struct {
	Spec struct {
		Roles     []alphaRole `json:"roles"`
		Instances []struct {
			Image string `json:"image"` // of the first container
		} `json:"instances"`
		Template struct {
			Spec struct {
				Containers []struct {
					Name string `json:"name"`
				} `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
}

type alphaRole struct {
	AccessMode string `json:"accessMode"`
	CanVote    *bool  `json:"canVote"` // true if absent
	IsLeader   bool   `json:"isLeader"`
}

// inV1 updates learners first, then voters by how much they serve, and the leader last.
func (r alphaRole) inV1() map[string]any {
	votes, priority := ptr.Deref(r.CanVote, true), 1
	if r.IsLeader {
		priority = 5
	} else if votes {
		priority = 2 + map[string]int{"Readonly": 1, "ReadWrite": 2}[r.AccessMode]
	}
	return map[string]any{"updatePriority": priority, "participatesInQuorum": votes}
}

// alphaInstanceSet rewrites the spec as v1, and previews that. What has no
// counterpart stays as it is, and so gets the note of any unknown field.
func (p *previewer) alphaInstanceSet(m *manifest) (view, error) {
	alpha, err := reconcilekit.Convert[alphaSet](m.raw)
	if err != nil {
		return view{}, err
	}
	content, err := reconcilekit.Convert[map[string]any](m.raw)
	if err != nil {
		return view{}, err
	}
	spec, _ := (*content)["spec"].(map[string]any)
	move(spec, "defaultTemplateOrdinals", "ordinals")
	move(spec, "updateStrategy", "instanceUpdateStrategy")
	if policy, set := spec["podUpdatePolicy"]; set && spec["podUpgradePolicy"] == nil { // it covered images too
		spec["podUpgradePolicy"] = policy
	}
	for i, role := range alpha.Spec.Roles {
		converted, item := role.inV1(), itemAt(spec, "roles", i)
		maps.DeleteFunc(item, func(key string, _ any) bool { return key == "accessMode" || key == "canVote" || key == "isLeader" })
		maps.Copy(converted, item)
		maps.Copy(item, converted)
	}
	for i, template := range alpha.Spec.Instances {
		if item, containers := itemAt(spec, "instances", i), alpha.Spec.Template.Spec.Containers; template.Image != "" && len(containers) > 0 && item["images"] == nil {
			item["images"] = map[string]any{containers[0].Name: template.Image}
			delete(item, "image")
		}
	}
	converted := *m
	if converted.raw, err = json.Marshal(content); err != nil {
		return view{}, err
	}
	return p.instanceSet(&converted)
}

func move(fields map[string]any, from, to string) {
	if value, set := fields[from]; set && fields[to] == nil {
		fields[to] = value
		delete(fields, from)
	}
}

// itemAt returns an object of a list that alphaSet has decoded. A null is empty.
func itemAt(spec map[string]any, list string, i int) map[string]any {
	if item, ok := spec[list].([]any)[i].(map[string]any); ok {
		return item
	}
	return map[string]any{}
}
