# For Alertmanager. It mails every alert of alerts.yml, and also posts the critical ones to a webhook.
# Check your copy with `amtool check-config alertmanager.yml`.
global:
  smtp_smarthost: mail.example.org:587
  smtp_from: alertmanager@example.org
  # smtp_auth_username: alertmanager
  # smtp_auth_password_file: /etc/prometheus/smtp-password

route:
  receiver: mail
  # When a switch fails, one message lists all the servers behind it.
  group_by: [alertname]
  repeat_interval: 24h
  routes:
    - matchers: ['alertname =~ "Dragon.*"', 'severity = "critical"']
      receiver: mail-and-webhook
      repeat_interval: 4h

receivers:
  - name: mail
    email_configs: &mail
      - to: storage@example.org
        send_resolved: true
  - name: mail-and-webhook
    email_configs: *mail
    webhook_configs:
      - url: https://pager.example.org/hooks/dragon
