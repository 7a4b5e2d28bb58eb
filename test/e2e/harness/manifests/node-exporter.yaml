# In the manner of node-exporter: on the host's network with no dnsPolicy, so it inherits the node's resolvers.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: node-exporter
  namespace: monitoring
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: monitoring
  labels:
    app.kubernetes.io/name: node-exporter
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: node-exporter
  template:
    metadata:
      labels:
        app.kubernetes.io/name: node-exporter
    spec:
      serviceAccountName: node-exporter
      hostNetwork: true
      containers:
      - name: node-exporter
        image: localhost/client:e2e
      - name: proxy
        image: localhost/client:e2e
        ports:
        - {name: https, containerPort: 9100, hostPort: 9100}
      tolerations:
      - operator: Exists
