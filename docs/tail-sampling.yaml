# A Jaeger 2 with tail sampling, which lets through what the flight recorder kept. See collector.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317"}
      http: {endpoint: "127.0.0.1:4318"}
processors:
  filter/sampled:
    traces:
      span: ['attributes["rangebridge.unsampled"] == true'] # drops what matches
  filter/unsampled:
    traces:
      span: ['attributes["rangebridge.unsampled"] != true']
  tail_sampling:
    decision_wait: 10s
    policies:
      - {name: kept, type: ottl_condition, ottl_condition: {span: ['attributes["rangebridge.kept"] != nil']}}
      - {name: errors, type: status_code, status_code: {status_codes: [ERROR]}} # and your other policies
exporters:
  jaeger_storage_exporter: {trace_storage: memory}
extensions:
  jaeger_storage:
    backends:
      memory: {memory: {max_traces: 100000}}
  jaeger_query:
    storage: {traces: memory}
    enable_tracing: false
    http: {endpoint: "127.0.0.1:16686"}
    grpc: {endpoint: "127.0.0.1:16685"}
service:
  extensions: [jaeger_storage, jaeger_query]
  pipelines:
    traces: {receivers: [otlp], processors: [filter/sampled, tail_sampling], exporters: [jaeger_storage_exporter]}
    traces/kept: {receivers: [otlp], processors: [filter/unsampled], exporters: [jaeger_storage_exporter]}
  telemetry:
    metrics: {level: none}
    logs: {level: error}
