package corefile

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

const resolvConf = "/etc/resolv.conf"

// reasons say, by a forward's offset, why it stays although it reads /etc/resolv.conf.
type reasons map[int]string

// moves reports whether a forward becomes upstreams, and so runs after the others.
func (r reasons) moves(forward Directive) bool {
	return readsResolvConf(forward) && r[forward.Name.Start] == ""
}

// Convertible lists the forwards that upstreams can stand in for. The notes say why others that
// read /etc/resolv.conf stay: upstreams runs after every forward of its block, wherever it stands,
// and that must not send a name elsewhere.
func (f *File) Convertible() (forwards []Directive, notes []string) {
	running, servers := f.Running("forward"), f.forwardsByServer()
	stays := f.findStaying(servers, runsLast, func(Directive) error { return nil })
	for _, forward := range running {
		if reason, ok := stays[forward.Name.Start]; ok {
			notes = append(notes, fmt.Sprintf("Corefile line %d: this forward stays, and uses only the pod's dnsConfig: %s", forward.Name.Line, reason))
		} else if readsResolvConf(forward) {
			forwards = append(forwards, forward)
		}
	}
	for _, server := range servers {
		notes = append(notes, f.noteUncovered(server, stays)...)
	}
	return forwards, notes
}

func (f *File) forwardsByServer() [][]Directive {
	servers := f.servers()
	for i, server := range servers {
		servers[i] = named(server, "forward")
	}
	return servers
}

// position is where a converted directive runs among the forwards of its block.
type position int

const (
	runsLast    position = iota // as one that the text spells upstreams does
	runsInPlace                 // as one that the image replaces does
)

// findStaying judges the forwards of each server block. One that check refuses stays too.
func (f *File) findStaying(servers [][]Directive, runs position, check func(forward Directive) error) reasons {
	stays := reasons{}
	for _, forward := range slices.Concat(servers...) {
		if !readsResolvConf(forward) {
			continue
		}
		_, files, _ := forward.Sources()
		if len(files) > 1 || strings.Contains(strings.Join(forward.Words()[1:], ""), "%") { // upstreams drops an address's zone
			stays[forward.Name.Start] = "it also names something other than a plain IP address"
		} else if err := check(forward); err != nil {
			stays[forward.Name.Start] = err.Error()
		}
	}
	// A forward that stays can be the reason for another to stay.
	for known := -1; known < len(stays); {
		known = len(stays)
		for _, forwards := range servers {
			f.findOrderConflicts(forwards, runs, stays)
		}
	}
	return stays
}

// noteUncovered finds the forwards that got no query so far, as ours stood before them and took their zone.
func (f *File) noteUncovered(forwards []Directive, stays reasons) (notes []string) {
	for j, later := range forwards {
		if stays.moves(later) || len(later.Args) == 0 {
			continue
		}
		if slices.ContainsFunc(forwards[:j], func(d Directive) bool { return stays.moves(d) && f.Takes(d, later.Args[0].Text) }) {
			notes = append(notes, fmt.Sprintf("Corefile line %d: this forward got no queries and now will, since upstreams runs after it", later.Name.Line))
		}
	}
	return notes
}

// Takes reports whether a forward or an upstreams gets every name of a zone.
func (f *File) Takes(forward Directive, zone string) bool {
	covers := func(parent string) bool { return within(zone, parent) }
	excepts := func(option Directive) bool { return slices.ContainsFunc(option.Words(), covers) }
	return covers(forward.Args[0].Text) && !slices.ContainsFunc(named(f.Expand(forward.Options), "except"), excepts)
}

func (f *File) findOrderConflicts(forwards []Directive, runs position, stays reasons) {
	for i, ours := range forwards {
		for j := 0; j < len(forwards) && stays.moves(ours); j++ {
			other := forwards[j]
			if stays.moves(other) || len(other.Args) == 0 {
				continue
			}
			zone, otherZone := ours.Args[0].Text, other.Args[0].Text
			switch {
			case j > i && runs == runsLast && within(zone, otherZone):
				stays[ours.Name.Start] = fmt.Sprintf("the forward on %s would take its names", other.Name.Place())
			case j < i && (within(zone, otherZone) || within(otherZone, zone)) && f.PassesOn(other):
				stays[ours.Name.Start] = passesOnReason(other.Name)
			}
		}
	}
}

func passesOnReason(earlier Token) string {
	return fmt.Sprintf("the forward on %s passes queries on only to another forward", earlier.Place())
}

// PassesOn reports whether a forward may hand a query to the next one.
func (f *File) PassesOn(forward Directive) bool {
	return slices.ContainsFunc(f.Expand(forward.Options), func(o Directive) bool { return strings.HasPrefix(o.Name.Text, "next") })
}

func readsResolvConf(forward Directive) bool {
	return len(forward.Args) > 1 && slices.ContainsFunc(forward.Args[1:], func(t Token) bool { return path.Clean(t.Text) == resolvConf })
}

func within(zone, parent string) bool {
	dotted := func(name string) string {
		return strings.TrimSuffix("."+strings.ToLower(strings.Trim(name, ".")), ".") + "."
	}
	return strings.HasSuffix(dotted(zone), dotted(parent))
}
