# An example: its image and addresses are not yours. `make generate` wrote it with
#   upstreamsctl pin inputs/node-exporter.yaml --resolv-conf inputs/resolv.conf -o strategic
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: monitoring
spec:
  template:
    spec:
      dnsConfig:
        nameservers:
        - 192.0.2.1
        - 2001:db8::1
        - 192.0.2.2
        searches:
        - corp.example
      dnsPolicy: None
