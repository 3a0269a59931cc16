// Package rgdconditions marks the conditions of kro's ResourceGraphDefinitions.
//
// +groupName=kro.run
// +versionName=v1alpha1
package rgdconditions
