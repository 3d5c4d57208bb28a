# Example Prometheus rules. They assume that the scrape job is named hopcount.
groups:
  - name: hopcount
    rules:
      - alert: HopcountDropsClicks
        expr: increase(hopcount_dropped_clicks_total[5m]) > 0
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} answers clicks that it cannot keep: {{ $labels.reason }}"

      - alert: HopcountSpoolFilling
        expr: max by (instance) (hopcount_spool_bytes) > min by (instance) (hopcount_spool_limit_bytes) / 2
        labels: { severity: page }
        annotations:
          summary: "The spool on {{ $labels.instance }} is half full. Once full, it drops clicks"

      - alert: HopcountUnreachable
        expr: up{job="hopcount"} == 0
        for: 2m
        labels: { severity: page }
        annotations:
          summary: "{{ $labels.instance }} cannot be scraped"

      - alert: HopcountRefusesVisitors
        # A refused prefetch is a 503 too, so a few are normal.
        expr: >
          sum(rate(hopcount_answers_total{status="503"}[5m]))
          / sum(rate(hopcount_answers_total[5m])) > 0.1
        for: 5m
        labels: { severity: page }
        annotations:
          summary: "{{ $value | humanizePercentage }} of visits get 503. Check the link database"

      - alert: HopcountSpoolStuck
        expr: hopcount_spool_age_seconds > 120
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "Clicks on {{ $labels.instance }} have waited {{ $value | humanizeDuration }}"

      - alert: HopcountStreamBehind
        # A healthy stage is often a few segments behind, but keeps getting close to the end.
        expr: min_over_time(hopcount_consumer_lag[10m]) > 100
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.stage }} stage must catch up before Kafka's retention ends"

      - alert: HopcountStoreDown
        expr: hopcount_store_up == 0
        for: 1m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.store }}"

      - alert: HopcountProcessDown
        expr: hopcount_process_up == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.process }} on {{ $labels.instance }} does not come back. See its log"

      - alert: HopcountDeadLetters
        expr: increase(hopcount_dead_letters_total[1h]) > 0
        labels: { severity: warning }
        annotations:
          summary: "Some clicks could not be processed. Run `hopcount dead-letters`"

      - alert: HopcountJobFails
        expr: hopcount_job_up == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.task }} job on {{ $labels.instance }} keeps failing. See its log"

      - alert: HopcountSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(hopcount_answer_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "One answer in a hundred takes {{ $value | humanizeDuration }} or more"
