package instanceset

import (
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/reconcilekit/reconcilekit"
)

// PodNameBuilder names the instances of a set.
//
// By default, names are <set>-<template>-<n>, or <set>-<n> for the default
// template, and each template takes its lowest ordinals that are not offline.
//
// With flatInstanceOrdinal, names are <set>-<n> whatever the template. Each
// template first keeps what status.assignedOrdinals lists for it, then takes
// the lowest ordinals that nobody holds or has reserved. One with ordinals of
// its own can take them over from the default template, and the default can
// take them back, but between named templates an ordinal moves only once the
// status has let go of it. Until then the set is short: the naming methods
// return the names there are, with no error, and send a warning event. Publish
// each result as the next status.assignedOrdinals, as [Sync] does.
type PodNameBuilder interface {
	// Validate rejects negative ordinals and inverted ranges. With flat naming
	// it also rejects an ordinal shared by two templates, a template with too
	// few, and an offline name that does not end in one. The other methods
	// fail on whatever it rejects.
	Validate() error

	// GenerateAllInstanceNames returns the names by template and then by
	// number; with flat naming, by number alone.
	GenerateAllInstanceNames() ([]string, error)

	// BuildInstanceName2TemplateMap returns each instance's merged template.
	// The instances of a template share one pointer.
	BuildInstanceName2TemplateMap() (map[string]*InstanceTemplateExt, error)
}

// PodNameBuilderOpts are the options of [NewPodNameBuilder].
type PodNameBuilderOpts struct {
	// EventLogger, if set, gets a warning with [ReasonOrdinalsNotEnough]
	// whenever a flat set comes out short.
	EventLogger reconcilekit.EventRecorder
}

// NewPodNameBuilder returns the builder for the set's way of naming. It keeps
// itsExt's set and templates, which must not change while it is in use. opts
// may be nil.
func NewPodNameBuilder(itsExt *InstanceSetExt, opts *PodNameBuilderOpts) (PodNameBuilder, error) {
	list, err := itsExt.templates()
	if err != nil {
		return nil, err
	}
	b := &nameBuilder{set: itsExt.InstanceSet, templates: list}
	if opts != nil {
		b.events = opts.EventLogger
	}
	return b, nil
}

type nameBuilder struct {
	set       *InstanceSet
	templates []template
	events    reconcilekit.EventRecorder
}

func (b *nameBuilder) Validate() error { return validateOrdinals(b.set, b.templates) }

func (b *nameBuilder) GenerateAllInstanceNames() ([]string, error) {
	a, err := b.allocate()
	if err != nil {
		return nil, err
	}
	names := make([]string, 0, a.count)
	a.eachName(func(name string, _ numbered) { names = append(names, name) })
	return names, nil
}

func (b *nameBuilder) BuildInstanceName2TemplateMap() (map[string]*InstanceTemplateExt, error) {
	a, err := b.allocate()
	if err != nil {
		return nil, err
	}
	merged := make([]*InstanceTemplateExt, len(b.templates))
	byName := make(map[string]*InstanceTemplateExt, a.count)
	a.eachName(func(name string, m numbered) {
		if merged[m.template] == nil {
			merged[m.template] = b.templates[m.template].merge(&b.set.Spec).clone()
		}
		byName[name] = merged[m.template]
	})
	return byName, nil
}

func (b *nameBuilder) allocate() (*allocation, error) {
	a, err := allocate(b.set, b.templates, pastInStatus(b.set))
	if err != nil {
		return nil, err
	}
	if len(a.short) > 0 && b.events != nil {
		b.events.Eventf(b.set, corev1.EventTypeWarning, ReasonOrdinalsNotEnough, "%s", a.short[0].String())
	}
	return a, nil
}

// numbered is an instance without its name.
type numbered struct {
	ordinal  int32
	template int32 // an index into the template list
}

// infix is the part of a name that stands for the template, if any does.
func (a *allocation) infix(template int) string {
	if a.set.Spec.FlatInstanceOrdinal {
		return ""
	}
	return a.templates[template].Name
}

// appendPrefix appends all of a name but its ordinal.
func (a *allocation) appendPrefix(buf []byte, template int) []byte {
	buf = append(append(buf, a.set.Name...), '-')
	if infix := a.infix(template); infix != "" {
		buf = append(append(buf, infix...), '-')
	}
	return buf
}

func (a *allocation) prefixLen(template int) int {
	if infix := a.infix(template); infix != "" {
		return len(a.set.Name) + len(infix) + 2
	}
	return len(a.set.Name) + 1
}

// eachName visits the instances in the order of GenerateAllInstanceNames. The
// names are cut from one string, because allocating each would cost more than
// everything else together.
func (a *allocation) eachName(visit func(name string, m numbered)) {
	rest := a.joinedNames()
	for _, r := range a.runs {
		prefix, size := a.prefixLen(r.Template), 0
		for n := range r.All() {
			if n == r.Lo || n%10 == 0 {
				size = prefix + digits(n)
			}
			visit(rest[:size], numbered{n, int32(r.Template)})
			rest = rest[size:]
		}
	}
}

func (a *allocation) joinedNames() string {
	size := 0
	for _, r := range a.runs {
		size += int(r.Len()) * (a.prefixLen(r.Template) + digits(r.Hi))
	}
	var all strings.Builder
	all.Grow(size)
	var scratch [64]byte
	for _, r := range a.runs {
		prefix := a.appendPrefix(scratch[:0], r.Template)
		var name []byte
		for n := range r.All() {
			// Ten names in a row differ only in their last byte.
			if n == r.Lo || n%10 == 0 {
				name = strconv.AppendInt(prefix, int64(n), 10)
			}
			all.Write(name[:len(name)-1])
			all.WriteByte(byte('0' + n%10))
		}
	}
	return all.String()
}
