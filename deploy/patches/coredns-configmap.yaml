# An example: its image and addresses are not yours. `make generate` wrote it with
#   upstreamsctl patch inputs/k3s.yaml --resolv-conf inputs/resolv.conf --image registry.example/coredns-upstreams:v1 -o strategic --object configmap/coredns
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: kube-system
data:
  Corefile: |
    .:53 {
        errors
        health {
            lameduck 5s
        }
        ready
        prometheus :9153
        kubernetes cluster.local in-addr.arpa ip6.arpa {
            pods insecure
            fallthrough in-addr.arpa ip6.arpa
        }
        hosts /etc/coredns/NodeHosts {
            reload 15s
            ttl 60
            fallthrough
        }
        import /etc/coredns/custom/*.override
        upstreams . {
            exclude 10.43.0.10 169.254.25.10 169.254.20.10
        }
        cache 30
        loadbalance
        loop
        reload
    }
    import /etc/coredns/custom/*.server
