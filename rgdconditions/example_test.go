package rgdconditions_test

import (
	"fmt"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func ExampleNewConditionsMarkerFor() {
	definition := &rgdconditions.ResourceGraphDefinition{}

	mark := rgdconditions.NewConditionsMarkerFor(definition)
	mark.ResourceGraphValid()
	mark.GraphRevisionsResolved(3)
	mark.KindUnready("the name webapps is taken")

	for _, c := range definition.Status.Conditions {
		fmt.Printf("%s=%s: %s\n", c.Type, c.Status, c.Message)
	}
	// Output:
	// Ready=False: the name webapps is taken
	// GraphAccepted=True: the schema and the resources form a valid graph
	// GraphRevisionsResolved=True: revision 3 is compiled
	// KindReady=False: the name webapps is taken
	// ControllerReady=Unknown: not reported yet
}

func ExampleSpecHash() {
	a, _ := rgdconditions.SpecHash([]byte(`{"schema": {"kind": "App"}, "resources": [{"id": "web"}, {"id": "db"}]}`))
	b, _ := rgdconditions.SpecHash([]byte(`{"resources": [{"id": "db"}, {"id": "web"}], "schema": {"kind": "App", "group": "kro.run"}}`))
	_, err := rgdconditions.SpecHash([]byte(`{"resources": []}`))
	fmt.Println(a == b)
	fmt.Println(err)
	// Output:
	// true
	// invalid spec: spec.schema: Required value
}
