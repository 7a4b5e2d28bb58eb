package transport

import (
	"context"
	"time"

	"github.com/miekg/dns"
)

type ending struct {
	reply *dns.Msg
	err   error
}

type endings chan ending

func (e endings) Receive(reply *dns.Msg, err error) { e <- ending{reply, err} }

// Exchange sends a query and waits for its reply, until ctx ends. With a repeatAfter above 0, it sends a second time.
func Exchange(ctx context.Context, via Transport, query *Query, repeatAfter time.Duration) (*dns.Msg, error) {
	ended := make(endings, 2)
	for repeat := time.Tick(repeatAfter); ; repeat = nil {
		call := &Call{Query: query, Receiver: ended}
		via.Send(call)
		defer via.Cancel(call)
		select {
		case end := <-ended:
			return end.reply, end.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-repeat:
		}
	}
}
