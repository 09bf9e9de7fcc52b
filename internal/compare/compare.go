// Package compare orders what the standard package cmp can't.
package compare

// TrueFirst sorts true before false.
func TrueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}

// TrueLast sorts false before true.
func TrueLast(a, b bool) int { return TrueFirst(b, a) }
