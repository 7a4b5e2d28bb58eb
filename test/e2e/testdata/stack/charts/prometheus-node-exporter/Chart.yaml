# Stands in for node-exporter's chart: the same label, and the same three values.
apiVersion: v2
name: prometheus-node-exporter
version: 4.50.0
