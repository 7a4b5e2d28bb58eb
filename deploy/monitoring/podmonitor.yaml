# Has the Prometheus Operator scrape CoreDNS. Leave it out where something already does, or every rate doubles.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: coredns-upstreams
  namespace: kube-system
spec:
  selector:
    matchExpressions:
    - key: k8s-app
      operator: In
      values: [kube-dns, kube-dns-secondary, coredns]
  podMetricsEndpoints:
  - port: metrics # k3s, kubeadm and kubespray
  - port: tcp-9153 # the Helm chart
