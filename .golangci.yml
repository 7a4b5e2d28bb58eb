version: "2"
run:
  build-tags: [grpcnotrace, netns, e2e]
  timeout: 30m
linters:
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - exhaustive
    - gocognit
    - gocritic
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usetesting
  settings:
    depguard:
      rules:
        server:
          files: ["**/internal/server/**", "**/plugin/**", "**/cmd/coredns/**"]
          deny:
            - {pkg: example.com/coredns-upstreams/internal/ctl, desc: it does not run in the pod}
            - {pkg: example.com/coredns-upstreams/internal/agent, desc: it does not run in the pod}
        ctl:
          files: ["**/internal/ctl/**"]
          deny:
            - {pkg: example.com/coredns-upstreams/internal/server, desc: it does not run on the operator's machine}
            - {pkg: example.com/coredns-upstreams/internal/agent, desc: it does not run on the operator's machine}
        # No command imports another, and what they share imports none.
        commands:
          files: ["**/internal/ctl/**", "!**/internal/ctl/install/**"]
          deny:
            - {pkg: example.com/coredns-upstreams/internal/ctl/install, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/pin, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/patch, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/doctor, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/lookup, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/status, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/verify, desc: only cmd/upstreamsctl imports a command}
        install: # its parts import each other
          files: ["**/internal/ctl/install/**"]
          deny:
            - {pkg: example.com/coredns-upstreams/internal/ctl/pin, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/patch, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/doctor, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/lookup, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/status, desc: only cmd/upstreamsctl imports a command}
            - {pkg: example.com/coredns-upstreams/internal/ctl/verify, desc: only cmd/upstreamsctl imports a command}
        agent:
          files: ["**/internal/agent/**"]
          deny:
            - {pkg: example.com/coredns-upstreams/internal/server, desc: it does not run on the node}
            - {pkg: example.com/coredns-upstreams/internal/ctl, desc: it does not run on the node}
        shared:
          files: ["**/internal/api/**", "**/internal/corefile/**", "**/internal/frame/**", "**/internal/resolvers/**"]
          deny:
            - {pkg: example.com/coredns-upstreams/internal/server, desc: shared code depends on no side}
            - {pkg: example.com/coredns-upstreams/internal/ctl, desc: shared code depends on no side}
            - {pkg: example.com/coredns-upstreams/internal/agent, desc: shared code depends on no side}
    exhaustive:
      default-signifies-exhaustive: true
    gocognit:
      min-complexity: 30
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [example.com/coredns-upstreams]
