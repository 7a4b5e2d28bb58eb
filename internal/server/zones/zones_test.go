package zones

import (
	"fmt"
	"net/netip"
	"testing"
	"time"
)

var (
	server = netip.MustParseAddrPort("192.0.2.1:53")
	start  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
)

func TestOf(t *testing.T) {
	for name, want := range map[string]string{
		"DB.Corp.Example.com.": "corp.example.com.", "db.example.com.": "example.com.", "example.com.": "example.com.",
		"shop.co.uk.": "shop.co.uk.", "me.github.io.": "me.github.io.", "db.corp.": "corp.", "nas.": "nas.",
		"5.0.0.10.in-addr.arpa.": "0.0.10.in-addr.arpa.", "10.in-addr.arpa.": "10.in-addr.arpa.", `a\.b.corp.`: "corp.",
		"com.": "", "co.uk.": "", ".": "",
	} {
		if got := Of(name); got != want {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}

func TestZoneCoversAllBelowItForOneServerUntilItExpires(t *testing.T) {
	table := Table{Lifetime: time.Hour}
	if table.Learn(server, "www.example.com.", false, start) != "" || table.Learn(server, "db.corp.example.com.", true, start) != "corp.example.com." ||
		table.Learn(server, "a.b.corp.example.com.", true, start) != "" {
		t.Error("the wrong zones were learned")
	}
	table.Learn(server, "public.corp.example.com.", false, start.Add(30*time.Minute))
	for _, c := range []struct {
		server netip.AddrPort
		name   string
		after  time.Duration
		want   bool
	}{
		{server, "corp.example.com.", 0, true}, {server, "A.b.CORP.example.com.", 89 * time.Minute, true},
		{server, "db.corp.example.com.", 90 * time.Minute, false}, {server, "www.example.com.", 0, false}, {server, "xcorp.example.com.", 0, false},
		{server, ".", 0, false}, {netip.MustParseAddrPort("192.0.2.2:53"), "db.corp.example.com.", 0, false},
	} {
		if got := table.Covering(c.server, c.name, start.Add(c.after)); (got != "") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestFloodPushesOutOnlyItself(t *testing.T) {
	table, now := Table{Lifetime: time.Hour}, start
	table.Learn(server, "db.once.example.", true, now)
	for i := range 10 * maxEntries {
		now = now.Add(100 * time.Microsecond)
		for range 2 { // A and AAAA
			table.Learn(server, fmt.Sprintf("a.z%d.example.", i), true, now)
		}
	}
	if table.Covering(server, "db.once.example.", now) == "" || len(table.entries) > maxEntries {
		t.Errorf("the zone is lost, or %d entries are too many", len(table.entries))
	}
	if table.Learn(server, "db.new.example.", true, now); table.Covering(server, "db.new.example.", now) == "" {
		t.Error("a full table learns nothing")
	}
}
