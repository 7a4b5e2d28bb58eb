# In the shape of Kubernetes' add-on: node-cache writes its Corefile from a base, and there is no readiness probe.
apiVersion: v1
kind: ConfigMap
metadata: {name: node-local-dns, namespace: kube-system}
data:
  Corefile: |
    cluster.local:53 {
        bind 169.254.20.10 10.96.0.10
        forward . __PILLAR__CLUSTER__DNS__
    }
    .:53 {
        bind 169.254.20.10 10.96.0.10
        forward . __PILLAR__UPSTREAM__SERVERS__
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-local-dns, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: node-local-dns}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  template:
    metadata:
      labels: {k8s-app: node-local-dns}
      annotations: {prometheus.io/port: "9253"}
    spec:
      hostNetwork: true
      dnsPolicy: Default # a comment
      tolerations:
      - {effect: NoSchedule, operator: Exists}
      containers:
      - name: node-cache
        image: registry.example/k8s-dns-node-cache:1
        args: [-localip, "169.254.20.10,10.96.0.10", -conf, /etc/Corefile]
        volumeMounts:
        - {name: config, mountPath: /etc/coredns}
      volumes:
      - name: config
        configMap:
          name: node-local-dns
          items:
          - {key: Corefile, path: Corefile.base}
