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

// WeeklyWindow opens at a time of day, by the wall clock of its time zone.
type WeeklyWindow struct {
	// days are the days on which it opens. Omitted, it opens every day.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=7
	Days []Weekday `json:"days,omitempty"`
	// start is when it opens, as "22:00".
	// +required
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
	Start string `json:"start"`
	// end is when it closes, as "04:00". An end that isn't after the start is on the next day.
	// +required
	// +kubebuilder:validation:Pattern=`^([01][0-9]|2[0-3]):[0-5][0-9]$`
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

// Freeze is one span of time.
//
// +kubebuilder:validation:XValidation:rule="self.from < self.until",message="until must be after from"
type Freeze struct {
	// from is its first instant.
	// +required
	From metav1.Time `json:"from"`
	// until is the first instant after it.
	// +required
	Until metav1.Time `json:"until"`
}
