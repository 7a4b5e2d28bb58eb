dnsPolicy: ""
dnsConfig: {}
podAnnotations: {}
extraHostVolumeMounts: []
