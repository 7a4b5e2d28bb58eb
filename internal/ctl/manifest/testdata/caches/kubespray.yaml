# In the shape of kubespray's, with its second cache. Older versions read the mounted Corefile itself, as the first does here.
apiVersion: v1
kind: ConfigMap
metadata: {name: nodelocaldns, namespace: kube-system}
data:
  Corefile: |
    cluster.local:53 {
        bind 169.254.7.7
        forward . 10.233.0.3
    }
    .:53 {
        bind 169.254.7.7
        forward . /etc/resolv.conf
    }
  Corefile-second: |
    cluster.local:53 {
        bind 169.254.7.7
        forward . 10.233.0.3
    }
    .:53 {
        bind 169.254.7.7
        forward . /etc/resolv.conf
    }
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nodelocaldns, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: nodelocaldns}
  template:
    metadata:
      labels: {k8s-app: nodelocaldns}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      terminationGracePeriodSeconds: 0
      containers:
      - name: node-cache
        image: registry.example/k8s-dns-node-cache:1
        args: [-localip, 169.254.7.7, -conf, /etc/coredns/Corefile]
        volumeMounts:
        - {name: config, mountPath: /etc/coredns}
      volumes:
      - name: config
        configMap:
          name: nodelocaldns
          items:
          - {key: Corefile, path: Corefile}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: nodelocaldns-second, namespace: kube-system}
spec:
  selector:
    matchLabels: {k8s-app: nodelocaldns-second}
  template:
    metadata:
      labels: {k8s-app: nodelocaldns-second}
    spec:
      hostNetwork: true
      dnsPolicy: Default
      containers:
      - name: node-cache
        image: registry.example/k8s-dns-node-cache:1
        args: [-localip, 169.254.7.7, -conf, /etc/Corefile]
        volumeMounts:
        - {name: config, mountPath: /etc/coredns}
      volumes:
      - name: config
        configMap:
          name: nodelocaldns
          items:
          - {key: Corefile-second, path: Corefile.base}
