# An example: its image and addresses are not yours. `make generate` wrote it with
#   upstreamsctl pin inputs/node-exporter.yaml -o strategic
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: monitoring
spec:
  template:
    spec:
      containers:
      - name: node-exporter
        volumeMounts:
        - name: upstreams-node-resolv-conf
          mountPath: /etc/resolv.conf
          readOnly: true
      dnsConfig:
        nameservers:
        - 127.0.0.53
      dnsPolicy: None
      volumes:
      - name: upstreams-node-resolv-conf
        hostPath:
          path: /etc/resolv.conf
          type: FileOrCreate
