# In the shape of what RKE2's chart renders: it has an init container of its own.
apiVersion: v1
kind: ConfigMap
metadata: {name: node-local-dns, namespace: kube-system}
data:
  Corefile: |
    cluster.local:53 {
        bind 169.254.20.10 10.43.0.10
        forward . __PILLAR__CLUSTER__DNS__
    }
    .:53 {
        bind 169.254.20.10 10.43.0.10
        forward . __PILLAR__UPSTREAM__SERVERS__
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-local-dns, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: node-local-dns}
  template:
    metadata:
      labels: {k8s-app: node-local-dns}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      initContainers:
      - {name: wait, image: registry.example/busybox:1}
      containers:
      - name: node-cache
        image: registry.example/k8s-dns-node-cache:1
        args: [-localip, "169.254.20.10,10.43.0.10", -conf, /etc/Corefile]
        volumeMounts:
        - {name: config, mountPath: /etc/coredns}
      volumes:
      - name: config
        configMap:
          name: node-local-dns
          items:
          - {key: Corefile, path: Corefile.base}
