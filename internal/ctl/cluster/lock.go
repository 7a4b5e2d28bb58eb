package cluster

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	leases = "leases.coordination.k8s.io"
	// lockRenewal is how often a holder shows that it lives.
	lockRenewal = time.Second
	// lockDeadline is how long a holder goes on without a renewal. It stops before another may take over.
	lockDeadline = 7 * time.Second
	// lockExpiry is how long a Lease must stand still for its holder to count as dead.
	lockExpiry = 10 * time.Second
)

var errLockLost = errors.New("the lock could not be renewed, so another upstreamsctl may have taken over; run the command again")

// LockPermissions are what Lock needs.
func (c *Client) LockPermissions() []Permission {
	return []Permission{c.Permission("get", leases), c.Permission("create", leases), c.Permission("update", leases), c.Permission("delete", leases)}
}

// Lock runs work while it holds a Lease. It fails if a live process holds it, and outwaits a dead one.
func (c *Client) Lock(ctx context.Context, name string, work func(context.Context) error) error {
	host, _ := os.Hostname()
	running, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	lease := &watchedLease{busy: stop, LeaseLock: resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: name}, Client: c.api.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: fmt.Sprintf("process %d on %s (%s)", os.Getpid(), host, rand.Text()[:6])},
	}}
	acquired, ended := make(chan context.Context, 1), make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: lease, LeaseDuration: lockExpiry, RenewDeadline: lockDeadline, RetryPeriod: lockRenewal,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { acquired <- held },
			OnStoppedLeading: func() { close(ended) },
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(running)
	select {
	case held := <-acquired:
		if err = work(held); err != nil && held.Err() != nil && ctx.Err() == nil {
			err = errLockLost
		}
	case <-running.Done():
		err = context.Cause(running)
	case <-time.After(lockExpiry + requestTimeout): // the elector would try for ever, and keeps its errors
		err = fmt.Errorf("cannot take the Lease %s in the namespace %s", name, c.Namespace)
	}
	stop(nil)
	<-ended
	c.deleteLease(ctx, name, lease.Identity())
	return err
}

// deleteLease leaves nothing of ours in the cluster. Where it fails, the Lease expires.
func (c *Client) deleteLease(ctx context.Context, name, holder string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*lockRenewal)
	defer cancel()
	api := c.api.CoordinationV1().Leases(c.Namespace)
	if lease, err := api.Get(ctx, name, metav1.GetOptions{}); err == nil && resourcelock.LeaseSpecToLeaderElectionRecord(&lease.Spec).HolderIdentity == holder {
		_ = api.Delete(ctx, name, *metav1.NewPreconditionDeleteOptions(string(lease.UID)))
	}
}

// watchedLease tells when another holder renews it. The elector would wait for that one to finish.
type watchedLease struct {
	resourcelock.LeaseLock
	busy func(error)
	seen []byte
}

func (l *watchedLease) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.LeaseLock.Get(ctx)
	if err == nil && record.HolderIdentity != l.Identity() {
		if l.seen != nil && !bytes.Equal(l.seen, raw) {
			l.busy(fmt.Errorf("another upstreamsctl is working on this cluster: %s", record.HolderIdentity))
		}
		l.seen = raw
	}
	return record, raw, err
}
