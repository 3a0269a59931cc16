package revision

import (
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// copyInfix comes between a revision's name and the count of its copies, in the name of a copy.
	copyInfix = "-copy-"
	// maxCountDigits is fewer than any hash has: that of a set named "web-copy" may be all digits.
	maxCountDigits = 7
)

// Copy returns a new object to take the place of one that cannot be patched. It has a name
// of its own, so that it exists before the original goes and no crash loses both.
func Copy(of *appsv1.ControllerRevision) *appsv1.ControllerRevision {
	name, copies := SplitName(of.Name)
	return &appsv1.ControllerRevision{
		TypeMeta: of.TypeMeta,
		ObjectMeta: metav1.ObjectMeta{
			Name: name + copyInfix + strconv.Itoa(copies+1), Namespace: of.Namespace,
			Labels: of.Labels, Annotations: of.Annotations, OwnerReferences: of.OwnerReferences,
		},
		Data: Data(of.Data.Raw), Revision: of.Revision,
	}
}

// SplitName takes off a name what [Copy] has added.
func SplitName(name string) (original string, copies int) {
	if at := strings.LastIndex(name, copyInfix); at >= 0 {
		count := name[at+len(copyInfix):]
		if n, err := strconv.ParseUint(count, 10, 30); err == nil && n > 0 && len(count) <= maxCountDigits {
			return name[:at], int(n)
		}
	}
	return name, 0
}

// Name returns the name that r was first made under, which its copies answer to.
func Name(r *appsv1.ControllerRevision) string {
	name, _ := SplitName(r.Name)
	return name
}

// Copies has the count of the latest copy of each revision, by [Name].
type Copies map[string]int

// Note takes in r, if it is a copy.
func (c Copies) Note(r *appsv1.ControllerRevision) {
	if name, copies := SplitName(r.Name); copies > c[name] {
		c[name] = copies
	}
}

// Replace reports whether a copy has taken the place of r. Then r is out of date,
// and must be deleted before that copy is, or it would count again.
func (c Copies) Replace(r *appsv1.ControllerRevision) bool {
	name, copies := SplitName(r.Name)
	return copies < c[name]
}
