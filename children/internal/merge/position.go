package merge

// A position is where in an object a value is.
type position struct {
	node
	place  place
	parent *position
	step   string
}

func (p *position) field(name string) position {
	n := p.node.field(name)
	if p.parent == nil {
		return position{n, p.place.then(name), p, name}
	}
	return position{n, p.place.then(name), p, n.name}
}

func (p *position) element(key string) position {
	step := "[" + key + "]"
	return position{p.node.element(), p.place.then(step), p, step}
}

func (p *position) String() string {
	if p.parent == nil {
		return ""
	}
	return p.parent.String() + p.step
}
