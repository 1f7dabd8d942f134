# For promtool test rules. A check without exp_alerts expects that the alert does not fire.
rule_files: [../../scripts/deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'dragon_probe_up{server="a"}'
        values: 1 0x10
      - series: 'dragon_probe_status{server="a"}'
        values: 0 2x10
      - series: 'dragon_probe_up{server="restarted"}'
        values: 1 0 1x9
      - series: 'dragon_probe_status{server="slow"}'
        values: 1x11
      - series: 'dragon_probe_status{server=""}'
        values: 3x11
      - series: 'up{job="dragon", instance="web"}'
        values: 0x11
      - series: 'up{job="other"}'
        values: 0x11
    alert_rule_test:
      - eval_time: 1m
        alertname: DragonServerDown
      - eval_time: 4m
        alertname: DragonServerDown
        exp_alerts:
          - exp_labels: {severity: critical, server: a}
            exp_annotations: {summary: The server a does not answer}
      - eval_time: 4m
        alertname: DragonScrapeFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: dragon, instance: web}
            exp_annotations: {summary: Prometheus cannot reach web}
      - eval_time: 9m
        alertname: DragonProbeFailing
        exp_alerts:
          - exp_labels: {severity: warning, server: slow}
            exp_annotations: {summary: dragon-probe reports a problem with slow}
          - exp_labels: {severity: warning}
            exp_annotations: {summary: dragon-probe reports a problem with its own run}

  - interval: 1m
    input_series:
      - series: 'dragon_probe_timestamp_seconds{instance="stopped"}'
        values: 0x30
      - series: 'dragon_probe_timestamp_seconds{instance="running"}'
        values: 0+60x30
    alert_rule_test:
      - eval_time: 10m
        alertname: DragonProbeStale
      - eval_time: 20m
        alertname: DragonProbeStale
        exp_alerts:
          - exp_labels: {severity: warning, instance: stopped}
            exp_annotations: {summary: dragon-probe on stopped has stopped updating its figures}

  - interval: 1m
    input_series:
      - series: 'dragon_device_healthy{server="a", device="gpu0"}'
        values: 1 0x10
      - series: 'dragon_device_healthy{server="a", device="gpu1"}'
        values: 1x11
      - series: 'dragon_probe_status{server="a"}'
        values: 0 1x10
      - series: 'dragon_device_temperature_celsius{instance="b", device="gpu0"}'
        values: 90x11
      - series: 'dragon_device_temperature_celsius{instance="b", device="gpu1"}'
        values: 70 90 70x9
    alert_rule_test:
      - eval_time: 9m
        alertname: DragonDeviceWithdrawn
        exp_alerts:
          - exp_labels: {severity: critical, server: a, device: gpu0}
            exp_annotations: {summary: gpu0 on a is withdrawn}
      - eval_time: 9m
        alertname: DragonProbeFailing
      - eval_time: 9m
        alertname: DragonGpuHot
        exp_alerts:
          - exp_labels: {severity: warning, instance: b, device: gpu0}
            exp_annotations: {summary: gpu0 on b is at 90 C}

  - interval: 1m
    input_series:
      - series: 'dragon_device_errors_total{server="rising"}'
        values: 0+1x30
      - series: 'dragon_device_errors_total{server="once"}'
        values: 0x5 1x24
      - series: 'dragon_request_errors_total{instance="b"}'
        values: 0+1x30
    alert_rule_test:
      - eval_time: 19m
        alertname: DragonErrorsRising
        exp_alerts:
          - exp_labels: {severity: warning, server: rising}
            exp_annotations: {summary: Errors keep occurring on rising}
          - exp_labels: {severity: warning, instance: b}
            exp_annotations: {summary: Errors keep occurring on b}

  - interval: 1m
    input_series:
      - series: 'dragon_audit_findings{root="/data", class="CORRUPT"}'
        values: 0 2
      - series: 'dragon_audit_findings{database="db", class="MISSING"}'
        values: 0 3
    alert_rule_test:
      - eval_time: 0m
        alertname: DragonAuditDamage
      - eval_time: 0m
        alertname: DragonAuditFinding
      - eval_time: 1m
        alertname: DragonAuditDamage
        exp_alerts:
          - exp_labels: {severity: critical, root: /data, class: CORRUPT}
            exp_annotations: {summary: The audit of /data has 2 CORRUPT}
      - eval_time: 1m
        alertname: DragonAuditFinding
        exp_alerts:
          - exp_labels: {severity: warning, database: db, class: MISSING}
            exp_annotations: {summary: The audit of db has 3 MISSING}

  - interval: 1m
    input_series:
      - series: 'dragon_audit_overdue{root="late"}'
        values: 1
      - series: 'dragon_audit_overdue_files{root="late"}'
        values: 7
      - series: 'dragon_audit_oldest_verification_timestamp_seconds{root="old"}'
        values: -3000000
      - series: 'dragon_audit_oldest_verification_timestamp_seconds{root="lenient"}'
        values: -3000000
      - series: 'dragon_audit_overdue_files{root="lenient"}'
        values: 0
    alert_rule_test:
      - eval_time: 0m
        alertname: DragonAuditOverdue
        exp_alerts:
          - exp_labels: {severity: warning, root: late}
            exp_annotations: {summary: The audit of late is overdue}
          - exp_labels: {severity: warning, root: old}
            exp_annotations: {summary: The audit of old is overdue}

  - interval: 1m
    input_series:
      - series: 'dragon_audit_up{root="lost"}'
        values: 0x30
      - series: 'dragon_audit_timestamp_seconds{root="stale"}'
        values: -9000x30
      - series: 'dragon_audit_timestamp_seconds{root="well"}'
        values: 0+60x30
    alert_rule_test:
      - eval_time: 25m
        alertname: DragonAuditUnknown
        exp_alerts:
          - exp_labels: {severity: warning, root: lost}
            exp_annotations: {summary: There is no recent summary of the audit of lost}
          - exp_labels: {severity: warning, root: stale}
            exp_annotations: {summary: There is no recent summary of the audit of stale}

  - interval: 1m
    input_series:
      - series: 'dragon_probe_up{server="flapping"}'
        values: 0 1 0 1 0 1 0 1x23
      - series: 'dragon_probe_up{server="gone"}'
        values: 1 1 stale
      - series: 'dragon_probe_status{server="wrong"}'
        values: 2x30
      - series: 'dragon_probe_up{server="down"}'
        values: 0x30
      - series: 'dragon_probe_status{server="down"}'
        values: 2x30
    alert_rule_test:
      - eval_time: 10m
        alertname: DragonServerFlapping
        exp_alerts:
          - exp_labels: {severity: warning, server: flapping}
            exp_annotations: {summary: The server flapping keeps going down}
      - eval_time: 10m
        alertname: DragonServerCritical
        exp_alerts:
          - exp_labels: {severity: critical, server: wrong}
            exp_annotations: {summary: dragon-probe reports CRITICAL for wrong}
      - eval_time: 10m
        alertname: DragonMetricsGone
      - eval_time: 25m
        alertname: DragonMetricsGone
        exp_alerts:
          - exp_labels: {severity: warning, server: gone}
            exp_annotations: {summary: There are no more metrics about gone}

  - interval: 1m
    input_series:
      - series: 'dragon_audit_missing_damaged_files{root="a"}'
        values: 1
      - series: 'dragon_audit_last_run_timestamp_seconds{root="a"}'
        values: -700000
      - series: 'dragon_audit_last_run_timestamp_seconds{root="long"}'
        values: -700000
      - series: 'dragon_audit_running{root="long"}'
        values: 1
      - series: 'dragon_audit_listed{root="a"}'
        values: 0x3000
    alert_rule_test:
      - eval_time: 0m
        alertname: DragonAuditDamage
        exp_alerts:
          - exp_labels: {severity: critical, root: a, class: "damaged, then MISSING"}
            exp_annotations: {summary: "The audit of a has 1 damaged, then MISSING"}
      - eval_time: 0m
        alertname: DragonAuditNotRunning
        exp_alerts:
          - exp_labels: {severity: warning, root: a}
            exp_annotations: {summary: The audit of a has not run for over a week}
      - eval_time: 1d
        alertname: DragonAuditUnfinished
      - eval_time: 49h
        alertname: DragonAuditUnfinished
        exp_alerts:
          - exp_labels: {severity: warning, root: a}
            exp_annotations: {summary: The audit of a has not finished its first listing}
