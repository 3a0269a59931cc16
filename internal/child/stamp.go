package child

import (
	"encoding/json"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// StampKey is the annotation in which package children notes its last write of an object.
const StampKey = "reconcilekit.io/stamp"

// Standing is the part of that stamp which says whose child an object is, and what becomes of it.
type Standing struct {
	// Self is the hash of the child's id, which tells the child from a copy of it.
	Self  string    `json:"self"`
	Owner types.UID `json:"owner"`
	List  string    `json:"list,omitempty"`
	// Wave is the length of the longest chain of children that this one comes after.
	Wave int `json:"wave,omitempty"`
	// Index is its place in the list. A new one alone is not worth a write.
	Index  int  `json:"index,omitempty"`
	Retain bool `json:"retain,omitempty"`
}

// StandingOf reports false if package children has not stamped obj.
func StandingOf(obj metav1.Object) (s Standing, ok bool) {
	err := json.Unmarshal([]byte(obj.GetAnnotations()[StampKey]), &s)
	return s, err == nil && s.Self != ""
}
