package report

import (
	"cmp"
	"slices"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// Row is one thing to show of a fleet: an owner, a requested version, a gate's fault, or a Cluster that has none of those.
type Row struct {
	Standing
	Cluster *Cluster
	// At most one of Owner and Upgrade is set.
	Owner   *Owner
	Upgrade *Upgrade
}

// Stalled reports whether the row's rollout won't go on without a person, whatever its State.
func (r Row) Stalled() bool { return r.Owner != nil && r.Owner.Phase == v1alpha1.PhaseStalled }

func rowsOf(c *Cluster) []Row {
	var rows []Row
	for _, n := range c.Notices {
		if n.IsFault() {
			rows = append(rows, Row{Standing: Standing{Cause{State: StateFailing, reason: string(n.Reason)}, n.Message}, Cluster: c})
		}
	}
	if u := c.Upgrade; u != nil && u.State != UpgradeWritten {
		rows = append(rows, Row{Standing: u.Standing(), Cluster: c, Upgrade: u})
	}
	for i := range c.Owners {
		rows = append(rows, Row{Standing: c.Owners[i].Standing, Cluster: c, Owner: &c.Owners[i]})
	}
	if len(rows) == 0 {
		return []Row{{Standing: Standing{Cause{State: StateIdle}, "it has no owner that a gate could select"}, Cluster: c}}
	}
	return rows
}

// Filter picks rows. The zero Filter picks all.
type Filter struct {
	States  []State
	Stalled bool
}

// IsZero reports whether the Filter picks all rows.
func (f Filter) IsZero() bool { return len(f.States) == 0 && !f.Stalled }

func (f Filter) picks(row Row) bool {
	return f.IsZero() || slices.Contains(f.States, row.State) || f.Stalled && row.Stalled()
}

// Only leaves out the Clusters of which the filter picks no row. The others stay whole.
func (r Report) Only(f Filter) Report {
	r.Clusters = slices.DeleteFunc(slices.Clone(r.Clusters), func(c Cluster) bool { return !slices.ContainsFunc(rowsOf(&c), f.picks) })
	return r
}

// Summary is a fleet in the order in which a person should look at it.
type Summary struct {
	// Rows have the most urgent first, and are otherwise by name.
	Rows []Row
	// Groups leave out what progresses or is idle. They have the most urgent first, and then the most common.
	Groups []Group
	// Counts has each Cluster once, under its most urgent State. Stalled counts the Clusters with a stalled rollout.
	Counts            map[State]int
	Clusters, Stalled int
}

// Group is the Clusters that share a Cause.
type Group struct {
	// First is one of its rows. Varies is true if another has a different Text.
	First    Row
	Varies   bool
	Clusters int
}

// Summarize sorts and sums up the rows that a filter picks.
func Summarize(r Report, f Filter) Summary {
	s := Summary{Counts: map[State]int{}}
	for i := range r.Clusters {
		rows := slices.DeleteFunc(rowsOf(&r.Clusters[i]), func(row Row) bool { return !f.picks(row) })
		if len(rows) == 0 {
			continue
		}
		s.Rows = append(s.Rows, rows...)
		s.Clusters++
		s.Counts[slices.MinFunc(rows, func(a, b Row) int { return byUrgency(a.State, b.State) }).State]++
		if slices.ContainsFunc(rows, Row.Stalled) {
			s.Stalled++
		}
	}
	s.Groups = groupsOf(s.Rows)
	slices.SortStableFunc(s.Rows, func(a, b Row) int {
		switch {
		case a.Stalled() == b.Stalled():
			return byUrgency(a.State, b.State)
		case a.Stalled():
			return -1
		default:
			return 1
		}
	})
	return s
}

// groupsOf takes rows in which those of one Cluster are next to each other.
func groupsOf(rows []Row) []Group {
	var groups []Group
	places, last := map[Cause]int{}, map[Cause]*Cluster{}
	for _, row := range rows {
		if row.State == StateProgressing || row.State == StateIdle {
			continue
		}
		if last[row.Cause] == nil {
			places[row.Cause], groups = len(groups), append(groups, Group{First: row})
		}
		g := &groups[places[row.Cause]]
		if g.Varies = g.Varies || row.Text != g.First.Text; last[row.Cause] != row.Cluster {
			g.Clusters++
		}
		last[row.Cause] = row.Cluster
	}
	slices.SortStableFunc(groups, func(a, b Group) int { return cmp.Or(byUrgency(a.First.State, b.First.State), b.Clusters-a.Clusters) })
	return groups
}
