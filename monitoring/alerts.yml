# Alerts for `fabcheck watch`. Scrape every host: only the one that leads tells of the fabric.
groups:
  - name: fabcheck-watch
    rules:
      # On findings, and not on lost probes, which a port's peers have too.
      - alert: FabricPortFault
        expr: max by (job, host, endpoint, cause) (fabcheck_watch_finding{severity="error", endpoint!=""})
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.cause }} on {{ $labels.endpoint }}"
      - alert: FabricLinkFault
        expr: max by (job, from, to, cause) (fabcheck_watch_link_finding{severity="error"})
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.cause }} on the link from {{ $labels.from }} to {{ $labels.to }}"
      - alert: FabricFault
        expr: max by (job, cause) (fabcheck_watch_finding{severity="error", endpoint=""})
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.cause }}, which no one port accounts for"
      - alert: FabricWarning
        expr: max by (job, host, endpoint, cause) (fabcheck_watch_finding{severity="warning"})
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.cause }} on {{ or $labels.endpoint "the fabric" }}'
      # Silence must not pass for health. The window holds two of the longest interval.
      - alert: FabricUnwatched
        expr: absent(fabcheck_watch_leader == 1) or (sum by (job) (changes(fabcheck_watch_intervals_total[20m])) == 0)
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "No host leads the watch, or its leader stands still"
