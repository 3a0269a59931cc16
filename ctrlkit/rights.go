package ctrlkit

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/reconcilekit/reconcilekit"
)

// The server gives the right that it missed only as text. That also tells RBAC's
// Forbidden from a quota's or a webhook's.
var refusedByRBAC = regexp.MustCompile(`cannot ([a-z]+) resource "([a-z0-9./-]+)" in API group "([a-z0-9.-]*)"`)

func lacksRight(err error) bool { return err != nil && refusedByRBAC.MatchString(err.Error()) }

const refusedFinalizers = "refers to a resource you can't set finalizers on"

// missingRights names the rights for want of which a pass failed or waits, or returns "".
func missingRights(err error, waits []reconcilekit.Wait, owners func() schema.GroupResource) string {
	var texts []string
	if err != nil {
		texts = append(texts, err.Error())
	}
	for _, wait := range waits {
		texts = append(texts, wait.Message)
	}
	rights := sets.New[string]()
	add := func(verb, resource, group string) {
		rights.Insert(fmt.Sprintf("%s %s in the API group %q", verb, resource, group))
	}
	for _, text := range texts {
		if !strings.Contains(text, "forbidden") {
			continue
		}
		for _, match := range refusedByRBAC.FindAllStringSubmatch(text, -1) {
			add(match[1], match[2], match[3])
		}
		if strings.Contains(text, refusedFinalizers) {
			add("update", owners().Resource+"/finalizers", owners().Group)
		}
	}
	if len(rights) == 0 {
		return ""
	}
	return "the operator needs the right to " + strings.Join(sets.List(rights), ", and to ")
}
