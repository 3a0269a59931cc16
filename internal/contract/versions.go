package contract

// The first minor version of Kubernetes that does each of these with its default feature gates.
const (
	lowersStuckExpansions   = 32
	changesHistoryLimit     = 33 // of a StatefulSet
	countsPodGenerations    = 33
	resizesPods             = 33
	cutsReplicaSetNames     = 34
	updatesMissAsNotFound   = 34 // even with a UID, which used to make it a Conflict
	keepsAttributesClasses  = 34
	lowersMemoryLimits      = 34 // in a resize that restarts nothing
	omitsEmptyCreationTimes = 34
	validatesSetPods        = 34 // the pod spec in a StatefulSet's template
)

// since reports whether the server is of that minor version or a later one.
func (s *suite) since(minor uint) bool { return s.Minor == 0 || s.Minor >= minor }

// byVersion returns older for a server before that minor version, and otherwise newer.
func byVersion[T any](s *suite, minor uint, older, newer T) T {
	if s.since(minor) {
		return newer
	}
	return older
}
