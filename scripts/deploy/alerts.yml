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

      - alert: DragonServerFlapping
        expr: changes(dragon_probe_up[30m]) > 5
        labels: {severity: warning}
        annotations:
          summary: "The server {{ $labels.server }} keeps going down"

      # Too few GPUs, wrong digests, or a round trip beyond -c.
      - alert: DragonServerCritical
        expr: dragon_probe_status == 2 unless dragon_probe_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: 'dragon-probe reports CRITICAL for {{ or $labels.server "its search for servers" }}'

      # A configured GPU that is absent, a round trip beyond -w, or an error in the probe's settings.
      - alert: DragonProbeFailing
        expr: |
          (dragon_probe_status == 1 or dragon_probe_status == 3)
            unless on (instance, server) dragon_device_healthy == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: 'dragon-probe reports a problem with {{ or $labels.server "its own run" }}'

      # A file was deleted, or a server is no longer discovered. The alert ends after a day.
      - alert: DragonMetricsGone
        expr: |
          (max_over_time(dragon_probe_up[1d]) unless dragon_probe_up)
            or (max_over_time(dragon_audit_up[1d]) unless dragon_audit_up)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "There are no more metrics about {{ or $labels.server $labels.root $labels.database }}"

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
        expr: |
          dragon_audit_findings{class=~"CORRUPT|UNREADABLE|MASS-CHANGE"} > 0
            or label_replace(dragon_audit_missing_damaged_files, "class", "damaged, then MISSING", "", "") > 0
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

      # A run that cannot start, as when the tree is not mounted, is not recorded.
      - alert: DragonAuditNotRunning
        expr: time() - dragon_audit_last_run_timestamp_seconds > 8 * 86400 unless dragon_audit_running == 1
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ or $labels.root $labels.database }} has not run for over a week"

      - alert: DragonAuditUnfinished
        expr: dragon_audit_listed == 0
        for: 2d
        labels: {severity: warning}
        annotations:
          summary: "The audit of {{ or $labels.root $labels.database }} has not finished its first listing"

      - alert: DragonAuditUnknown
        expr: dragon_audit_up == 0 or time() - dragon_audit_timestamp_seconds > 2 * 3600
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "There is no recent summary of the audit of {{ or $labels.root $labels.database }}"
