# An example: its image and addresses are not yours. `make generate` wrote it with
#   upstreamsctl patch inputs/k3s.yaml --resolv-conf inputs/resolv.conf --image registry.example/coredns-upstreams:v1 -o policy
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: coredns-upstreams.pods.kube-system.coredns
  annotations:
    coredns-upstreams/format: "1"
    coredns-upstreams/patch: "{\"metadata\":{\"annotations\":{\"coredns-upstreams/format\":\"1\"}},\"spec\":{\"volumes\":[{\"name\":\"upstreams-etc-resolv-conf\",\"hostPath\":{\"path\":\"/etc/resolv.conf\",\"type\":\"FileOrCreate\"}},{\"name\":\"upstreams-systemd-resolve\",\"hostPath\":{\"path\":\"/run/systemd/resolve\",\"type\":\"DirectoryOrCreate\"}},{\"name\":\"upstreams-network-manager\",\"hostPath\":{\"path\":\"/run/NetworkManager\",\"type\":\"DirectoryOrCreate\"}},{\"name\":\"upstreams-resolvconf\",\"hostPath\":{\"path\":\"/run/resolvconf\",\"type\":\"DirectoryOrCreate\"}},{\"name\":\"upstreams-netconfig\",\"hostPath\":{\"path\":\"/run/netconfig\",\"type\":\"DirectoryOrCreate\"}}],\"containers\":[{\"name\":\"coredns\",\"image\":\"registry.example/coredns-upstreams:v1\",\"env\":[{\"name\":\"UPSTREAMS_REPLACE_FORWARD\",\"value\":\"1\"},{\"name\":\"UPSTREAMS_EXCLUDE\",\"value\":\"10.43.0.10,169.254.25.10,169.254.20.10\"}],\"resources\":{},\"volumeMounts\":[{\"name\":\"upstreams-etc-resolv-conf\",\"readOnly\":true,\"mountPath\":\"/host/etc/resolv.conf\"},{\"name\":\"upstreams-systemd-resolve\",\"readOnly\":true,\"mountPath\":\"/host/run/systemd/resolve\"},{\"name\":\"upstreams-network-manager\",\"readOnly\":true,\"mountPath\":\"/host/run/NetworkManager\"},{\"name\":\"upstreams-resolvconf\",\"readOnly\":true,\"mountPath\":\"/host/run/resolvconf\"},{\"name\":\"upstreams-netconfig\",\"readOnly\":true,\"mountPath\":\"/host/run/netconfig\"}]}],\"dnsPolicy\":\"None\",\"dnsConfig\":{\"nameservers\":[\"192.0.2.1\",\"2001:db8::1\",\"192.0.2.2\"],\"searches\":[\"corp.example\"]}}}"
    coredns-upstreams/policy: 019649e20223ad1e
  labels:
    app.kubernetes.io/component: pods
    app.kubernetes.io/name: coredns-upstreams
spec:
  failurePolicy: Ignore
  matchConditions:
  - name: runs-coredns
    expression: object.spec.containers.exists(c, c.name == "coredns")
  - name: takes-our-variables
    expression: "!object.spec.containers.exists(c, c.?env.orValue([]).exists(v, has(v.valueFrom) && v.name.matches(\"^(UPSTREAMS_REPLACE_FORWARD|UPSTREAMS_EXCLUDE)$\")))"
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
    objectSelector:
      matchExpressions:
      - key: coredns-upstreams/trial
        operator: DoesNotExist
      matchLabels:
        k8s-app: kube-dns
    resourceRules:
    - apiGroups:
      - ""
      apiVersions:
      - v1
      operations:
      - CREATE
      resources:
      - pods
      scope: "*"
  mutations:
  - applyConfiguration:
      expression: |-
        Object{
          metadata: Object.metadata{
            annotations: {
              "coredns-upstreams/format": "1",
              "coredns-upstreams/policy": "partial",
              "coredns-upstreams/replaced-image": string(variables.coredns.image)
            }
          },
          spec: Object.spec{
            containers: [
              Object.spec.containers{
                env: [
                  Object.spec.containers.env{name: "UPSTREAMS_REPLACE_FORWARD", value: "1"},
                  Object.spec.containers.env{name: "UPSTREAMS_EXCLUDE", value: "10.43.0.10,169.254.25.10,169.254.20.10"}
                ],
                image: "registry.example/coredns-upstreams:v1",
                name: "coredns",
                volumeMounts: [
                  Object.spec.containers.volumeMounts{mountPath: "/host/etc/resolv.conf", name: "upstreams-etc-resolv-conf", readOnly: true},
                  Object.spec.containers.volumeMounts{mountPath: "/host/run/systemd/resolve", name: "upstreams-systemd-resolve", readOnly: true},
                  Object.spec.containers.volumeMounts{mountPath: "/host/run/NetworkManager", name: "upstreams-network-manager", readOnly: true},
                  Object.spec.containers.volumeMounts{mountPath: "/host/run/resolvconf", name: "upstreams-resolvconf", readOnly: true},
                  Object.spec.containers.volumeMounts{mountPath: "/host/run/netconfig", name: "upstreams-netconfig", readOnly: true}
                ]
              }
            ],
            volumes: [
              Object.spec.volumes{
                hostPath: Object.spec.volumes.hostPath{path: "/etc/resolv.conf", type: "FileOrCreate"},
                name: "upstreams-etc-resolv-conf"
              },
              Object.spec.volumes{
                hostPath: Object.spec.volumes.hostPath{path: "/run/systemd/resolve", type: "DirectoryOrCreate"},
                name: "upstreams-systemd-resolve"
              },
              Object.spec.volumes{
                hostPath: Object.spec.volumes.hostPath{path: "/run/NetworkManager", type: "DirectoryOrCreate"},
                name: "upstreams-network-manager"
              },
              Object.spec.volumes{
                hostPath: Object.spec.volumes.hostPath{path: "/run/resolvconf", type: "DirectoryOrCreate"},
                name: "upstreams-resolvconf"
              },
              Object.spec.volumes{
                hostPath: Object.spec.volumes.hostPath{path: "/run/netconfig", type: "DirectoryOrCreate"},
                name: "upstreams-netconfig"
              }
            ]
          }
        }
    patchType: ApplyConfiguration
  - jsonPatch:
      expression: |-
        [JSONPatch{op: "test", path: "/metadata/annotations/coredns-upstreams~1policy", value: "partial"}] +
        (object.spec.dnsPolicy != "None" ?
        [JSONPatch{op: "add", path: "/spec/dnsConfig", value: {"nameservers": dyn(["192.0.2.1", "2001:db8::1", "192.0.2.2"]), "searches": dyn(["corp.example"])}}] : []) +
        (object.spec.dnsPolicy != "None" ?
        [JSONPatch{op: "add", path: "/spec/dnsPolicy", value: "None"}] : []) +
        (variables.coredns.?command[0].orValue("").matches("(^|/)coredns$") ?
        [JSONPatch{op: "replace", path: "/spec/containers/" + string(variables.index) + "/command/0", value: "/coredns"}] : []) +
        (!has(variables.coredns.lifecycle) ?
        [JSONPatch{op: "add", path: "/spec/containers/" + string(variables.index) + "/lifecycle", value: {}}] : []) +
        (!variables.coredns.?lifecycle.preStop.hasValue() ?
        [JSONPatch{op: "add", path: "/spec/containers/" + string(variables.index) + "/lifecycle/preStop", value: {"sleep": dyn({"seconds": dyn(variables.drain)})}}] : []) +
        [JSONPatch{op: "replace", path: "/metadata/annotations/coredns-upstreams~1policy", value: "019649e20223ad1e"}]
    patchType: JSONPatch
  reinvocationPolicy: Never
  variables:
  - name: index
    expression: object.spec.containers.map(c, string(c.name)).indexOf("coredns")
  - name: coredns
    expression: object.spec.containers[variables.index]
  - name: drain
    expression: "[10, int(object.spec.terminationGracePeriodSeconds) / 2].min()"
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: coredns-upstreams.pods.kube-system.coredns
  labels:
    app.kubernetes.io/component: pods
    app.kubernetes.io/name: coredns-upstreams
spec:
  policyName: coredns-upstreams.pods.kube-system.coredns
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicy
metadata:
  name: coredns-upstreams.surge.kube-system.coredns
  annotations:
    coredns-upstreams/format: "1"
  labels:
    app.kubernetes.io/component: surge
    app.kubernetes.io/name: coredns-upstreams
spec:
  failurePolicy: Ignore
  matchConditions:
  - name: has-one-replica
    expression: object.spec.replicas == 1 && object.spec.strategy.type == "RollingUpdate"
  - name: has-room-for-two
    expression: |-
      !object.spec.template.spec.?hostNetwork.orValue(false) &&
      !object.spec.template.spec.?affinity.podAntiAffinity.requiredDuringSchedulingIgnoredDuringExecution.hasValue() &&
      !object.spec.template.spec.containers.exists(c, c.?ports.orValue([]).exists(p, has(p.hostPort)))
  - name: may-stop-it-first
    expression: string(object.spec.strategy.rollingUpdate.maxUnavailable).matches("^([1-9][0-9]*|100%)$") || string(object.spec.strategy.rollingUpdate.maxSurge) in ["0", "0%"]
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: kube-system
    objectSelector:
      matchExpressions:
      - key: coredns-upstreams/trial
        operator: DoesNotExist
    resourceRules:
    - apiGroups:
      - apps
      apiVersions:
      - v1
      operations:
      - CREATE
      - UPDATE
      resourceNames:
      - coredns
      resources:
      - deployments
      scope: "*"
  mutations:
  - applyConfiguration:
      expression: |-
        Object{
          metadata: Object.metadata{
            annotations: {
              "coredns-upstreams/replaced-strategy": string(object.spec.strategy.rollingUpdate.maxUnavailable) + " " + string(object.spec.strategy.rollingUpdate.maxSurge)
            }
          },
          spec: Object.spec{
            strategy: Object.spec.strategy{
              rollingUpdate: Object.spec.strategy.rollingUpdate{
                maxSurge: string(object.spec.strategy.rollingUpdate.maxSurge) in ["0", "0%"] ? dyn(1) : object.spec.strategy.rollingUpdate.maxSurge,
                maxUnavailable: 0
              }
            }
          }
        }
    patchType: ApplyConfiguration
  reinvocationPolicy: Never
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: coredns-upstreams.surge.kube-system.coredns
  labels:
    app.kubernetes.io/component: surge
    app.kubernetes.io/name: coredns-upstreams
spec:
  policyName: coredns-upstreams.surge.kube-system.coredns
