package server

import (
	"time"

	"tfstate/internal/auth/fair"
)

// An answer that is being sent takes up to a few MiB of memory, for as long as the client takes to read it.
const (
	maxReaders  = 256
	maxSlotWait = 15 * time.Second
)

func newReaderSlots() *fair.Queue {
	return fair.New(fair.Config{What: "reads", Hint: "try again", Slots: maxReaders, SlowAfter: time.Second})
}

// serveRead serves an authenticated GET in one of the slots for those.
func (s *Server) serveRead(r *Request) error {
	turn := fair.Request{Owner: r.Caller.SlotOwner(), MaxWait: maxSlotWait, Interrupt: r.Writer.Interrupt}
	held, release, err := s.readers.Acquire(r.Context(), turn)
	if err != nil {
		return err
	}
	defer release()
	r.Request = r.WithContext(held)
	return r.route.Handle(r)
}
