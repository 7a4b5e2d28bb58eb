# Prometheus alerts for the upstreams plugin. docs/monitoring.md says what to do about each.
groups:
- name: coredns-upstreams
  rules:
  - alert: CoreDNSUpstreamsNoActiveServer
    expr: coredns_upstreams_active == 0
    for: 2m
    labels:
      severity: critical
    annotations:
      summary: No active server
      description: '{{ or $labels.pod $labels.instance }} has no working resolver for zone "{{ $labels.zone }}".'

  - alert: CoreDNSUpstreamsSidecarFailing
    # A sidecar opens no port to the network, so this goes by the metrics of NodeLocal DNSCache.
    expr: |-
      sum without (to, rcode) (rate(coredns_proxy_request_duration_seconds_count{to=~"127.0.53.[12]:53", rcode="SERVFAIL"}[2m]))
      > 0.9 * sum without (to, rcode) (rate(coredns_proxy_request_duration_seconds_count{to=~"127.0.53.[12]:53"}[2m]))
      or sum without (to) (rate(coredns_proxy_healthcheck_failures_total{to=~"127.0.53.[12]:53"}[2m])) > 0
    for: 3m
    labels:
      severity: critical
    annotations:
      summary: A sidecar fails
      description: '{{ or $labels.pod $labels.instance }} gets no answers for outside names from its sidecar.'

  - alert: CoreDNSUpstreamsNotInUse
    # Cluster DNS has the plugin kubernetes, and NodeLocal DNSCache has not. Outside kube-system a CoreDNS
    # may be a tenant's, so it counts only where our image has run within a day.
    expr: |-
      group without (server, zone, view, name) (
        coredns_plugin_enabled{name="kubernetes", namespace=~"kube-system|"}
        or coredns_plugin_enabled{name="kubernetes"} and on (namespace) count_over_time(coredns_upstreams_build_info[1d])
      )
      unless ignoring (zone) coredns_upstreams_active
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: CoreDNS is stock
      description: '{{ or $labels.pod $labels.instance }} serves cluster DNS without upstreams.'

  - alert: CoreDNSUpstreamsShedding
    # `for` is longer than the window, so one burst stays quiet.
    expr: rate(coredns_upstreams_shed_total[5m]) > 0
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: Shedding queries
      description: '{{ or $labels.pod $labels.instance }} refuses queries for zone "{{ $labels.zone }}" because max_concurrent is reached.'

  - alert: CoreDNSUpstreamsAgentMissing
    expr: coredns_upstreams_node_agent == 0
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The node agent is missing
      description: '{{ or $labels.pod $labels.instance }} is set up for the node agent, and sees none on its node.'

  - alert: CoreDNSUpstreamsLocalResolverDown
    expr: coredns_upstreams_candidate{state="down", source=~".*/coredns-upstreams/agent.sock"}
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The local resolver is down
      description: '{{ or $labels.pod $labels.instance }} does not reach {{ $labels.address }} through the node agent.'

  - alert: CoreDNSUpstreamsLoop
    expr: coredns_upstreams_candidate{state="looping"}
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A server loops
      description: '{{ $labels.address }}, from {{ $labels.source }}, sends the queries of {{ or $labels.pod $labels.instance }} back to cluster DNS.'

  - alert: CoreDNSUpstreamsNoRedundancy
    # One server works, and another that should does not. No loss is a server that the pod has no route to,
    # or one that the node has dropped and that only a stale file or the pod's dnsConfig still names.
    # The node's local resolver mostly asks the same servers, so it counts only where none of them works.
    expr: |-
      count without (address, source, state, reason) (
        coredns_upstreams_candidate{state=~"active|standby", reason!="departed", source!~".*/coredns-upstreams/agent.sock"}
        or ignoring (address, source, state, reason) coredns_upstreams_candidate{state="active"}
      ) == 1
      and ignoring (address, source, state, reason) (
        coredns_upstreams_candidate{state="down", reason!="no-route", source!~".*/coredns-upstreams/agent.sock"}
        unless ignoring (address, path, state, reason)
          label_replace(coredns_upstreams_source{state="stale"}, "source", "$1", "path", "(.*)")
        unless (
          coredns_upstreams_candidate{source="/etc/resolv.conf"}
          and ignoring (address, source, state, reason)
          coredns_upstreams_candidate{state="active", source!~"/etc/resolv.conf|fallback"}
        )
      )
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: No redundancy left
      description: '{{ or $labels.pod $labels.instance }} is down to one working resolver for zone "{{ $labels.zone }}".'

  - alert: CoreDNSUpstreamsDegradedServer
    expr: coredns_upstreams_candidate{state="active", reason="degraded"}
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: A server is degraded
      description: '{{ $labels.address }} drops questions that another resolver of {{ or $labels.pod $labels.instance }} answers.'

  - alert: CoreDNSUpstreamsStaleFileInUse
    expr: |-
      label_replace(coredns_upstreams_source{state="stale"}, "source", "$1", "path", "(.*)")
      and ignoring (address, path, state, reason)
      coredns_upstreams_candidate{state="active"}
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A stale file is in use
      description: '{{ or $labels.pod $labels.instance }} uses servers from {{ $labels.path }}, which the node has since replaced.'

  - alert: CoreDNSUpstreamsUnreadableFile
    expr: coredns_upstreams_source{state="unreadable"}
    for: 15m
    labels:
      severity: warning
    annotations:
      summary: A file is unreadable
      description: '{{ or $labels.pod $labels.instance }} cannot read {{ $labels.path }}.'

  - alert: CoreDNSUpstreamsServersDisagree
    # Caches disagree now and then about a name that is new.
    expr: increase(coredns_upstreams_disagreements_total[1h]) > 10
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Servers disagree
      description: '{{ $labels.address }} denies names that another resolver of {{ or $labels.pod $labels.instance }} knows.'
