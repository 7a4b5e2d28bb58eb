package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/client-go/transport/spdy"
	"k8s.io/streaming/pkg/httpstream"
)

// PortForward connects to a TCP port of a pod through a port-forward, and lets talk use the connection.
// It opens no local port. The connection ends with ctx.
func (c *Client) PortForward(ctx context.Context, pod *corev1.Pod, port int, talk func(io.ReadWriter) error) error {
	done := make(chan error, 1)
	go func() { done <- c.converse(ctx, pod, port, talk) }() // client-go's dialers take no context
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *Client) converse(ctx context.Context, pod *corev1.Pod, port int, talk func(io.ReadWriter) error) error {
	tunnel, err := c.dialTunnel(pod)
	if err != nil {
		return c.explain(err, Permission{Verb: "create", Resource: "pods/portforward", Namespace: pod.Namespace})
	}
	defer tunnel.Close()
	defer context.AfterFunc(ctx, func() { tunnel.Close() })()

	open := func(streamType string) (httpstream.Stream, error) {
		headers := http.Header{}
		headers.Set(corev1.StreamType, streamType)
		headers.Set(corev1.PortHeader, strconv.Itoa(port))
		headers.Set(corev1.PortForwardRequestIDHeader, "0")
		return tunnel.CreateStream(headers)
	}
	complaints, complaintsErr := open(corev1.StreamTypeError)
	data, err := open(corev1.StreamTypeData)
	if err := cmp.Or(complaintsErr, err); err != nil {
		return fmt.Errorf("port-forward: %w", err)
	}
	complaints.Close() // only our half: the runtime writes, we read

	talked := talk(data)
	if errors.Is(talked, io.EOF) {
		// The runtime says on the other stream why it hung up, such as a port on which nothing listens.
		if complaint, _ := io.ReadAll(complaints); len(complaint) > 0 {
			return errors.New(oneLine(string(complaint)))
		}
	}
	return talked
}

// dialTunnel tries WebSockets, which pass most proxies, and then SPDY, which old API servers need.
func (c *Client) dialTunnel(pod *corev1.Pod) (httpstream.Connection, error) {
	url := c.api.CoreV1().RESTClient().Post().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).SubResource("portforward").URL()
	transport, upgrader, err := spdy.RoundTripperFor(c.config)
	if err != nil {
		return nil, err
	}
	websockets, err := portforward.NewSPDYOverWebsocketDialerForStreaming(url, c.config)
	if err != nil {
		return nil, err
	}
	plain := spdy.NewDialerForStreaming(upgrader, &http.Client{Transport: transport}, http.MethodPost, url)
	tunnel, _, err := portforward.NewFallbackDialerForStreaming(websockets, plain, func(error) bool { return true }).
		Dial(portforward.PortForwardProtocolV1Name)
	return tunnel, err
}
