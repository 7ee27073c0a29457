# promtool test rules alerts_test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a port's alert is for the culprit, and ends with its finding
    interval: 1m
    input_series:
      - series: fabcheck_watch_finding{job="w",instance="a",cause="loss",severity="error",host="c",endpoint="c/mlx5_1"}
        values: _ 1 1 stale
      - series: fabcheck_watch_lost_probes_total{job="w",instance="a",host="b",endpoint="b/mlx5_1",direction="out"}
        values: 0+100x5
    alert_rule_test:
      - {eval_time: 0m, alertname: FabricPortFault}
      - eval_time: 2m
        alertname: FabricPortFault
        exp_alerts:
          - exp_labels: {job: w, severity: critical, cause: loss, host: c, endpoint: c/mlx5_1}
            exp_annotations: {summary: loss on c/mlx5_1}
      - {eval_time: 2m, alertname: FabricFault}
      - {eval_time: 4m, alertname: FabricPortFault}
  - name: two leaders make one alert, and a link or the fabric names no port
    interval: 1m
    input_series:
      - series: fabcheck_watch_link_finding{job="w",instance="a",cause="loss",severity="error",from="x",to="y"}
        values: 1 1
      - series: fabcheck_watch_link_finding{job="w",instance="b",cause="loss",severity="error",from="x",to="y"}
        values: 1 1
      - series: fabcheck_watch_finding{job="w",instance="a",cause="outage",severity="error"}
        values: 1 1
    alert_rule_test:
      - eval_time: 1m
        alertname: FabricLinkFault
        exp_alerts:
          - exp_labels: {job: w, severity: critical, cause: loss, from: x, to: "y"}
            exp_annotations: {summary: loss on the link from x to y}
      - eval_time: 1m
        alertname: FabricFault
        exp_alerts:
          - exp_labels: {job: w, severity: critical, cause: outage}
            exp_annotations: {summary: "outage, which no one port accounts for"}
      - {eval_time: 1m, alertname: FabricPortFault}
  - name: a warning must last
    interval: 1m
    input_series:
      - series: fabcheck_watch_finding{job="w",cause="link_errors",severity="warning",host="c",endpoint="c"}
        values: 1x20
    alert_rule_test:
      - {eval_time: 10m, alertname: FabricWarning}
      - eval_time: 16m
        alertname: FabricWarning
        exp_alerts:
          - exp_labels: {job: w, severity: warning, cause: link_errors, host: c, endpoint: c}
            exp_annotations: {summary: link_errors on c}
  - name: a watch that stands still, and then one that has no leader
    interval: 1m
    input_series:
      - series: fabcheck_watch_leader{job="w"}
        values: 1x40 0x40
      - series: fabcheck_watch_intervals_total{job="w"}
        values: 0+6x10 60x29 stale
    alert_rule_test:
      - {eval_time: 10m, alertname: FabricUnwatched}
      - eval_time: 35m
        alertname: FabricUnwatched
        exp_alerts:
          - exp_labels: {job: w, severity: critical}
            exp_annotations: {summary: "No host leads the watch, or its leader stands still"}
      - eval_time: 75m
        alertname: FabricUnwatched
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No host leads the watch, or its leader stands still"}
