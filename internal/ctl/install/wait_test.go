package install

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestAWaitEndsAtItsTimeoutAndSaysEachThingOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var said strings.Builder
		installer, start := Installer{Progress: NewProgress(&said), Timeout: time.Minute}, time.Now()
		err := installer.Until(t.Context(), "it", func(context.Context) error {
			if time.Since(start) < 30*time.Second {
				return errors.New("first")
			}
			return errors.New("second\x1b[2J")
		})
		if want := "  waiting for it: first\n  waiting for it: second\\x1b[2J\n"; said.String() != want {
			t.Errorf("said %q, want %q", said.String(), want)
		}
		if err == nil || !strings.HasPrefix(err.Error(), "gave up on it after 1m0s: second") || time.Since(start) != time.Minute {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		if err := installer.Until(t.Context(), "it", func(context.Context) error { return PermanentError{io.EOF} }); err == nil || time.Since(start) != time.Minute {
			t.Errorf("a hopeless wait gave %v at %s", err, time.Since(start))
		}
	})
}
