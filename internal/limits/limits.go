// Package limits holds the bounds that every planner keeps.
package limits

// Input past one of these is refused before anything is allocated for it.
const (
	// Instances is the most instances in one set: the most pods that Kubernetes
	// supports in a cluster.
	Instances = 150_000
	// Pools is the most pools of one owner.
	Pools = 10_000
	// PatchBytes is the largest patch. A patch is stored in an annotation, and an
	// object has 256 KiB for all of those.
	PatchBytes = 128 << 10
	// TemplateBytes is the most that compressed templates may expand to.
	TemplateBytes = 16 << 20
	// RenderedBytes is the most that a set's pod, in protobuf, may come to over all its templates.
	RenderedBytes = 256 << 20
)

// Output past one of these is left for the next pass, or only counted.
const (
	// CreatesPerPass keeps one large owner from holding a worker for minutes.
	CreatesPerPass = 500
	// StatusEntries keeps an owner well under the size that etcd stores.
	StatusEntries = 1_000
)
