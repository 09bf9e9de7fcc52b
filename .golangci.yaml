version: "2"
run:
  timeout: 30m
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - gocritic
    - misspell
    - nilerr
    - nolintlint
    - revive
    - unconvert
    - unparam
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    depguard:
      rules:
        pkg:
          files: ["**/pkg/**"]
          deny:
            - {pkg: github.com/rollout-gate/rollout-gate/plugin, desc: imports run from plugin and webhook to pkg}
            - {pkg: github.com/rollout-gate/rollout-gate/webhook, desc: imports run from plugin and webhook to pkg}
        decisions:
          files: ["**/pkg/gate/**", "**/pkg/generation/**", "**/pkg/policy/**", "**/pkg/window/**", "**/pkg/placement/**", "**/pkg/upgrade/**"]
          deny:
            - {pkg: sigs.k8s.io/controller-runtime, desc: decisions hold no client}
            - {pkg: k8s.io/client-go, desc: decisions hold no client}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/rollout-gate/rollout-gate]
