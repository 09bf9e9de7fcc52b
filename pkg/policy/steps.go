package policy

// ChecksBeforeDelete reports whether a Machine's deletion waits for the verdict of a beforeDelete step.
func (p Policy) ChecksBeforeDelete() bool { return false }
