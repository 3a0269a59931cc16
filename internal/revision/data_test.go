package revision_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/reconcilekit/reconcilekit/internal/revision"
)

func TestDataIsAsTheServerEncodesIt(t *testing.T) {
	data := revision.Data([]byte(`{"args":["a && b\u000a"],"n":9007199254740993}`))
	assert.Equal(t, `{"args":["a \u0026\u0026 b\n"],"n":9007199254740993}`, string(data.Raw))
	assert.Equal(t, data, revision.Data(data.Raw))
}
