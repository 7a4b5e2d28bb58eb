package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/coredns-upstreams/internal/resolvers"
	"example.com/coredns-upstreams/internal/server/timing"
)

const (
	ms          = time.Millisecond
	readTimeout = 2 * time.Second
)

type subject struct {
	Health
	now time.Time
}

func newSubject() *subject {
	s := &subject{now: time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)}
	s.tick(0)
	s.Answered(2*ms, timing.Silence, s.now)
	return s
}

func (s *subject) tick(after time.Duration) {
	s.now = s.now.Add(after)
	s.Judge(s.now, 2, timing.Silence, readTimeout)
	s.NextProbe(s.now, 500*ms)
}

// until is how long the server takes to reach a state without an answer.
func (s *subject) until(state State) (took time.Duration) {
	for ; s.State != state && took < time.Minute; took += timing.Tick {
		s.tick(timing.Tick)
	}
	return took
}

func TestSilenceAndReturn(t *testing.T) {
	s := newSubject()
	s.Sent(s.now)
	if down, gone := s.until(Down), s.until(Gone); down != 525*ms || gone != readTimeout {
		t.Errorf("down after %v, and gone %v later", down, gone)
	}
	if s.Answered(503*ms, timing.Silence, s.now); s.State != Down || s.until(Gone) < readTimeout {
		t.Error("a late answer must keep it down, and not gone")
	}
	if s.Answered(502*ms, timing.Silence, s.now); s.State != Up {
		t.Error("a timely answer must bring it up")
	}
}

func TestPauseCountsAsOneProbe(t *testing.T) {
	s := newSubject()
	s.Sent(s.now)
	if s.tick(time.Minute); s.until(Down) < 3*timing.ProbeGap {
		t.Error("it was down before its fourth probe")
	}
}

func TestDegradedTakesThreeQuestionsAndATwentieth(t *testing.T) {
	for _, c := range []struct {
		served, missed int
		want           State
	}{{0, 2, Up}, {0, 3, Degraded}, {95, 5, Degraded}, {96, 4, Up}} {
		s := newSubject()
		for range c.served {
			s.Served(ms)
		}
		s.Missed(float64(c.missed))
		if s.tick(0); s.State != c.want {
			t.Errorf("%+v: got %d", c, s.State)
		}
	}
}

func TestChoice(t *testing.T) {
	// A server is its source's letter, and marks: + stands in, d down, g gone, l looping, x departed.
	for servers, want := range map[string]string{
		"a a a b":        "use use spare unused",
		"ad a ad a ad":   "use use use use spare",
		"ag b c+ d+":     "use unused use reserve",
		"ag ad b+":       "use use reserve",
		"ag b+g c+ c+ c": "use use use use unused",
		"al b c":         "unused use unused",
		"al ag b":        "unused use unused",
		"b ax":           "use leaving",
	} {
		choice, roles := Choice{Count: 2}, []string{}
		for text := range strings.FieldsSeq(servers) {
			has := func(mark string) bool { return strings.Contains(text[1:], mark) }
			s := Server{Candidate: resolvers.Candidate{Source: text[:1], StandsIn: has("+")}, Looping: has("l")}
			switch {
			case has("d"):
				s.State = Down
			case has("g"):
				s.State = Gone
			case has("x"):
				s.Listing = Departed
			}
			roles = append(roles, []string{"use", "leaving", "reserve", "spare", "unused"}[choice.Next(&s)])
		}
		if got := fmt.Sprint(roles); got != "["+want+"]" {
			t.Errorf("%s: got %s, want %s", servers, got, want)
		}
	}
}
