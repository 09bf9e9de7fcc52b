package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Windows says when a rollout may remove Machines that have served.
type Windows struct {
	// allow lists weekly windows, of which one must be open. Omitted, any time is allowed.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Allow []WeeklyWindow `json:"allow,omitempty"`
	// deny lists freezes. A freeze wins over allow.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Deny []Freeze `json:"deny,omitempty"`
}

// WeeklyWindow is a span of time that comes back every week, by the wall clock of its time zone.
type WeeklyWindow struct {
	// days are the days on which it begins. Omitted, it begins every day.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=7
	Days []Weekday `json:"days,omitempty"`
	// start is when it begins, as "22:00".
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",message="must be a time of day from 00:00 to 23:59, with two digits for the hour, such as 09:00"
	Start string `json:"start"`
	// end is when it ends, as "04:00". An end that isn't after the start is on the next day.
	// +required
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([01][0-9]|2[0-3]):[0-5][0-9]$')",message="must be a time of day from 00:00 to 23:59, with two digits for the hour, such as 09:00"
	End string `json:"end"`
	// timeZone is an IANA name, such as Europe/Berlin. The default is UTC.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=64
	TimeZone string `json:"timeZone,omitempty"`
}

// Weekday is a day of the week.
//
// +kubebuilder:validation:Enum=Mon;Tue;Wed;Thu;Fri;Sat;Sun
type Weekday string

// Freeze is one span of time, or a span that comes back every week.
//
// +kubebuilder:validation:XValidation:rule="has(self.weekly) ? !has(self.from) && !has(self.until) : has(self.from) && has(self.until)",message="set either both from and until, or weekly"
// +kubebuilder:validation:XValidation:rule="!has(self.from) || !has(self.until) || self.from < self.until",message="until must be after from"
type Freeze struct {
	// from is the first instant of a freeze that happens once.
	// +optional
	From metav1.Time `json:"from,omitzero"`
	// until is the first instant after that freeze.
	// +optional
	Until metav1.Time `json:"until,omitzero"`
	// weekly is a freeze that comes back every week. It takes the place of from and until.
	// +optional
	Weekly *WeeklyWindow `json:"weekly,omitempty"`
	// reason names the freeze in messages, as in "Black Friday until Tue 2027-11-30 00:00 UTC". The default is "change freeze".
	// +optional
	// +kubebuilder:validation:MaxLength=200
	Reason string `json:"reason,omitempty"`
}
