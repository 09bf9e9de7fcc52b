package gate

import (
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
	"github.com/rollout-gate/rollout-gate/pkg/model"
)

const (
	// reservationLapse must be longer than reservationRenewal plus the 34 s that the API server gives a DELETE.
	reservationLapse = 45 * time.Second
	// reservationRenewal is the age past which a reservation is renewed for another DELETE of its Machine.
	reservationRenewal = 5 * time.Second
	// releaseLapse is how long a person has to send a released deletion again.
	releaseLapse = 5 * time.Minute
	// unwantedLapse is how long a denied deletion that only a person wants stays on record.
	unwantedLapse = time.Minute
	// withdrawalLapse is how long a caller's cache may still show what a rollback took back.
	withdrawalLapse = 5 * time.Second
)

// Request returns the denied deletion of a Machine, if there was one.
func (r Rollout) Request(m model.Machine) (v1alpha1.DeletionRequest, bool) {
	for _, request := range r.Record.Status.Requests {
		if request.UID == m.UID {
			return request, true
		}
	}
	return v1alpha1.DeletionRequest{}, false
}

// Note returns the record's status with a decision in it: a reservation if the deletion was admitted,
// a request if it was denied. Repeating a decision changes nothing.
func (r Rollout) Note(m model.Machine, d Decision) v1alpha1.MachineRolloutStatus {
	status := *r.Record.Status.DeepCopy()
	switch {
	case d.Reason == Admitted:
		r.reserve(&status, m)
	case !d.Allowed():
		status.Reservations = withoutReservation(status.Reservations, m.UID)
		r.hold(&status, m, d)
	}
	if d.Reason == Rechecking && (status.Recheck == nil || status.Recheck.State != v1alpha1.RecheckWanted) {
		status.Recheck = &v1alpha1.Recheck{State: v1alpha1.RecheckWanted, Time: metav1.NewTime(r.now)}
	}
	return status
}

func withoutReservation(reservations []v1alpha1.Reservation, uid types.UID) []v1alpha1.Reservation {
	return slices.DeleteFunc(reservations, func(r v1alpha1.Reservation) bool { return r.UID == uid })
}

func (r Rollout) reserve(status *v1alpha1.MachineRolloutStatus, m model.Machine) {
	if slices.ContainsFunc(status.Reservations, func(have v1alpha1.Reservation) bool {
		return have.UID == m.UID && r.now.Sub(have.Time.Time) < reservationRenewal
	}) {
		return
	}
	status.Reservations = append(withoutReservation(status.Reservations, m.UID),
		v1alpha1.Reservation{UID: m.UID, Machine: m.Name, Time: metav1.NewTime(r.now)})
}

func (r Rollout) hold(status *v1alpha1.MachineRolloutStatus, m model.Machine, d Decision) {
	i := slices.IndexFunc(status.Requests, func(request v1alpha1.DeletionRequest) bool { return request.UID == m.UID })
	if i < 0 {
		i, status.Requests = len(status.Requests), append(status.Requests, v1alpha1.DeletionRequest{UID: m.UID, Machine: m.Name})
	}
	request := &status.Requests[i]
	if request.State == v1alpha1.RequestWithdrawn && d.Reason == RolledBack {
		return
	}
	if request.State != v1alpha1.RequestHeld {
		request.State, request.Time = v1alpha1.RequestHeld, metav1.NewTime(r.now)
	}
	request.Cause = v1alpha1.CauseOther
	if m.Outdated || d.Reason == RolledBack {
		request.Cause = v1alpha1.CauseOutdated
	}
}

// wakeAgain is how long after a release Cluster API is woken again if no deletion has
// followed: its retry may have failed on the way to the webhook.
var wakeAgain = []time.Duration{15 * time.Second, 90 * time.Second}

// reviewRequests returns the requests as they stand now, and the Machines whose caller must be woken.
func (r Rollout) reviewRequests() (requests []v1alpha1.DeletionRequest, wake []string) {
	for i, request := range r.Record.Status.Requests {
		m, ok := r.byUID(request.UID)
		if !ok || m.Deleting {
			continue
		}
		state, age := request.State, r.now.Sub(request.Time.Time)
		switch {
		case takenBack(request, m) && r.Policy.Enforcing() && r.leftLowered(m.Set):
			state = v1alpha1.RequestHeld
		case takenBack(request, m) && state == v1alpha1.RequestWithdrawn && age >= withdrawalLapse:
			wake = append(wake, m.Name) // In case the deletion is wanted for another cause.
			continue
		case takenBack(request, m):
			state = v1alpha1.RequestWithdrawn
		case state == v1alpha1.RequestReleased && age >= releaseLapse:
			continue
		case state == v1alpha1.RequestReleased:
			if r.staying(m) && slices.ContainsFunc(wakeAgain, func(d time.Duration) bool { return age >= d && m.ReleasedAt.Before(request.Time.Add(d)) }) {
				wake = append(wake, m.Name)
			}
		case r.Decide(m).Allowed():
			state, wake = v1alpha1.RequestReleased, append(wake, m.Name)
		case r.unwanted(m) && age >= unwantedLapse, r.superseded(m, r.Record.Status.Requests[i+1:]):
			wake = append(wake, m.Name) // If it is still the victim, Cluster API asks again at once.
			continue
		default:
			state = v1alpha1.RequestHeld
		}
		if state != request.State {
			request.State, request.Time = state, metav1.NewTime(r.now)
		}
		requests = append(requests, request)
	}
	return requests, wake
}

// superseded reports whether later requests account for all that Cluster API wants gone, as when
// someone has annotated another Machine delete-machine.
func (r Rollout) superseded(m model.Machine, later []v1alpha1.DeletionRequest) bool {
	if !r.wantsOneGone(m) || m.JamClearedAt != nil {
		return false
	}
	wanted := 1
	if unreserved := r; r.Owner.HasSets {
		unreserved.reserved = nil // A MachineSet knows nothing of a reservation that no deletion has followed.
		wanted = unreserved.excess(m.Set)
	}
	for _, request := range later {
		// The request for a Machine that clears a jam may be our own.
		if other, ok := r.byUID(request.UID); ok && other.Set == m.Set && r.staying(other) && other.JamClearedAt == nil && request.State == v1alpha1.RequestHeld {
			wanted--
		}
	}
	return wanted <= 0
}

// DueForSteps returns the Machines whose deletion was asked for, and waits for nothing but their beforeDelete
// steps. An action may take a Node out of service, so no more are due than may go together.
func (r Rollout) DueForSteps() []model.Machine {
	var due []model.Machine
	requests := slices.Clone(r.Record.Status.Requests)
	if r.Owner.OnDelete {
		slices.Reverse(requests) // A person's last choice is the one that stands.
	}
	for _, request := range requests {
		m, ok := r.byUID(request.UID)
		if !ok || r.Leaving(m) || takenBack(request, m) || r.unwanted(m) {
			continue
		}
		if d := r.Decide(m); d.Reason == BeforeDelete || d.Reason == Admitted && request.BeforeDelete != nil {
			due, r = append(due, m), r.withReserved(m, true)
		}
	}
	return due
}

// UnheardVictims returns a Machine to touch for each MachineSet or control plane that seems to want one gone
// and has no request on record: its deletions fail while the server is down, and it then backs off for minutes.
func (r Rollout) UnheardVictims() []model.Machine {
	if !r.Policy.Enforcing() {
		return nil
	}
	r.reserved = nil // The server may have stopped between a reservation and its answer.
	heard := map[string]bool{}
	for _, request := range r.Record.Status.Requests {
		if m, ok := r.byUID(request.UID); ok && request.State == v1alpha1.RequestHeld {
			heard[m.Set] = true
		}
	}
	var victims []model.Machine
	for _, m := range r.Owner.Machines {
		if !heard[m.Set] && r.staying(m) && r.wantsOneGone(m) {
			victims, heard[m.Set] = append(victims, m), true
		}
	}
	return victims
}

// unwanted reports whether only a person can have asked for a Machine's deletion, and Cluster API would keep it.
func (r Rollout) unwanted(m model.Machine) bool {
	return r.inRollout && !m.Outdated && !m.Chosen && (!r.Owner.HasSets || !r.wantsOneGone(m))
}

// wantsOneGone reports whether a Machine's MachineSet or control plane has one too many.
func (r Rollout) wantsOneGone(m model.Machine) bool {
	switch {
	case r.Owner.HasSets:
		return r.excess(m.Set) > 0
	case r.inRollout:
		return r.count(r.staying) >= r.Owner.Replicas+r.Owner.MaxSurge
	default:
		return r.count(r.staying) > r.Owner.Replicas
	}
}

// openReservations are kept until they lapse, even once their Machine is deleting or gone:
// a controller's cache of Machines may lag behind its cache of records.
func (r Rollout) openReservations() []v1alpha1.Reservation {
	return slices.DeleteFunc(slices.Clone(r.Record.Status.Reservations), func(reservation v1alpha1.Reservation) bool {
		return r.now.Sub(reservation.Time.Time) >= reservationLapse
	})
}

// withReserved returns the rollout as it would be with or without a Machine's reservation.
func (r Rollout) withReserved(m model.Machine, reserved bool) Rollout {
	if r.reserved[m.UID] == reserved {
		return r
	}
	r.reserved, r.leaving = maps.Clone(r.reserved), maps.Clone(r.leaving)
	if r.reserved[m.UID] = reserved; reserved {
		for _, g := range r.AllGates.Gates {
			r.leaving[g.Name] = append(slices.Clone(r.leaving[g.Name]), m.Name)
		}
	}
	return r
}

func takenBack(request v1alpha1.DeletionRequest, m model.Machine) bool {
	return request.Cause == v1alpha1.CauseOutdated && !m.Outdated && !m.Unjudged
}
