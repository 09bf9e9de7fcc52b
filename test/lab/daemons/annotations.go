// Package daemons simulates DaemonSets and their Pods in the in-memory workload API, which has no
// controllers. Annotations on the Cluster say which daemons exist and where they are broken.
package daemons

import (
	"slices"
	"strings"
)

const (
	// Namespace has every simulated DaemonSet.
	Namespace = "kube-system"
	// NodeAgent is the DaemonSet that every Cluster has.
	NodeAgent = "node-agent"
	// Label marks a simulated DaemonSet and its Pods. Its value is the DaemonSet's name.
	Label = "lab.rollout-gate.io/daemon"

	// ExtraAnnotation on a Cluster lists further DaemonSets, separated by commas.
	ExtraAnnotation = "lab.rollout-gate.io/daemons"
	// BrokenAnnotation on a Cluster lists, separated by commas, the images and Machines on whose
	// Nodes node-agent fails. An entry that begins with "NAME:" breaks the DaemonSet NAME instead.
	BrokenAnnotation = "lab.rollout-gate.io/broken"
	// ImageAnnotation on a DevMachine names the image that it was made from.
	ImageAnnotation = "lab.rollout-gate.io/image"
	// RealLabel on a DevCluster or a DevMachine says that its workload cluster is real, so nothing is simulated for it.
	RealLabel = "lab.rollout-gate.io/real"
)

// Split reads the list in an annotation.
func Split(list string) []string {
	return strings.FieldsFunc(list, func(r rune) bool { return r == ',' || r == ' ' })
}

// On is the entry of BrokenAnnotation that breaks a daemon on an image or a Machine.
func On(daemon, imageOrMachine string) string { return daemon + ":" + imageOrMachine }

func isBroken(annotation, daemon, image, machine string) bool {
	return slices.ContainsFunc(Split(annotation), func(entry string) bool {
		if !strings.Contains(entry, ":") {
			entry = On(NodeAgent, entry)
		}
		return entry == On(daemon, image) || entry == On(daemon, machine)
	})
}
