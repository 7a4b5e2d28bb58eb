package health

import (
	"cmp"

	"example.com/coredns-upstreams/internal/api"
	"example.com/coredns-upstreams/internal/resolvers"
)

// Listing is how a server stands with the files.
type Listing int

// The listings, in order of rank.
const (
	Rewriting Listing = iota - 1 // its file has just lost all its servers, perhaps in the middle of a rewrite
	Listed
	Departed // it has left the files, and no other server has proved itself yet
)

// Server is all that the choice of servers depends on.
type Server struct {
	resolvers.Candidate
	Health
	Listing            Listing
	Unchecked, Looping bool
}

// Role is what a server is asked.
type Role int

// The roles, in the order in which a query meets them.
const (
	InUse   Role = iota // one of the first count that work, or down and ahead of one
	Leaving             // like one in use, until its successor has proved itself
	Reserve             // only after the error of a server that has no way out
	Spare               // beyond the count
	Unused
)

// Choice gives servers their roles, in order of rank. The first source that has a server leads. A later one
// takes its turn only with servers that may stand in, and only when all that were in use before are gone.
type Choice struct {
	Count int // of the places that are left

	lead, turn string // the source that leads, and the last one that is in use
	holds      bool   // a server in use is not gone
}

// Next gives the next server its role.
func (c *Choice) Next(s *Server) Role {
	switch {
	case s.Looping:
		return Unused
	case s.Listing == Departed:
		return Leaving
	}
	switch c.lead = cmp.Or(c.lead, s.Source); {
	case s.Source != c.lead && !s.StandsIn:
		return Unused
	case s.Source != c.turn && c.holds:
		return Reserve
	case c.Count == 0:
		return Spare
	case !s.IsDown():
		c.Count--
	}
	c.turn, c.holds = s.Source, c.holds || s.State != Gone
	return InUse
}

// Status is a candidate in its present state.
type Status struct {
	resolvers.Candidate
	State  api.State
	Reason api.Reason
}

// Status is how the server is shown, in a role.
func (s *Server) Status(role Role) Status {
	switch {
	case s.Looping:
		return Status{s.Candidate, api.Looping, ""}
	case s.IsDown():
		return Status{s.Candidate, api.Down, cmp.Or(s.Seen, api.Timeout)}
	case s.Unchecked:
		return Status{s.Candidate, api.Standby, api.Unchecked}
	case s.Listing != Listed:
		return Status{s.Candidate, api.Standby, api.Departed}
	case role == Spare:
		return Status{s.Candidate, api.Standby, api.BeyondCount}
	case role != InUse:
		return Status{s.Candidate, api.Standby, api.LaterSource}
	case s.State == Degraded:
		return Status{s.Candidate, api.Active, api.Degraded}
	case s.ProbeLost():
		return Status{s.Candidate, api.Active, api.Slow}
	}
	return Status{s.Candidate, api.Active, ""}
}

// Preview is the choice that would be made if every server worked.
func Preview(candidates []resolvers.Candidate, count int) []Status {
	list, choice := make([]Status, len(candidates)), Choice{Count: count}
	for i, candidate := range candidates {
		list[i] = Status{candidate, api.Skipped, api.Reason(candidate.Skip)}
		if s := (&Server{Candidate: candidate}); s.Skip == resolvers.Usable {
			list[i] = s.Status(choice.Next(s))
		}
	}
	return list
}
