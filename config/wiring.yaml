# The default wiring. A box's own `plugins:` and `hooks:` are laid over it, so there is no need to edit it.
# A hook that neither file covers is off.

plugins:
  source: {library: source}
  sealer: {library: sealer}
  landing: {library: landing}
  rollback: {library: rollback}
  watch: {library: watch}
  replica: {library: replica}
  archive: {library: archive}
  store-dir: {library: store-dir}
  store-s3: {library: store-s3}
  store-ssh: {library: store-ssh}
  registry: {library: registry}
  settings: {library: settings}
  builds: {library: builds}
  standby: {library: standby}
  evictor: {library: evictor}
  exporter: {library: exporter}
  pruner: {library: pruner}
  runtime-process: {library: runtime-process}
  event-log: {library: event-log}

hooks:
  source: source
  sealer: sealer
  landing: landing
  rollback: rollback
  watch: watch
  replica: replica
  archive: archive
  store: store-dir  # Here, and only here, a call about SCHEME:// goes to the entry store-SCHEME instead.
  registry: registry
  settings: settings
  builds: builds
  builds.refresh: {plugin: builds, timeout: 5s}
  standby: standby
  eviction: evictor
  export: exporter
  prune: pruner
  runtime: runtime-process
  log_event: [event-log]
  progress: core
  read_ahead: core
  resend_routes: core
  wake: core
