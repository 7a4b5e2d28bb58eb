package cluster

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
)

// lockedCluster gives a client, and a switch that makes the API server unreachable.
func lockedCluster() (*Client, *atomic.Bool) {
	api, away := fake.NewSimpleClientset(), new(atomic.Bool)
	api.PrependReactor("*", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
		return away.Load(), nil, errors.New("connection refused")
	})
	return &Client{Namespace: DefaultNamespace, api: api}, away
}

func TestALockKeepsOthersOutAndLeavesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := lockedCluster()
		err := c.Lock(t.Context(), "lock", func(ctx context.Context) error {
			time.Sleep(time.Minute)
			start := time.Now()
			err := c.Lock(ctx, "lock", func(context.Context) error { return errors.New("both work") })
			if err == nil || !strings.HasPrefix(err.Error(), "another upstreamsctl is working") || time.Since(start) > lockExpiry/2 {
				t.Errorf("the second got %v after %s", err, time.Since(start))
			}
			time.Sleep(time.Minute)
			return ctx.Err()
		})
		if left, _ := c.api.CoordinationV1().Leases(c.Namespace).List(t.Context(), metav1.ListOptions{}); err != nil || len(left.Items) > 0 {
			t.Errorf("got %v, and %d Leases are left", err, len(left.Items))
		}
	})
}

func TestAHolderThatCannotRenewStopsBeforeAnotherTakesOver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, away := lockedCluster()
		start := time.Now()
		err := c.Lock(t.Context(), "lock", func(ctx context.Context) error {
			away.Store(true)
			<-ctx.Done()
			return ctx.Err()
		})
		if !errors.Is(err, errLockLost) || time.Since(start) >= lockExpiry {
			t.Errorf("got %v after %s", err, time.Since(start))
		}
		away.Store(false)
		start = time.Now()
		if err := c.Lock(t.Context(), "lock", func(context.Context) error { return nil }); err != nil || time.Since(start) < lockExpiry {
			t.Errorf("the next got %v after %s", err, time.Since(start))
		}
	})
}
