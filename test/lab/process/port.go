package process

import (
	"errors"
	"math/rand/v2"
	"net"
	"strconv"
	"sync"
)

// Loopback is the address on which the lab's programs listen.
const Loopback = "127.0.0.1"

// The range lies below the ports that kernels give to outgoing connections, so none of those
// takes a port between our choice and the program's bind, or while a program restarts.
const firstPort, portCount = 20000, 12000

// Port is a TCP port that is reserved for one of the lab's programs.
type Port int

// String is the port's number.
func (p Port) String() string { return strconv.Itoa(int(p)) }

// Addr is the port on the loopback interface, as host:port.
func (p Port) Addr() string { return net.JoinHostPort(Loopback, p.String()) }

var reservations struct {
	sync.Mutex
	held []net.PacketConn
}

// ReservePorts fills each argument with a free port that no other lab will choose while this
// process lives. The reservation is the UDP port of the same number, which leaves TCP free.
func ReservePorts(ports ...*Port) error {
	for _, port := range ports {
		var err error
		if *port, err = reserve(); err != nil {
			return err
		}
	}
	return nil
}

func reserve() (Port, error) {
	for range 1000 {
		port := Port(firstPort + rand.IntN(portCount))
		reservation, err := net.ListenPacket("udp", port.Addr())
		if err != nil {
			continue
		}
		listener, err := net.Listen("tcp", port.Addr())
		if err != nil {
			_ = reservation.Close()
			continue
		}
		reservations.Lock()
		reservations.held = append(reservations.held, reservation)
		reservations.Unlock()
		return port, listener.Close()
	}
	return 0, errors.New("found no free port on " + Loopback)
}
