package rgdconditions_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/rgdconditions"
)

func TestTriggersTakeNilForAbsent(t *testing.T) {
	present := &rgdconditions.ResourceGraphDefinition{}
	assert.True(t, rgdconditions.DefinitionChanged(nil, present), "created")
	assert.False(t, rgdconditions.DefinitionChanged(present, nil), "removed")
	assert.Empty(t, rgdconditions.DefinitionsOfRevision(nil))
	_, ok := rgdconditions.DefinitionOfCRD(nil)
	assert.False(t, ok)
}
