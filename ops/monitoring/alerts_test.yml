# For `promtool test rules`: each alert is quiet while all is well, and then fires.
rule_files: [prometheus/alerts.yml]
evaluation_interval: 1m
tests:
  - name: the only worker goes
    interval: 1m
    input_series:
      - {series: 'up{job="stimmung"}', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: StimmungNoWorker, exp_alerts: []}
      - eval_time: 15m
        alertname: StimmungNoWorker
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No worker answers, so posts wait in Kafka."}

  - name: a worker restarts over and over
    interval: 1m
    input_series:
      - {series: 'up{job="stimmung", instance="a"}', values: 1x10 0 1 0 0 1 0 1 0 0 1}
    alert_rule_test:
      - {eval_time: 10m, alertname: StimmungWorkerFailing, exp_alerts: []}
      - eval_time: 19m
        alertname: StimmungWorkerFailing
        exp_alerts:
          - exp_labels: {severity: critical, job: stimmung, instance: a}
            exp_annotations: {summary: "a is stuck, down or restarting."}

  - name: a worker is stuck
    interval: 1m
    input_series:
      - {series: 'stimmung_healthy{instance="a"}', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: StimmungWorkerFailing, exp_alerts: []}
      - eval_time: 15m
        alertname: StimmungWorkerFailing
        exp_alerts:
          - exp_labels: {severity: critical, instance: a}
            exp_annotations: {summary: "a is stuck, down or restarting."}

  - name: a steady lag starts to grow
    interval: 1m
    input_series:
      - {series: 'stimmung_lag_records{topic="raw"}', values: 5000x20 5000+2000x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: StimmungLagGrowing, exp_alerts: []}
      - eval_time: 35m
        alertname: StimmungLagGrowing
        exp_alerts:
          - exp_labels: {severity: warning, topic: raw}
            exp_annotations: {summary: "The workers fall further behind on raw."}

  - name: posts become slow
    interval: 1m
    input_series:
      - {series: 'stimmung_latency_seconds_bucket{le="10"}', values: 0+60x20 1200x20}
      - {series: 'stimmung_latency_seconds_bucket{le="60"}', values: 0+60x40}
      - {series: 'stimmung_latency_seconds_bucket{le="+Inf"}', values: 0+60x40}
    alert_rule_test:
      - {eval_time: 20m, alertname: StimmungLatencyHigh, exp_alerts: []}
      - eval_time: 35m
        alertname: StimmungLatencyHigh
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Posts take more than ten seconds from raw to labels."}

  - name: rare dead letters become common
    interval: 1m
    input_series:
      - {series: 'stimmung_messages_total{stage="normalizer"}', values: 0+1000x40}
      - {series: 'stimmung_dead_letters_total{stage="normalizer"}', values: 0+1x20 20+50x20}
    alert_rule_test:
      - {eval_time: 20m, alertname: StimmungDeadLetters, exp_alerts: []}
      - eval_time: 35m
        alertname: StimmungDeadLetters
        exp_alerts:
          - exp_labels: {severity: warning, stage: normalizer}
            exp_annotations: {summary: "The normalizer sets aside more than one record in a hundred."}

  - name: Redis goes
    interval: 1m
    input_series:
      - {series: 'stimmung_redis_up', values: 1x10 0x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: StimmungRedisAway, exp_alerts: []}
      - eval_time: 15m
        alertname: StimmungRedisAway
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "A worker cannot use Redis, so feedback waits in Kafka."}

  - name: Redis comes back, and no learner
    interval: 1m
    input_series:
      - {series: 'stimmung_redis_up', values: 0x10 1x10}
      - {series: 'stimmung_learner_active', values: 0x21}
    alert_rule_test:
      - {eval_time: 10m, alertname: StimmungNoLearner, exp_alerts: []}
      - eval_time: 15m
        alertname: StimmungNoLearner
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "No worker holds the learner's lease."}

  - name: Redis is emptied
    interval: 1m
    input_series:
      - {series: 'stimmung_recoveries_total', values: 0x10 1x10}
    alert_rule_test:
      - {eval_time: 10m, alertname: StimmungStateLost, exp_alerts: []}
      - eval_time: 15m
        alertname: StimmungStateLost
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Redis has lost state, and the learner has gone back to the topics."}

  - name: quality drops
    interval: 1m
    input_series:
      - {series: 'stimmung_rolling_f1{lang="de", average="macro"}', values: 0.7x100 0.4x30}
      - {series: 'stimmung_rolling_labels{lang="de"}', values: 1000x131}
    alert_rule_test:
      - {eval_time: 100m, alertname: StimmungQualityDropped, exp_alerts: []}
      - eval_time: 120m
        alertname: StimmungQualityDropped
        exp_alerts:
          - exp_labels: {severity: warning, lang: de}
            exp_annotations: {summary: "Rolling macro-F1 (de) is over 0.1 below its mean of a day."}
