package process

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// ErrLocked means that someone else holds the lock.
var ErrLocked = errors.New("locked by another process")

// TryLock takes the lock on a file until the result is closed or this process ends.
func TryLock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		if errors.Is(err, syscall.EWOULDBLOCK) {
			err = ErrLocked
		}
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
