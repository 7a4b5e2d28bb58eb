package transport

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

const (
	idSize     = 2
	headerSize = 12
	// maxDatagram is the largest UDP reply that is read whole; a larger one counts as truncated.
	maxDatagram = 4096
)

// Query is a packed question. It must not change while a call holds it.
type Query struct {
	Question dns.Question
	wire     []byte
	room     [80]byte // holds most questions
}

// Pack makes q hold msg.
func (q *Query) Pack(msg *dns.Msg) error {
	if len(msg.Question) != 1 {
		return errors.New("a query needs exactly one question")
	}
	wire, err := msg.PackBuffer(q.room[:])
	if err != nil {
		return err
	}
	if len(wire) > dns.MaxMsgSize {
		return dns.ErrBuf
	}
	q.Question, q.wire = msg.Question[0], wire
	return nil
}

// Unpack returns the message that q holds.
func (q *Query) Unpack() (*dns.Msg, error) {
	msg := new(dns.Msg)
	return msg, msg.Unpack(q.wire)
}

// ToggleEDNS returns the question without EDNS if it has that, and otherwise with it.
func (q *Query) ToggleEDNS() *Query {
	msg, err := q.Unpack()
	if msg.IsEdns0() == nil {
		msg.SetEdns0(dns.MinMsgSize, false)
	} else {
		msg.Extra = slices.DeleteFunc(msg.Extra, IsOPT)
	}
	other := &Query{Question: q.Question, wire: q.wire}
	if wire, packErr := msg.Pack(); err == nil && packErr == nil {
		other.wire = wire
	}
	return other
}

// IsOPT knows the record that carries EDNS.
func IsOPT(record dns.RR) bool { return record.Header().Rrtype == dns.TypeOPT }

// AppendKey appends all that can change the reply: the message without its ID and letter case.
func (q *Query) AppendKey(key []byte) []byte {
	start := len(key)
	key = append(key, q.wire[idSize:]...)
	// Length bytes are below 64, so they are never taken for letters.
	for name := key[start+headerSize-idSize:]; name[0] != 0; name = name[name[0]+1:] {
		for i, b := range name[:name[0]+1] {
			if 'A' <= b && b <= 'Z' {
				name[i] = b + 'a' - 'A'
			}
		}
	}
	return key
}

func (q *Query) appendWire(to []byte, id uint16) []byte {
	return append(binary.BigEndian.AppendUint16(to, id), q.wire[idSize:]...)
}

// ids draws query IDs that nobody can guess, several with each call of the generator.
type ids struct {
	random [64]byte
	spare  int
}

func (i *ids) next() uint16 {
	if i.spare == 0 {
		_, _ = rand.Read(i.random[:]) // never fails
		i.spare = len(i.random)
	}
	i.spare -= idSize
	return binary.BigEndian.Uint16(i.random[i.spare:])
}

// parseReply returns nil for what is no reply. With ErrGarbled, only the header and the question can be used.
func parseReply(wire []byte, network Network) (*dns.Msg, error) {
	if len(wire) < headerSize {
		return nil, nil
	}
	reply := new(dns.Msg)
	err := reply.Unpack(wire)
	switch {
	case !reply.Response:
		return nil, nil
	case network == UDP && isCut(reply, wire, err):
		reply.Truncated, reply.Answer, reply.Ns, reply.Extra = true, nil, nil, nil
	case err != nil:
		return reply, ErrGarbled
	}
	return reply, nil
}

// isCut reports whether a datagram ends before its message does.
func isCut(reply *dns.Msg, wire []byte, err error) bool {
	if len(wire) > maxDatagram {
		return true
	}
	if err != nil {
		// The library has no error value for a record that runs past the end. Forward reads the text too.
		return reply.Truncated || errors.Is(err, dns.ErrBuf) || strings.Contains(err.Error(), "overflow")
	}
	// Unpack accepts a message that stops between two records. In one that is too short to have been
	// cut, or that lacks just one record, it is the count that is wrong.
	count := func(offset int) int { return int(binary.BigEndian.Uint16(wire[offset:])) }
	missing := count(6) + count(8) + count(10) - len(reply.Answer) - len(reply.Ns) - len(reply.Extra)
	return missing > 1 && len(wire) >= dns.MinMsgSize
}

// answers reports whether reply is about question. Some servers turn a query away, or send it to TCP,
// with a bare header. That is believed, because all it can do is have the question asked again.
func answers(reply *dns.Msg, question dns.Question) bool {
	if len(reply.Question) == 0 {
		return reply.Truncated || IsError(reply.Rcode)
	}
	got := reply.Question[0]
	return len(reply.Question) == 1 && got.Qtype == question.Qtype && got.Qclass == question.Qclass &&
		strings.EqualFold(got.Name, question.Name)
}

// IsError reports whether rcode speaks of the server rather than of the name.
func IsError(rcode int) bool {
	return rcode != dns.RcodeSuccess && rcode != dns.RcodeNameError && rcode != dns.RcodeYXDomain
}
