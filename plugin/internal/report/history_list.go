package report

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-gate/rollout-gate/pkg/api/v1alpha1"
)

// HistoryList is the recent rollouts of many Clusters.
type HistoryList struct {
	metav1.TypeMeta `json:",inline"`
	Time            metav1.Time `json:"time"`
	Items           []History   `json:"items"`
	// Audit is nil if none of the rollouts was audited.
	Audit *AuditSummary `json:"audit,omitempty"`
}

// NewHistoryList makes a HistoryList.
func NewHistoryList(items []History, now time.Time) HistoryList {
	return HistoryList{
		TypeMeta: metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "HistoryReportList"},
		Time:     metav1.NewTime(now), Items: append([]History{}, items...), Audit: SummarizeAudits(items),
	}
}

// Since leaves out the rollouts that were over before a time. It is complete
// unless an owner may have had further rollouts since then, which are no longer on record.
func (h History) Since(t time.Time) (recent History, complete bool) {
	h.Owners, complete = slices.Clone(h.Owners), true
	for i, o := range h.Owners {
		h.Owners[i].Rollouts = slices.DeleteFunc(slices.Clone(o.Rollouts), func(r PastRollout) bool { return r.Started.Unix()+r.Seconds < t.Unix() })
		complete = complete && len(h.Owners[i].Rollouts) < v1alpha1.MaxRecentRollouts
	}
	return h, complete
}
