package placement

import "time"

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
	return c.Since.Add(outage)
}
