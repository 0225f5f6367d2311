# Written by `make deploy` from deploy/generate/rules.py. Make changes there.
apiVersion: 1
groups:
- name: evalmon-quality
  orgId: 1
  folder: evalmon
  interval: 30s
  rules:
  - uid: evalmon-degraded
    title: EvalmonDegraded
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(evalmon_degraded[10m]) == 1 unless evalmon_alert_learning == 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 0m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.model }} does worse than usual'
      description: On {{ $labels.instance }}, its AUC, its balanced accuracy or a class's recall has fallen
        further than its history makes plausible.
      runbook: docs/runbook.md#evalmondegraded
  - uid: evalmon-segment-degraded
    title: EvalmonSegmentDegraded
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          last_over_time(evalmon_segment_degraded[10m]) == 1
          unless ignoring (segment, value)
            (evalmon_degraded == 1 or evalmon_alert_learning == 1)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 0m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.model }} does worse where {{ $labels.segment }} is {{ $labels.value }}'
      description: On {{ $labels.instance }}, this segment does worse than usual, and the whole model
        does not.
      runbook: docs/runbook.md#evalmonsegmentdegraded
  - uid: evalmon-drift
    title: EvalmonDrift
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: last_over_time(evalmon_drift[10m]) == 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 0m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The scores or predictions of {{ $labels.model }} have moved
      description: On {{ $labels.instance }}, they are further from their usual distribution than its
        history makes plausible.
      runbook: docs/runbook.md#evalmondrift
  - uid: evalmon-below-floor
    title: EvalmonBelowFloor
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_floor_value and evalmon_below_floor == 1) + 0
          or NaN * last_over_time(((evalmon_floor_value and evalmon_below_floor == 1) + 0)[10m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The {{ $labels.metric }} of {{ $labels.model }} over {{ $labels.window }} is worse than
        its floor
      description: On {{ $labels.instance }}, it is {{ $values.A.Value | printf "%.4f" }}.
      runbook: docs/runbook.md#evalmonbelowfloor
  - uid: evalmon-still-learning
    title: EvalmonStillLearning
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (min_over_time(evalmon_alert_learning[1d]) == 1
          and evalmon_alert_learning
          and last_over_time(evalmon_alert_learning[1h] offset 1d)
          unless evalmon_results_withheld == 1) + 0
          or NaN * last_over_time(((min_over_time(evalmon_alert_learning[1d]) == 1
          and evalmon_alert_learning
          and last_over_time(evalmon_alert_learning[1h] offset 1d)
          unless evalmon_results_withheld == 1) + 0)[10m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 0m
    keepFiringFor: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: No fall of {{ $labels.model }} could be seen for a day
      description: On {{ $labels.instance }}, its alerts are still learning what is usual, so none of
        them can fire.
      runbook: docs/runbook.md#evalmonstilllearning
  - uid: evalmon-low-auc
    title: EvalmonLowAuc
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_roc_auc_high < on (model) group_left () evalmon:roc_auc:floor
          or (evalmon_roc_auc_high < 0.6 unless on (model) evalmon:roc_auc:floor)) + 0
          or NaN * last_over_time(((evalmon_roc_auc_high < on (model) group_left () evalmon:roc_auc:floor
          or (evalmon_roc_auc_high < 0.6 unless on (model) evalmon:roc_auc:floor)) + 0)[10m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The AUC of {{ $labels.model }} is below its floor
      description: In window {{ $labels.window }} on {{ $labels.instance }}, even the upper end of the
        AUC's 95% interval is only {{ $values.A.Value | printf "%.3f" }}.
      runbook: docs/runbook.md#evalmonlowauc
  - uid: evalmon-low-mcc
    title: EvalmonLowMcc
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_mcc_high < on (model) group_left () evalmon:mcc:floor
          or (evalmon_mcc_high < 0.1 unless on (model) evalmon:mcc:floor)) + 0
          or NaN * last_over_time(((evalmon_mcc_high < on (model) group_left () evalmon:mcc:floor
          or (evalmon_mcc_high < 0.1 unless on (model) evalmon:mcc:floor)) + 0)[10m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The MCC of {{ $labels.model }} is below its floor
      description: In window {{ $labels.window }} on {{ $labels.instance }}, even the upper end of the
        MCC's 95% interval is only {{ $values.A.Value | printf "%.3f" }}.
      runbook: docs/runbook.md#evalmonlowmcc
  - uid: evalmon-low-f1
    title: EvalmonLowF1
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_f1_high < on (model) group_left () evalmon:f1:floor
          or (evalmon_f1_high < 0.1 unless on (model) evalmon:f1:floor)) + 0
          or NaN * last_over_time(((evalmon_f1_high < on (model) group_left () evalmon:f1:floor
          or (evalmon_f1_high < 0.1 unless on (model) evalmon:f1:floor)) + 0)[10m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The F1 of {{ $labels.model }} is below its floor
      description: In window {{ $labels.window }} on {{ $labels.instance }}, even the upper end of the
        F1's 95% interval is only {{ $values.A.Value | printf "%.3f" }}.
      runbook: docs/runbook.md#evalmonlowf1
  - uid: evalmon-collapsed
    title: EvalmonCollapsed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (count without (predicted) (sum without (actual) (evalmon_confusion_events) > 0) == 1
          and evalmon_window_events * (
            1 - max without (actual, predicted) (evalmon_confusion_events)
              / sum without (actual, predicted) (evalmon_confusion_events)
          ) >= 30) + 0
          or NaN * last_over_time(((count without (predicted) (sum without (actual) (evalmon_confusion_events) > 0) == 1
          and evalmon_window_events * (
            1 - max without (actual, predicted) (evalmon_confusion_events)
              / sum without (actual, predicted) (evalmon_confusion_events)
          ) >= 30) + 0)[10m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 2m
    keepFiringFor: 10m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.model }} predicts one class for everything'
      description: In window {{ $labels.window }} on {{ $labels.instance }}, every prediction is the same
        class, while the true class varies.
      runbook: docs/runbook.md#evalmoncollapsed
- name: evalmon-data
  orgId: 1
  folder: evalmon
  interval: 30s
  rules:
  - uid: evalmon-results-withheld
    title: EvalmonResultsWithheld
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_results_withheld == 1) + 0
          or NaN * last_over_time(((evalmon_results_withheld == 1) + 0)[5m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 2m
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: The results of {{ $labels.model }} are withheld
      description: On {{ $labels.instance }}, many of its events are rejected or seem misread. The page
        says why.
      runbook: docs/runbook.md#evalmonresultswithheld
  - uid: evalmon-many-rejections
    title: EvalmonManyRejections
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          sum without (reason) (increase(evalmon_rejected_events_total[15m])) >= 10
          unless sum without (reason) (increase(evalmon_rejected_events_total[15m]))
            < 0.01 * sum without (model) (
              increase(evalmon_events_total[15m])
              + increase(evalmon_unlabelled_events_total[15m])
              + clamp_min(delta(evalmon_waiting_predictions[15m]), 0)
            )
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} rejects over 1% of its events'
      description: It rejected {{ $values.A.Value | printf "%.0f" }} in 15 minutes. What is left may be
        a biased sample.
      runbook: docs/runbook.md#evalmonmanyrejections
  - uid: evalmon-no-events
    title: EvalmonNoEvents
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (time() - evalmon_last_event_timestamp_seconds > 30 * 60 < 7 * 86400) + 0
          or NaN * last_over_time(((time() - evalmon_last_event_timestamp_seconds > 30 * 60 < 7 * 86400) + 0)[2m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 0m
    keepFiringFor: 2m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: No predictions come from {{ $labels.model }}
      description: The last one reached {{ $labels.instance }} {{ $values.A.Value | humanizeDuration }}
        ago.
      runbook: docs/runbook.md#evalmonnoevents
  - uid: evalmon-never-fed
    title: EvalmonNeverFed
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          evalmon_build_info
          unless on (job, instance) evalmon_last_event_timestamp_seconds
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 30m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} has never had a prediction'
      description: It has run for 30 minutes, and knows no model.
      runbook: docs/runbook.md#evalmonneverfed
  - uid: evalmon-no-labels
    title: EvalmonNoLabels
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (time() - evalmon_last_event_timestamp_seconds < 30 * 60
          and evalmon_last_event_timestamp_seconds offset 1d
          unless time() - evalmon_last_label_timestamp_seconds < 86400) + 0
          or NaN * last_over_time(((time() - evalmon_last_event_timestamp_seconds < 30 * 60
          and evalmon_last_event_timestamp_seconds offset 1d
          unless time() - evalmon_last_label_timestamp_seconds < 86400) + 0)[30m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 30m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: No labels come for {{ $labels.model }}
      description: Its predictions reach {{ $labels.instance }}, but none has had a label for a day.
      runbook: docs/runbook.md#evalmonnolabels
  - uid: evalmon-predictions-expiring
    title: EvalmonPredictionsExpiring
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          increase(evalmon_expired_predictions_total[1h])
            / (increase(evalmon_expired_predictions_total[1h]) + increase(evalmon_events_total[1h]))
            > 0.1
          and increase(evalmon_expired_predictions_total[1h]) >= 10
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 15m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: Predictions of {{ $labels.model }} expire without a label
      description: On {{ $labels.instance }}, {{ $values.A.Value | humanizePercentage }} of those whose
        wait ended in the last hour had no label.
      runbook: docs/runbook.md#evalmonpredictionsexpiring
  - uid: evalmon-source-down
    title: EvalmonSourceDown
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_source_up == 0) + 0
          or NaN * last_over_time(((evalmon_source_up == 0) + 0)[5m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} cannot read {{ $labels.source }}'
      description: It keeps trying, and will go on from where it stopped.
      runbook: docs/runbook.md#evalmonsourcedown
  - uid: evalmon-source-lag
    title: EvalmonSourceLag
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          ((evalmon_source_lag_messages > 1e5 and deriv(evalmon_source_lag_messages[10m]) >= 0)
          or (evalmon_source_lag_bytes > 5e7 and deriv(evalmon_source_lag_bytes[10m]) >= 0)) + 0
          or NaN * last_over_time((((evalmon_source_lag_messages > 1e5 and deriv(evalmon_source_lag_messages[10m]) >= 0)
          or (evalmon_source_lag_bytes > 5e7 and deriv(evalmon_source_lag_bytes[10m]) >= 0)) + 0)[5m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 10m
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} is behind on {{ $labels.source }}'
      description: '{{ $values.A.Value | humanize }} messages (of a topic) or bytes (of a file) are unread,
        and it is not catching up.'
      runbook: docs/runbook.md#evalmonsourcelag
- name: evalmon-monitor
  orgId: 1
  folder: evalmon
  interval: 30s
  rules:
  - uid: evalmon-down
    title: EvalmonDown
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          up{job=~".*evalmon.*"} == 0
          or (up == 0 and on (job, instance) last_over_time(evalmon_build_info[1d]))
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.instance }} is down'
      description: Prometheus cannot scrape it, so no alert on its models can fire.
      runbook: docs/runbook.md#evalmondown
  - uid: evalmon-absent
    title: EvalmonAbsent
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: absent(evalmon_build_info) and absent(up{job=~".*evalmon.*"})
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 10m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: Prometheus knows no evalmon
      description: It has no such target, so no alert on any model can fire.
      runbook: docs/runbook.md#evalmonabsent
  - uid: evalmon-model-unwatched
    title: EvalmonModelUnwatched
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          group by (model) (last_over_time(evalmon_events_total[1d]))
          unless group by (model) (evalmon_events_total)
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 15m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: No monitor reports {{ $labels.model }} any more
      description: One did within the last day.
      runbook: docs/runbook.md#evalmonmodelunwatched
  - uid: evalmon-overloaded
    title: EvalmonOverloaded
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: increase(evalmon_http_requests_total{code="429"}[5m]) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 10m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} turns senders away'
      description: It has answered 429 for 10 minutes. Senders that do not retry lose events.
      runbook: docs/runbook.md#evalmonoverloaded
  - uid: evalmon-store-failing
    title: EvalmonStoreFailing
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_store_failing == 1) + 0
          or NaN * last_over_time(((evalmon_store_failing == 1) + 0)[5m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 1m
    keepFiringFor: 5m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: '{{ $labels.instance }} cannot write its state'
      description: It takes no events until it can. Most often, the disk is full.
      runbook: docs/runbook.md#evalmonstorefailing
  - uid: evalmon-disk-filling
    title: EvalmonDiskFilling
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_disk_free_bytes < 256 * 2^20
          or (
            evalmon_disk_free_bytes and predict_linear(evalmon_disk_free_bytes[2h], 6 * 3600) < 0
          )) + 0
          or NaN * last_over_time(((evalmon_disk_free_bytes < 256 * 2^20
          or (
            evalmon_disk_free_bytes and predict_linear(evalmon_disk_free_bytes[2h], 6 * 3600) < 0
          )) + 0)[15m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 15m
    keepFiringFor: 15m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The disk of {{ $labels.instance }} is filling
      description: '{{ $values.A.Value | humanize1024 }}B are free: nearly nothing, or less than six hours''
        worth.'
      runbook: docs/runbook.md#evalmondiskfilling
  - uid: evalmon-state-near-limit
    title: EvalmonStateNearLimit
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: |-
          (evalmon_store_bytes / evalmon_store_limit_bytes > 0.9) + 0
          or NaN * last_over_time(((evalmon_store_bytes / evalmon_store_limit_bytes > 0.9) + 0)[15m:30s])
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 15m
    keepFiringFor: 15m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: The state of {{ $labels.instance }} is near its limit
      description: It is at {{ $values.A.Value | humanizePercentage }} of limits.state. At the limit,
        the oldest waiting predictions and labels are dropped.
      runbook: docs/runbook.md#evalmonstatenearlimit
  - uid: evalmon-dropping-waiting
    title: EvalmonDroppingWaiting
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: increase(evalmon_evicted_halves_total[30m]) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 0m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} drops predictions and labels that still wait'
      description: It dropped {{ $values.A.Value | printf "%.0f" }} in 30 minutes to stay within limits.state.
      runbook: docs/runbook.md#evalmondroppingwaiting
  - uid: evalmon-snapshots-failing
    title: EvalmonSnapshotsFailing
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: increase(evalmon_snapshot_failures_total[15m]) > 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 20m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: Snapshots fail on {{ $labels.instance }}
      description: Metrics and alerts go on, but there will be no picture of what changed.
      runbook: docs/runbook.md#evalmonsnapshotsfailing
- name: evalmon-fleet
  orgId: 1
  folder: evalmon
  interval: 30s
  rules:
  - uid: evalmon-member-down
    title: EvalmonMemberDown
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: evalmon_fleet_member_up == 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: warning
    annotations:
      summary: '{{ $labels.instance }} is missing its member {{ $labels.member }}'
      description: The member does not answer, or was left out, so the fleet's results lack its events.
      runbook: docs/runbook.md#evalmonmemberdown
  - uid: evalmon-partition-unowned
    title: EvalmonPartitionUnowned
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: evalmon_fleet_partition_owners == 0
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 5m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: No member of {{ $labels.instance }} reads partition {{ $labels.partition }} of {{ $labels.topic
        }}
      description: Its events are missing from the fleet's results.
      runbook: docs/runbook.md#evalmonpartitionunowned
  - uid: evalmon-partition-shared
    title: EvalmonPartitionShared
    condition: B
    data:
    - refId: A
      datasourceUid: prometheus
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: A
        expr: evalmon_fleet_partition_owners > 1
        instant: true
        range: false
    - refId: B
      datasourceUid: __expr__
      relativeTimeRange:
        from: 600
        to: 0
      model:
        refId: B
        type: math
        expression: is_number($A) || is_inf($A)
    for: 2m
    keepFiringFor: 0m
    missing_series_evals_to_resolve: 1
    noDataState: OK
    execErrState: Error
    labels:
      severity: critical
    annotations:
      summary: Several members of {{ $labels.instance }} read partition {{ $labels.partition }} of {{
        $labels.topic }}
      description: So that no event counts twice, the fleet leaves out all but one of them.
      runbook: docs/runbook.md#evalmonpartitionshared
