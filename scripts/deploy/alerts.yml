# Prometheus alert rules. Name this file under rule_files in prometheus.yml.
#
# They work with any of the sources in dragon-deploy(7): dragon-probe --web, dragon-serve --metrics,
# and the files that dragon-probe and dragon-audit write for the node exporter.
groups:
  - name: dragon-servers
    rules:
      - alert: DragonServerDown
        expr: dragon_probe_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The server {{ $labels.server }} does not answer"

      # This one needs the names of DRAGON's scrape jobs to start with "dragon".
      - alert: DragonScrapeFailing
        expr: up{job=~"dragon.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Prometheus cannot reach {{ $labels.instance }}"

      # A missing GPU, wrong digests, a slow round trip, or an error in the probe's own settings.
      - alert: DragonProbeFailing
        expr: |
          dragon_probe_status > 0
            unless dragon_probe_up == 0
            unless on (instance, server) dragon_device_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'dragon-probe reports a problem with {{ or $labels.server "its own run" }}'

      - alert: DragonProbeStale
        expr: time() - dragon_probe_timestamp_seconds > 15 * 60
        labels: {severity: warning}
        annotations:
          summary: "dragon-probe on {{ $labels.instance }} has stopped updating its figures"

      - alert: DragonDeviceWithdrawn
        expr: dragon_device_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.device }} on {{ or $labels.server $labels.instance }} is withdrawn"

      # nvidia-smi -q -d TEMPERATURE shows at what temperature a card slows down.
      - alert: DragonGpuHot
        expr: dragon_device_temperature_celsius >= 85
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ or $labels.server $labels.instance }} is at {{ $value }} C"

      # One error leaves the window before `for` has passed, so it takes several.
      - alert: DragonErrorsRising
        expr: |
          increase(dragon_device_errors_total[10m]) > 0
            or increase(dragon_request_errors_total[10m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Errors keep occurring on {{ or $labels.server $labels.instance }}"

  - name: dragon-audits
    rules:
      - alert: DragonAuditDamage
        expr: dragon_audit_findings{class=~"CORRUPT|UNREADABLE|MASS-CHANGE"} > 0
        labels: {severity: critical}
        annotations:
          summary: "The audit of {{ or $labels.root $labels.database }} has {{ $value }} {{ $labels.class }}"

      - alert: DragonAuditFinding
        expr: dragon_audit_findings{class!~"CORRUPT|UNREADABLE|MASS-CHANGE"} > 0
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ or $labels.root $labels.database }} has {{ $value }} {{ $labels.class }}"

      # Where the figures were made without --overdue, the limit is 30 days.
      - alert: DragonAuditOverdue
        expr: |
          dragon_audit_overdue > 0
            or dragon_audit_overdue_files > 0
            or (time() - dragon_audit_oldest_verification_timestamp_seconds > 30 * 86400
                unless dragon_audit_overdue_files)
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ or $labels.root $labels.database }} is overdue"

      - alert: DragonAuditUnknown
        expr: dragon_audit_up == 0 or time() - dragon_audit_timestamp_seconds > 2 * 3600
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "There is no recent summary of the audit of {{ or $labels.root $labels.database }}"
