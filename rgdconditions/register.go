package rgdconditions

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is that of [ResourceGraphDefinition].
var GroupVersion = schema.GroupVersion{Group: "kro.run", Version: "v1alpha1"}

// AddToScheme registers this package's types. Nothing here needs it, and it
// panics on a scheme that has kro's own types.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &ResourceGraphDefinition{}, &ResourceGraphDefinitionList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}
