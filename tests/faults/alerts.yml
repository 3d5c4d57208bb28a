# For `promtool test rules`: every alert is silent on a healthy install and fires on a broken one.
rule_files: [../../deploy/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - { series: 'up{job="hopcount"}', values: 1x30 0x30 }
      - { series: 'hopcount_process_up{process="ship"}', values: 1x30 0x30 }
      - { series: 'hopcount_store_up{store="kafka"}', values: 1x30 0x30 }
      - { series: 'hopcount_dropped_clicks_total{reason="disk_full"}', values: 0x30 1+1x30 }
      - { series: hopcount_dead_letters_total, values: 0x30 1+1x30 }
      - { series: hopcount_spool_age_seconds, values: 0.2x30 60+60x30 }
      - { series: hopcount_spool_bytes, values: 4096x30 2000000000x30 }
      - { series: hopcount_spool_limit_bytes, values: 2147483648x60 }
      - { series: 'hopcount_job_up{task="retention"}', values: 1x30 0x30 }
      - { series: 'hopcount_consumer_lag{stage="store"}', values: 2x30 500+500x30 }
      - { series: 'hopcount_answers_total{status="302"}', values: 0+100x60 }
      - { series: 'hopcount_answers_total{status="503"}', values: 0x30 100+100x30 }
      - { series: 'hopcount_answer_seconds_bucket{le="0.05"}', values: 0+100x30 3000x30 }
      - { series: 'hopcount_answer_seconds_bucket{le="1.0"}', values: 0+100x60 }
      - { series: 'hopcount_answer_seconds_bucket{le="+Inf"}', values: 0+100x60 }
    promql_expr_test:
      - { expr: ALERTS, eval_time: 29m, exp_samples: [] }
      - expr: count(ALERTS{alertstate="firing"})
        eval_time: 59m
        exp_samples: [{ labels: "{}", value: 11 }]
