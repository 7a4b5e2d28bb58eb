package corefile

import "errors"

// Forward is a forward directive, and what an image that replaces forward does with it.
type Forward struct {
	Directive
	Replaced bool
	// Reason is why it stays although it reads /etc/resolv.conf. It is empty for any other.
	Reason string
}

// Replace judges the forward directives of one server block, given as the tokens that CoreDNS has
// read, with imports and variables resolved. Their Start must be their index. accepts has the last word
// on a forward whose options can all be carried over.
func Replace(tokens []Token, accepts func(forward Directive) error) ([]Forward, error) {
	p := parser{tokens}
	forwards, err := p.directives(1)
	if err != nil {
		return nil, err
	}
	if p.at("}") {
		return nil, p.strayBrace()
	}
	return new(File).replace(forwards, [][]Directive{forwards}, accepts), nil
}

// Forwards foretells Replace for the forwards that the text itself runs. It cannot see imported
// files, nor a value that the plugin refuses.
func (f *File) Forwards() []Forward {
	return f.replace(f.Running("forward"), f.forwardsByServer(), func(Directive) error { return nil })
}

func (f *File) replace(running []Directive, servers [][]Directive, accepts func(Directive) error) []Forward {
	// A replaced forward keeps its place, where it would cut the chain whatever its zone.
	handedQueriesBy := map[int]Token{}
	for _, forwards := range servers {
		for i := 1; i < len(forwards); i++ {
			if f.PassesOn(forwards[i-1]) {
				handedQueriesBy[forwards[i].Name.Start] = forwards[i-1].Name
			}
		}
	}
	stays := f.findStaying(servers, runsInPlace, func(forward Directive) error {
		if fault := f.checkOptions(forward); fault != nil {
			return errors.New(fault.Cause)
		}
		if earlier, ok := handedQueriesBy[forward.Name.Start]; ok {
			return errors.New(passesOnReason(earlier))
		}
		return accepts(forward)
	})
	forwards := make([]Forward, len(running))
	for i, d := range running {
		forwards[i] = Forward{d, stays.moves(d), stays[d.Name.Start]}
	}
	return forwards
}
