# For `promtool test rules`.
rule_files: [../../../deploy/monitoring/alerts.yaml]
tests:

# Each alert waits, and then fires for the right replica.
- name: No active server
  interval: 1m
  input_series:
  - {values: 0x90, series: 'coredns_upstreams_active{pod="a", zone="."}'}
  - {values: 1x90, series: 'coredns_upstreams_active{pod="b", zone="."}'}
  alert_rule_test:
  - {eval_time: 1m, alertname: CoreDNSUpstreamsNoActiveServer, exp_alerts: []}
  - eval_time: 2m
    alertname: CoreDNSUpstreamsNoActiveServer
    exp_alerts:
    - exp_labels: {severity: critical, zone: ., pod: a}
      exp_annotations:
        summary: No active server
        description: a has no working resolver for zone ".".

- name: CoreDNS is stock again
  interval: 1m
  input_series:
  # a has been stock for as long as Prometheus remembers, in two server blocks. b is well.
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="kube-system", pod="a", server="dns://:53", zone=".", name="kubernetes"}'}
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="kube-system", pod="a", server="dns://:53", zone="cluster.local.", name="kubernetes"}'}
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="kube-system", pod="b", server="dns://:53", zone=".", name="kubernetes"}'}
  - {values: 1x90, series: 'coredns_upstreams_active{namespace="kube-system", pod="b", zone="."}'}
  # In another namespace, d has taken the place of our c.
  - {values: 1 stale, series: 'coredns_upstreams_build_info{namespace="dns", pod="c", version="v1"}'}
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="dns", pod="d", server="dns://:53", zone=".", name="kubernetes"}'}
  alert_rule_test:
  - {eval_time: 14m, alertname: CoreDNSUpstreamsNotInUse, exp_alerts: []}
  - eval_time: 90m
    alertname: CoreDNSUpstreamsNotInUse
    exp_alerts:
    - exp_labels: {severity: warning, namespace: kube-system, pod: a}
      exp_annotations: {summary: CoreDNS is stock, description: a serves cluster DNS without upstreams.}
    - exp_labels: {severity: warning, namespace: dns, pod: d}
      exp_annotations: {summary: CoreDNS is stock, description: d serves cluster DNS without upstreams.}

- name: Shedding queries
  interval: 1m
  input_series:
  - {values: 0+5x90, series: 'coredns_upstreams_shed_total{pod="a", zone="."}'}
  - {values: 7x90, series: 'coredns_upstreams_shed_total{pod="b", zone="."}'}
  alert_rule_test:
  - {eval_time: 9m, alertname: CoreDNSUpstreamsShedding, exp_alerts: []}
  - eval_time: 12m
    alertname: CoreDNSUpstreamsShedding
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a}
      exp_annotations:
        summary: Shedding queries
        description: a refuses queries for zone "." because max_concurrent is reached.

- name: A server is degraded
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/etc/resolv.conf", state="active", reason="degraded"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.2:53", source="/host/etc/resolv.conf", state="active", reason="slow"}'}
  alert_rule_test:
  - {eval_time: 9m, alertname: CoreDNSUpstreamsDegradedServer, exp_alerts: []}
  - eval_time: 10m
    alertname: CoreDNSUpstreamsDegradedServer
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a, address: "192.0.2.1:53", source: /host/etc/resolv.conf, state: active, reason: degraded}
      exp_annotations:
        summary: A server is degraded
        description: 192.0.2.1:53 drops questions that another resolver of a answers.

- name: A server loops
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/etc/resolv.conf", state="looping"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.2:53", source="/host/etc/resolv.conf", state="active"}'}
  alert_rule_test:
  - {eval_time: 4m, alertname: CoreDNSUpstreamsLoop, exp_alerts: []}
  - eval_time: 5m
    alertname: CoreDNSUpstreamsLoop
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a, address: "192.0.2.1:53", source: /host/etc/resolv.conf, state: looping}
      exp_annotations:
        summary: A server loops
        description: 192.0.2.1:53, from /host/etc/resolv.conf, sends the queries of a back to cluster DNS.

- name: No redundancy left
  interval: 1m
  input_series:
  # a: one of two is down. Another zone of the pod does not make up for it.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="timeout"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.2:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone="corp.", address="192.0.2.9:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  # b: not in a pod, so /etc/resolv.conf is the first source.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="b", zone=".", address="192.0.2.1:53", source="/etc/resolv.conf", state="down", reason="unreachable"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="b", zone=".", address="192.0.2.2:53", source="/etc/resolv.conf", state="active"}'}
  # c: only the fallback is left.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="c", zone=".", address="192.0.2.1:53", source="/etc/resolv.conf", state="down", reason="failing"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="c", zone=".", address="192.0.2.2:53", source="fallback", state="active"}'}
  # d: two still work.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="d", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="timeout"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="d", zone=".", address="192.0.2.2:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="d", zone=".", address="192.0.2.3:53", source="/etc/resolv.conf", state="standby", reason="later-source"}'}
  alert_rule_test:
  - {eval_time: 9m, alertname: CoreDNSUpstreamsNoRedundancy, exp_alerts: []}
  - eval_time: 10m
    alertname: CoreDNSUpstreamsNoRedundancy
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a}
      exp_annotations:
        summary: No redundancy left
        description: a is down to one working resolver for zone ".".
    - exp_labels: {severity: warning, zone: ., pod: b}
      exp_annotations:
        summary: No redundancy left
        description: b is down to one working resolver for zone ".".
    - exp_labels: {severity: warning, zone: ., pod: c}
      exp_annotations:
        summary: No redundancy left
        description: c is down to one working resolver for zone ".".

- name: A stale file is in use
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/etc/resolv.conf", state="stale"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/etc/resolv.conf", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.2:53", source="/host/etc/resolv.conf", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_source{pod="b", zone=".", path="/host/etc/resolv.conf", state="read"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="b", zone=".", address="192.0.2.1:53", source="/host/etc/resolv.conf", state="active"}'}
  alert_rule_test:
  - {eval_time: 14m, alertname: CoreDNSUpstreamsStaleFileInUse, exp_alerts: []}
  - eval_time: 15m
    alertname: CoreDNSUpstreamsStaleFileInUse
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a, path: /host/etc/resolv.conf, source: /host/etc/resolv.conf, state: stale}
      exp_annotations:
        summary: A stale file is in use
        description: a uses servers from /host/etc/resolv.conf, which the node has since replaced.

- name: A file is unreadable
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_source{instance="dns1:9153", zone=".", path="/etc/resolv.conf", state="unreadable"}'}
  alert_rule_test:
  - {eval_time: 14m, alertname: CoreDNSUpstreamsUnreadableFile, exp_alerts: []}
  - eval_time: 15m
    alertname: CoreDNSUpstreamsUnreadableFile
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., instance: "dns1:9153", path: /etc/resolv.conf, state: unreadable}
      exp_annotations:
        summary: A file is unreadable
        description: dns1:9153 cannot read /etc/resolv.conf.

- name: Servers disagree
  interval: 1m
  input_series:
  - {values: 0x90, series: 'coredns_upstreams_disagreements_total{pod="a", zone=".", address="192.0.2.1:53"}'}
  - {values: 0+1x90, series: 'coredns_upstreams_disagreements_total{pod="a", zone=".", address="192.0.2.2:53"}'}
  alert_rule_test:
  - {eval_time: 10m, alertname: CoreDNSUpstreamsServersDisagree, exp_alerts: []}
  - eval_time: 20m
    alertname: CoreDNSUpstreamsServersDisagree
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a, address: "192.0.2.2:53"}
      exp_annotations:
        summary: Servers disagree
        description: 192.0.2.2:53 denies names that another resolver of a knows.

# A healthy cluster pages nobody.
- name: A node with one resolver
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_active{pod="a", zone="."}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/etc/resolv.conf", state="skipped", reason="duplicate"}'}
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/run/systemd/resolve/resolv.conf", state="read"}'}
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/etc/resolv.conf", state="empty"}'}
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/run/resolvconf/resolv.conf", state="missing"}'}
  promql_expr_test: &never_fired
  - {eval_time: 90m, expr: 'count_over_time(ALERTS{alertstate="firing"}[90m])', exp_samples: []}

- name: An install's rollout, NodeLocal DNSCache, and a tenant's own CoreDNS
  interval: 1m
  input_series:
  - {values: 1x10 stale, series: 'coredns_plugin_enabled{namespace="kube-system", pod="old", zone=".", name="kubernetes"}'}
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="kube-system", pod="new", zone=".", name="kubernetes"}'}
  - {values: 1x90, series: 'coredns_upstreams_active{namespace="kube-system", pod="new", zone="."}'}
  - {values: 1x90, series: 'coredns_upstreams_build_info{namespace="kube-system", pod="new", version="v1"}'}
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="kube-system", pod="node-local-dns", zone=".", name="forward"}'}
  - {values: 1x90, series: 'coredns_plugin_enabled{namespace="tenant", pod="coredns", zone=".", name="kubernetes"}'}
  promql_expr_test: *never_fired

- name: IPv4-only pods that see IPv6 resolvers
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="[2001:db8::1]:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="no-route"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="[2001:db8::2]:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="no-route"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  promql_expr_test: *never_fired

- name: A stale stub file
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/etc/resolv.conf", state="stale"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="127.0.0.53:53", source="/host/etc/resolv.conf", state="skipped", reason="loopback"}'}
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/run/systemd/resolve/resolv.conf", state="read"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  promql_expr_test: *never_fired

- name: The only resolver has a new address, and a stale copy and the dnsConfig name old ones
  interval: 1m
  input_series:
  - {values: 1x90, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/etc/resolv.conf", state="stale"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/etc/resolv.conf", state="down", reason="timeout"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.2:53", source="/etc/resolv.conf", state="down", reason="timeout"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.3:53", source="/host/run/NetworkManager/resolv.conf", state="active"}'}
  promql_expr_test: *never_fired

- name: Short troubles
  interval: 1m
  input_series:
  - {values: 1x9 0 1x80, series: 'coredns_upstreams_active{pod="a", zone="."}'}
  - {values: 0x9 500x80, series: 'coredns_upstreams_shed_total{pod="a", zone="."}'}
  - {values: 0x9 3x80, series: 'coredns_upstreams_disagreements_total{pod="a", zone=".", address="192.0.2.2:53"}'}
  - {values: 1x5 stale, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="timeout"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.2:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  - {values: 1x5 stale, series: 'coredns_upstreams_source{pod="a", zone=".", path="/host/etc/resolv.conf", state="unreadable"}'}
  promql_expr_test: *never_fired

# The node agent.
- name: The agent is missing
  interval: 1m
  input_series:
  - {values: 0x90, series: 'coredns_upstreams_node_agent{pod="a", zone="."}'}
  - {values: 1 0 0 1x87, series: 'coredns_upstreams_node_agent{pod="b", zone="."}'}
  alert_rule_test:
  - {eval_time: 4m, alertname: CoreDNSUpstreamsAgentMissing, exp_alerts: []}
  - eval_time: 6m
    alertname: CoreDNSUpstreamsAgentMissing
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a}
      exp_annotations:
        summary: The node agent is missing
        description: a is set up for the node agent, and sees none on its node.

- name: The local resolver is no second server
  interval: 1m
  input_series:
  # a: the local resolver is down, and the only server of the files works.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="127.0.0.53:53", source="/host/run/coredns-upstreams/agent.sock", state="down", reason="unreachable"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="a", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="active"}'}
  # b: it works, and one of the two servers behind it is down.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="b", zone=".", address="127.0.0.53:53", source="/host/run/coredns-upstreams/agent.sock", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="b", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="standby", reason="later-source"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="b", zone=".", address="192.0.2.2:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="timeout"}'}
  # c: nothing else works.
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="c", zone=".", address="127.0.0.53:53", source="/host/run/coredns-upstreams/agent.sock", state="active"}'}
  - {values: 1x90, series: 'coredns_upstreams_candidate{pod="c", zone=".", address="192.0.2.1:53", source="/host/run/systemd/resolve/resolv.conf", state="down", reason="timeout"}'}
  alert_rule_test:
  - {eval_time: 4m, alertname: CoreDNSUpstreamsLocalResolverDown, exp_alerts: []}
  - eval_time: 5m
    alertname: CoreDNSUpstreamsLocalResolverDown
    exp_alerts:
    - exp_labels: {severity: warning, zone: ., pod: a, address: "127.0.0.53:53", source: /host/run/coredns-upstreams/agent.sock, state: down, reason: unreachable}
      exp_annotations:
        summary: The local resolver is down
        description: a does not reach 127.0.0.53:53 through the node agent.
  promql_expr_test:
  - expr: group by (pod) (ALERTS{alertname="CoreDNSUpstreamsNoRedundancy"})
    eval_time: 15m
    exp_samples: [{labels: '{pod="b"}', value: 1}, {labels: '{pod="c"}', value: 1}]

- name: A sidecar fails
  interval: 30s
  input_series:
  # The sidecar of a is gone, and that of b has no resolver. c's was restarted once, and fails on one dead zone. d has none.
  - {values: 0+30x90, series: 'coredns_proxy_healthcheck_failures_total{pod="a", to="127.0.53.1:53"}'}
  - {values: 0+30x90, series: 'coredns_proxy_request_duration_seconds_count{pod="b", to="127.0.53.2:53", rcode="SERVFAIL"}'}
  - {values: 0 3x90, series: 'coredns_proxy_healthcheck_failures_total{pod="c", to="127.0.53.1:53"}'}
  - {values: 0+30x90, series: 'coredns_proxy_request_duration_seconds_count{pod="c", to="127.0.53.1:53", rcode="SERVFAIL"}'}
  - {values: 0+30x90, series: 'coredns_proxy_request_duration_seconds_count{pod="c", to="127.0.53.1:53", rcode="NOERROR"}'}
  - {values: 0+30x90, series: 'coredns_proxy_healthcheck_failures_total{pod="d", to="192.0.2.1:53"}'}
  alert_rule_test:
  - {eval_time: 3m, alertname: CoreDNSUpstreamsSidecarFailing, exp_alerts: []}
  - eval_time: 4m
    alertname: CoreDNSUpstreamsSidecarFailing
    exp_alerts:
    - exp_labels: {severity: critical, pod: a}
      exp_annotations: {summary: A sidecar fails, description: a gets no answers for outside names from its sidecar.}
    - exp_labels: {severity: critical, pod: b}
      exp_annotations: {summary: A sidecar fails, description: b gets no answers for outside names from its sidecar.}
