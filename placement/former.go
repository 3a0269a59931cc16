package placement

import (
	"time"

	"github.com/reconcilekit/reconcilekit/rollout"
)

// A revision may finish its rollout and fail later. The one before it then has to prove itself
// again, but not to a cluster that is down on the later one, which would wait out every soak and gate.

// outage is how long a cluster that has served must be down for that to be more than a restart.
const outage = time.Minute

// formerDue returns when c may have the present revision out of turn, or the zero time.
func (s *scope) formerDue(c *cluster, last record) time.Time {
	if s.revision != last.Former || s.Strategy.Abort || c.want.digest == "" || c.Digest == c.want.digest ||
		c.Digest != c.Good || !isUnwell(c.State) || c.lost || c.Joining || c.Since.IsZero() {
		return time.Time{}
	}
	return c.outageAt()
}

// outageAt returns when c, which is not healthy, has been down for more than a restart.
func (c *cluster) outageAt() time.Time { return c.Since.Add(outage - c.Down) }

// addUpOutage follows a change from the entry was. Failures are one outage unless c is healthy for as long between them.
func (c *cluster) addUpOutage(was entry) {
	switch lasted := c.Since.Sub(was.Since); {
	case c.State == was.State:
	case c.Digest != c.Good, !c.hasServed(), c.Since.IsZero(), was.Since.IsZero(), !isUnwell(was.State) && lasted >= outage:
		c.Down = 0
	case isUnwell(was.State) && c.State == rollout.Succeeded:
		c.Down = min(c.Down+max(lasted, 0), outage)
	}
}
