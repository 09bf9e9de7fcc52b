package lab

import (
	"context"
	"errors"
	"os"
)

var errNotOurPrograms = errors.New("another process runs this lab's programs")

// Restart kills one of the lab's programs, named as its log is, starts it again and waits until it is ready.
// The extra arguments hold for that run only. The in-memory workload clusters end with "devprovider".
func (l *Lab) Restart(ctx context.Context, name string, extraArgs ...string) error {
	if l.controlPlane == nil {
		return errNotOurPrograms
	}
	return l.controlPlane.Restart(ctx, name, extraArgs...)
}

// PID is the process ID of one of the lab's programs, or 0 if this process runs none of that name.
func (l *Lab) PID(name string) int {
	if l.controlPlane == nil {
		return 0
	}
	return l.controlPlane.PID(name)
}

// PID is the server's process ID, or 0 while this process doesn't run it.
func (s *Server) PID() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		return 0
	}
	return s.running.PID()
}

// Hang makes one of the lab's programs stop answering, or go on.
func (l *Lab) Hang(name string, hang bool) error {
	if l.controlPlane == nil {
		return errNotOurPrograms
	}
	return l.controlPlane.HangOne(name, hang)
}

// ForgetRefusals makes Forbidden leave out what is in the log so far.
// An API server that has just started refuses requests until it has read the roles.
func (s *Server) ForgetRefusals() error {
	info, err := os.Stat(s.LogPath)
	if err == nil {
		s.logOffset = info.Size()
	}
	return err
}
