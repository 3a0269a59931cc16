package soak

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var (
	histories = flag.Int("histories", 350, "how many histories to play in all, at least")
	firstSeed = flag.Uint64("seed", 1, "the seed of each subject's first plot")
	only      = flag.String("subjects", "", "play only these subjects, separated by commas")
	replay    = flag.String("replay", "", "play only the plot that a failure names, such as adapter/17")
	noFaults  = flag.Bool("no-faults", false, "play the same plots, but only their undisturbed histories")
	maxFailed = flag.Int("failures", 1, "stop after this many plots have failed")
)

// historiesPerPlot spreads the cost of a plot's two runs without faults, which
// are not counted.
const historiesPerPlot = 8

// A subject is a reconciler under test.
type subject struct {
	name  string
	first func(*rand.Rand) spec
	share int // of the plots
}

var subjects = []subject{
	{"instanceset", firstDatabase, 3},
	{"quorum", firstQuorum, 3},
	{"members", firstEnsemble, 2},
	{"upkeep", firstUpkeep, 1},
	{"majority", firstMajority, 1},
	{"adapter", firstFleet(listedPools), 2},
	{"workload", firstFleet(selectedPools), 1},
	{"v1beta1", firstFleet(tweakedPools), 1},
	{"zoned", firstZoned, 2},
	{"policed", firstPoliced, 1},
	{"children", firstBundle, 2},
	{"placement", firstShipment, 2},
	{"aftermath", firstAftermath, 1},
	{"rgd", firstDefinition, 3},
}

// A job is one plot.
type job struct {
	subject
	seed uint64
}

func (j job) String() string { return fmt.Sprint(j.name, "/", j.seed) }

func (j job) play(ctx context.Context) (tally, error) {
	p := generate(j.first, j.seed)
	report, err := p.scenario(ctx).Soak(ctx, j.seed, historiesPerPlot*count(!*noFaults))
	p.tally.histories, p.tally.faults = report.Histories, report.Faults
	if err != nil {
		err = fmt.Errorf("%v: %w\nthe first spec: %v\nreplay: go test ./internal/soak -run TestSoak -replay %v", j, err, p.specs[0], j)
	}
	return p.tally, err
}

// schedule takes the subjects in turn, so that a longer run extends a shorter one.
func schedule() (jobs []job) {
	for round := 0; len(jobs)*historiesPerPlot < *histories && (round == 0 || len(jobs) > 0); round++ {
		for _, s := range subjects {
			for i := range s.share {
				if *only == "" || slices.Contains(strings.Split(*only, ","), s.name) {
					jobs = append(jobs, job{s, *firstSeed + uint64(round*s.share+i)})
				}
			}
		}
	}
	return jobs
}

func playOne(t *testing.T, plot string) {
	name, number, _ := strings.Cut(plot, "/")
	seed, err := strconv.ParseUint(number, 10, 64)
	at := slices.IndexFunc(subjects, func(s subject) bool { return s.name == name })
	require.True(t, err == nil && at >= 0, "a plot is a subject and a seed, such as adapter/17")
	if _, err := (job{subjects[at], seed}).play(t.Context()); err != nil {
		t.Fatal(err)
	}
}

// These lie beyond the quick slice, and each reaches a corner that no plot in it does.
func TestRarePlots(t *testing.T) {
	if testing.Short() {
		t.Skip("long, and on one goroutine")
	}
	for corner, plot := range map[string]string{
		"a pod is made in the second in which its owner is replaced":                "quorum/22000124",
		"a leaver of a named template has the ordinal of another leaver":            "quorum/22000506",
		"a learner joins after a long outage, and has yet to report a role":         "members/22000263",
		"the first pod becomes available while the spec is invalid":                 "quorum/22000637",
		"a pool that the revision does not change soaks during a rollback":          "zoned/23000045",
		"stopped pools are held behind a canary with no replicas":                   "adapter/23000078",
		"a template is stored only after its pools are scaled to zero":              "adapter/9900041",
		"a StatefulSet grows on a bad image that is then fixed":                     "adapter/480",
		"the CRD does not record the revision that instances follow":                "rgd/453",
		"a conflict delays the latest revision while the CRD has drifted":           "rgd/798",
		"a read fails while the CRD of the latest revision has drifted":             "rgd/196",
		"the repair of a drifted CRD fails while an earlier revision serves":        "rgd/1697",
		"an edit that brings back a lost pod stores one revision of two":            "instanceset/2035",
		"the last pod that works is drained beside a bad image":                     "instanceset/222",
		"someone edits the image of the last pod that serves":                       "instanceset/300371",
		"the last pod becomes ready while its set is paused":                        "instanceset/200393",
		"a revision is stored late, as a deleted owner's had its name":              "instanceset/200066",
		"a pod that the update leaves alone is lost behind a bad one":               "instanceset/200295",
		"an instance of a flat set waits for its pod, and has a claim":              "instanceset/269",
		"the owner is made anew while an update has stalled":                        "instanceset/516",
		"a canary is chosen as a member comes back":                                 "instanceset/7000604",
		"a removal is lost while another pool changes its kind":                     "workload/7000089",
		"a revert comes before the workload's controller has seen a stamp":          "children/7000413",
		"a CRD goes between two reads while the spec is invalid":                    "rgd/7000541",
		"a pod is made on an old checksum, which is then wanted again":              "quorum/8300140",
		"a member has lost its PVC when the owner is made anew":                     "quorum/8300412",
		"a member that is to move loses readiness while another has no pod":         "quorum/8300404",
		"a resize comes while a container is down for an edit":                      "members/8400067",
		"a pool is updated after someone restarted it":                              "adapter/17",
		"a held member that is scaled in loses its pod in a stopped set":            "quorum/194",
		"a canary that is pinned to an image holds the others back":                 "adapter/61",
		"two members are wanted again, and one has a spent volume":                  "members/57",
		"a member that is older than the deadline is rebuilt":                       "members/73",
		"the gate closes on a pod that is older than the deadline":                  "members/154",
		"a member that left is wanted back while there is no quorum":                "members/172",
		"a node is drained while a learner is ready":                                "upkeep/6",
		"the one member on a bad image is scaled in as another loses its node":      "members/700021",
		"a learner is ready, and the only voter has lost its node":                  "upkeep/710110",
		"a drain comes just after the second voter has joined":                      "upkeep/109",
		"a learner is not ready, and the only voter has lost its node":              "upkeep/226",
		"a PVC template is renamed before its pod is seen to be ready":              "quorum/691",
		"a pod that stands in for a refused one is wanted as it is":                 "quorum/499",
		"a held member's pods end as soon as they are made":                         "quorum/800226",
		"a former leader sees a pod leave service for an update":                    "quorum/800875",
		"two that had left come back while the service is silent":                   "members/800389",
		"a learner that had left is wanted back while the service is silent":        "members/800467",
		"pods end at once on one revision, and are refused on the next":             "quorum/800805",
		"a label is edited while its pod has no owner":                              "quorum/801123",
		"a pod that has left service for an update is taken offline":                "quorum/801172",
		"one template's first pod is refused, and another's serves":                 "quorum/800764",
		"an orphan's edit in place is refused":                                      "quorum/810043",
		"a drain takes a voter while another waits to leave":                        "upkeep/810048",
		"one of two instances that change templates has no pod":                     "quorum/810166",
		"a stopped set is orphaned, and starts with fewer members":                  "members/810138",
		"an old PVC is renamed under a bad image":                                   "quorum/810814",
		"a former leader sees pods whose PVCs cannot grow":                          "quorum/820224",
		"a pod beyond the replicas is down, and is never adopted":                   "members/900104",
		"the only pod is taken offline before it is adopted":                        "members/900125",
		"the leader is taken offline before it is adopted":                          "members/900361",
		"a pod beyond the replicas is deleted before a bad image":                   "members/900429",
		"a pod beyond the replicas loses its node before a bad image":               "upkeep/900280",
		"the spec turns invalid between the founder's PVC and its pod":              "members/900097",
		"a set grows while its only member's resize is put off":                     "members/900332",
		"a set is stopped before a member has left":                                 "members/900441",
		"a read fails, and succeeds when it is repeated":                            "children/900568",
		"the only member is taken offline before its gate is open":                  "members/2010500",
		"the service answers again after the deadline":                              "members/2010223",
		"a held member's own revision is refused, and has never served":             "quorum/1820064",
		"a held member loses its pod as its move is called off":                     "quorum/1520143",
		"an image is to be edited just after the gate has opened":                   "quorum/1620014",
		"an ordinal is only reserved while another instance moves":                  "quorum/1620026",
		"an instance that has run is kept from coming back":                         "quorum/900443",
		"two templates are stored in one pass":                                      "adapter/900218",
		"the answer is lost as a revision is stored":                                "placement/7107",
		"a lost cluster is on what it last served":                                  "placement/900322",
		"the spec turns invalid between adopting a PVC and its pod":                 "members/2020128",
		"the quorum goes just as a voter is told to leave":                          "upkeep/2020073",
		"the only member restarts while its rebuild is refused":                     "members/2020317",
		"former members leave service for an update while it is silent":             "members/3000088",
		"one template is corrected as its failing instance is removed":              "quorum/3000242",
		"a voter is taken offline while another waits for its ordinal":              "quorum/3200216",
		"a set is scaled to zero just after a gate has opened":                      "quorum/3200245",
		"a drained instance passes to a template that is refused":                   "quorum/3200247",
		"a set is orphaned while it is down and a PVC is being deleted":             "quorum/3200398",
		"a removed pool restarts while its heir is on a bad image":                  "workload/3000036",
		"a cache shows the records of an orphaned set as another's":                 "adapter/3000084",
		"a cache hides an adopted workload that is no longer named":                 "zoned/3100077",
		"the record is lost while a dropped cluster is behind":                      "placement/800055",
		"a canary was found on the revision that is wanted":                         "placement/800292",
		"a soak ends on a revision that is wanted no more":                          "placement/800906",
		"an abort is lifted while a cluster has failed":                             "placement/800929",
		"a new owner returns to what its clusters were found on":                    "placement/810338",
		"the strategy turns invalid before a cluster is pruned":                     "placement/24500111",
		"a former owner's revision has the name":                                    "placement/24200021",
		"a CRD is edited, and then deleted":                                         "rgd/800842",
		"an orphaned revision that nothing needs lists a member that leaves":        "members/820242",
		"a spread is given a list of pools that is one short":                       "v1beta1/800030",
		"a stranger has the name of an orphan's successor":                          "adapter/9600459",
		"a StatefulSet is deleted beside a successor that fails":                    "adapter/9730103",
		"an adopted workload is deleted before its name is noted":                   "zoned/9750293",
		"an abort comes before adopted pods have served":                            "zoned/801204",
		"a StatefulSet is updated before its pool is known to be full":              "zoned/830085",
		"a strategy arrives with a patch that is then undone":                       "adapter/810057",
		"a drained pod must overtake one that has a bad image":                      "instanceset/1872",
		"a held member is drained as its template is renamed and stopped":           "quorum/4000083",
		"the fix leaves one template of a failed edit as it is":                     "quorum/4000336",
		"a set is orphaned while nothing serves and a member has no PVC":            "members/4000189",
		"only a template with another image is left of a failed edit":               "quorum/6000255",
		"someone edits the image of one leaver, and the other is next":              "instanceset/6100125",
		"a leaver that must stay loses a label":                                     "instanceset/6100538",
		"a stop finds the pods of another template down":                            "instanceset/6100849",
		"another owner has taken the revisions, and pods fail at once":              "quorum/6100631",
		"another owner has taken an orphaned PVC":                                   "quorum/6101046",
		"a second operator misses that a hold was lifted":                           "quorum/6101083",
		"a node is lost under a terminating pod that asks for a rebuild":            "upkeep/6100151",
		"someone drops the property for which a spec is refused":                    "rgd/4000501",
		"a member with no pod is scaled in":                                         "members/6200352",
		"someone edits an image that the kubelet reports by another tag":            "quorum/6301391",
		"the repair of a pod that lost readiness is refused":                        "quorum/6301637",
		"a held member is drained before it passes to a template that is refused":   "quorum/6400551",
		"a learner that was told to leave goes offline while the service is silent": "members/6400315",
		"a learner is to leave as another member is wanted":                         "members/6400899",
		"a voter that is to leave is collected with its owner":                      "members/6401229",
		"another's CRD takes the name while no revision is left":                    "rgd/6400522",
		"a bad edit follows a revert that no pod has reached":                       "members/6500210",
		"a volume is lost beside a pod that was not adopted":                        "members/6500797",
		"customized revisions are stored one by one for a new owner":                "instanceset/9800168",
		"the old image fails behind a stalled edit and lost nodes":                  "majority/50",
		"a stop comes while a member is out of service":                             "quorum/14100071",
		"an edit and a scale-in come while two members stumble":                     "members/14600368",
		"nodes are lost in the moment that a stalled edit is replaced":              "majority/14600128",
		"a bad edit is tried while all are away, and one stays away":                "majority/14700759",
		"a work that a forced-out owner left is deleted":                            "placement/11201005",
		"a new owner is faster than the collection of the marker":                   "children/1548",
		"a second operator has an old spec for customized pods":                     "quorum/6501723",
		"a paused set is told to retain its PVCs, and is deleted":                   "instanceset/19100193",
		"a member is updated before it has reported its role":                       "upkeep/19200017",
		"the only voter is scaled in while it is down":                              "members/19200121",
		"a quorum returns after a long quiet":                                       "majority/19200122",
		"a cache shows the PVC that a new one has replaced":                         "members/19300029",
		"members recover during a long quiet":                                       "majority/20000043",
		"the first pods become ready under an invalid spec":                         "majority/20000062",
		"a new owner finds the work of a cluster that is lost":                      "placement/20000076",
		"the work of a cluster that has just left is edited":                        "placement/20000188",
		"the quorum goes while a newcomer's PVC is still marked":                    "members/20000222",
		"a second edit comes as the nodes return":                                   "majority/20000220",
		"a held member is drained while a stop is paused":                           "quorum/6501844",
		"a pod is drained whose target works, while another template's does not":    "quorum/6600525",
		"a leaver's node is lost, and nothing shows it yet":                         "quorum/6600777",
		"the first leader goes down in mid-pass":                                    "members/6601531",
		"an adopted workload is deleted during a rollback":                          "zoned/5500162",
		"a Deployment gives up a pod, and that makes no room":                       "zoned/5200062",
		"a cluster joins, and the template that mended its group is not restored":   "aftermath/24400158",
		"a cluster joins as the answer to storing a fix is lost":                    "aftermath/24400408",
		"a cluster is healthy again on what it last served":                         "placement/4000202",
		"a pod goes down before its gate has ever opened":                           "quorum/2288",
		"another owner cannot be read as a pod ends":                                "quorum/7000289",
		"a marker outlasts the notes, and a child that was never made":              "children/9600284",
		"a gated cluster loses its work, and its template is wanted again":          "placement/9720357",
		"a new owner finds another revision, and no template":                       "placement/9720024",
		"a new owner finds the marker of one that was forced out":                   "placement/9720060",
		"a marker is orphaned, and the next owner wants nothing":                    "children/9740100",
		"a workload is repaired after its dry run has failed":                       "children/9750051",
		"a revision is rolled back as the answer to storing the next is lost":       "placement/13102027",
		"a work is lost under abort, and its template went with an owner":           "placement/58",
		"a set is scaled to zero under a canary limit, which is then lifted":        "instanceset/9740200",
		"a pass makes a PVC for an owner that has just been made anew":              "instanceset/9740562",
		"a new owner has an image that is refused, and no dry run":                  "quorum/564",
		"a pod is drained while it awaits its move to a template that fails":        "quorum/9900092",
		"a PVC template is renamed under pods that were ready only briefly":         "quorum/9900446",
		"a new owner has an invalid spec, and a spare":                              "instanceset/999",
		"a new owner finds only spares, on PVCs that are being deleted":             "quorum/9731657",
		"a member leaves whose PVC could not be adopted":                            "members/9600449",
		"a member leaves that lost its pod before it was adopted":                   "members/9320163",
		"a cordoned node cannot be read":                                            "members/9600508",
		"the operator crashes before it has taken back its revisions":               "quorum/9600602",
		"a set grows while a pod is out of service for an update":                   "quorum/9600557",
		"a switchover follows a removal, long after the set was last ready":         "upkeep/9730097",
	} {
		t.Run(corner, func(t *testing.T) { playOne(t, plot) })
	}
}

func TestSoak(t *testing.T) {
	if *replay != "" {
		playOne(t, *replay)
		return
	}
	// Little is live at a time, so by default the collector would run constantly.
	defer debug.SetGCPercent(debug.SetGCPercent(1000))
	jobs := schedule()
	require.Positive(t, *maxFailed, "-failures")
	require.NotEmpty(t, jobs, "-subjects and -histories leave nothing to play")
	r := run{t: t, jobs: jobs, began: time.Now(), shown: time.Now(), tallies: map[string]*tally{}}
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Add(1)
		go func() {
			defer workers.Done()
			for j, ok := r.next(); ok; j, ok = r.next() {
				played, err := j.play(t.Context())
				r.record(j, played, err)
			}
		}()
	}
	workers.Wait()
	r.summarize()
}

// A run hands out plots and adds up what they did.
type run struct {
	t *testing.T

	mu           sync.Mutex
	jobs         []job
	taken        int
	failed       int
	began, shown time.Time
	total        tally
	tallies      map[string]*tally
}

func (r *run) next() (job, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.taken == len(r.jobs) || r.failed >= *maxFailed {
		return job{}, false
	}
	r.taken++
	return r.jobs[r.taken-1], true
}

func (r *run) record(j job, played tally, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil {
		r.failed++
		r.t.Error(err)
	}
	if r.tallies[j.name] == nil {
		r.tallies[j.name] = &tally{}
	}
	r.tallies[j.name].add(played)
	r.total.add(played)
	if time.Since(r.shown) >= 15*time.Second {
		r.shown = time.Now()
		r.t.Logf("%d of %d histories in %v", r.total.histories, len(r.jobs)*historiesPerPlot, time.Since(r.began).Round(time.Second))
	}
}

func (r *run) summarize() {
	for _, s := range subjects {
		played := r.tallies[s.name]
		if played == nil {
			continue
		}
		r.t.Logf("%-11s %v", s.name, played)
		for p, n := range played.checks {
			// A promise that nothing put to the test has not been kept.
			if n == 0 && r.failed == 0 && (promise(p) != keepsQuorum || slices.Contains([]string{"instanceset", "quorum", "members", "upkeep", "majority"}, s.name)) {
				r.t.Errorf("%s: no history tested %v", s.name, promise(p))
			}
		}
	}
	r.t.Logf("%-11s %v, in %v", "in all", &r.total, time.Since(r.began).Round(time.Second))
}

// A tally says how much was tried.
type tally struct {
	histories, faults int
	checks            [promises]int
}

func (t *tally) add(other tally) {
	t.histories, t.faults = t.histories+other.histories, t.faults+other.faults
	for p, n := range other.checks {
		t.checks[p] += n
	}
}

func (t *tally) String() string {
	return fmt.Sprintf("%d histories, %d faults, checks by promise %v", t.histories, t.faults, t.checks)
}

func TestAPlotIsAFunctionOfItsSeed(t *testing.T) {
	for _, s := range []subject{subjects[0], subjects[len(subjects)-1]} {
		once, err := job{s, 3}.play(t.Context())
		require.NoError(t, err)
		again, err := job{s, 3}.play(t.Context())
		require.NoError(t, err)
		require.Equal(t, once, again, s.name)
	}
}
