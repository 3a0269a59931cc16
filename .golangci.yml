version: "2"
run:
  build-tags: [e2e]
  allow-parallel-runners: true
linters:
  default: standard
  enable: [copyloopvar, misspell, nolintlint, unconvert]
  exclusions:
    presets: [std-error-handling]
  settings:
    misspell:
      # The spelling that ported code uses.
      ignore-rules: [controllor]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
