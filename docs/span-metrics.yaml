# A Jaeger 2 that stores every span, and makes metrics from the sampled ones only. See collector.md.
receivers:
  otlp:
    protocols:
      grpc: {endpoint: "127.0.0.1:4317"}
      http: {endpoint: "127.0.0.1:4318"}
processors:
  filter/sampled:
    traces:
      span: ['attributes["rangebridge.unsampled"] == true'] # drops what matches
connectors:
  spanmetrics: {metrics_flush_interval: 5s}
exporters:
  jaeger_storage_exporter: {trace_storage: memory}
  prometheus: {endpoint: "127.0.0.1:8889"}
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
    traces: {receivers: [otlp], exporters: [jaeger_storage_exporter]}
    traces/metrics: {receivers: [otlp], processors: [filter/sampled], exporters: [spanmetrics]}
    metrics: {receivers: [spanmetrics], exporters: [prometheus]}
  telemetry:
    metrics: {level: none}
    logs: {level: error}
