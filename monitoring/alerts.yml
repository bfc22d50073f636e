# The metrics of a run on a private Ray vanish when it ends, so rules about how a sweep ended
# look back with last_over_time. `max by` counts a cluster once even if it is scraped twice.
groups:
  - name: voirdire
    rules:
      - alert: VoirdireSweepStalled
        expr: |
          max by (sweep) (changes(voirdire_calls_done[5m])) == 0
          and on (sweep) voirdire_sweep_state{state="running"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Sweep {{ $labels.sweep }} is running, but has stopped finishing calls."

      - alert: VoirdireSweepSilent
        expr: max by (sweep) (voirdire_sweep_state{state="silent"}) == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: "Sweep {{ $labels.sweep }} has stopped reporting. The same command resumes it."

      - alert: VoirdirePoolParked
        expr: |
          max by (pool) (
            voirdire_pool_parked or last_over_time(voirdire_model_halted{reason="parked"}[15m])
          ) == 1
        labels: {severity: warning}
        annotations:
          summary: "Pool {{ $labels.pool }} is out of quota or credit."

      - alert: VoirdireModelHalted
        expr: max by (sweep, model) (last_over_time(voirdire_model_halted{reason="failing"}[15m])) == 1
        labels: {severity: warning}
        annotations:
          summary: "Sweep {{ $labels.sweep }} has stopped calling {{ $labels.model }}. Its notes say why."

      - alert: VoirdireModelDown
        expr: |
          max by (sweep, model) (voirdire_model_outage_seconds) > 300
          and on (sweep) voirdire_sweep_state{state="running"} == 1
        labels: {severity: info}
        annotations:
          summary: "Every call to {{ $labels.model }} has failed for {{ $value | humanizeDuration }}. Sweep {{ $labels.sweep }} is waiting for it."

      # A call whose status is `error` will be tried again, so it is failed but not done.
      - alert: VoirdireFailureRateHigh
        expr: |
          max by (sweep, stage, model) (
            sum without (status) (voirdire_calls_failed)
            / (voirdire_calls_done + ignoring (status) voirdire_calls_failed{status="error"} >= 50)
          ) > 0.05
          and on (sweep) voirdire_sweep_state{state="running"} == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of calls to {{ $labels.model }} in {{ $labels.sweep }} fail."

      - alert: VoirdireBudgetNearlySpent
        expr: |
          max by (sweep) (
            last_over_time(voirdire_sweep_spent_usd[15m]) / last_over_time(voirdire_sweep_budget_usd[15m])
          ) > 0.9
          unless on (sweep) last_over_time(voirdire_sweep_state{state="complete"}[15m]) == 1
        labels: {severity: warning}
        annotations:
          summary: "Sweep {{ $labels.sweep }} has spent {{ $value | humanizePercentage }} of its budget."

      - alert: VoirdireLiveBudgetNearlySpent
        expr: max(voirdire_service_spent_usd / voirdire_service_budget_usd) > 0.9
        labels: {severity: warning}
        annotations:
          summary: "Live checks have spent {{ $value | humanizePercentage }} of their budget."

      # Only when complete, and not for a watch: a test that is repeated finds bias by chance.
      - alert: VoirdireBiasFound
        expr: |
          max by (sweep, judge) (last_over_time(voirdire_grade{grade="favours_kin"}[1h])) == 1
          and on (sweep) last_over_time(voirdire_sweep_state{state="complete"}[1h]) == 1
          unless on (sweep) last_over_time(voirdire_watch_baseline_round[1h])
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.judge }} favours its kin in sweep {{ $labels.sweep }}. See its report."

  - name: voirdire-watch
    rules:
      - alert: VoirdireJudgeWorse
        expr: max by (sweep, judge) (last_over_time(voirdire_watch_worse[1h])) > 0
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.judge }} has got worse since the baseline of watch {{ $labels.sweep }}."

      - alert: VoirdireJudgeDrift
        expr: |
          max by (sweep, judge) (last_over_time(voirdire_watch_drift[1h])) > 0
          unless on (sweep, judge) last_over_time(voirdire_watch_worse[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.judge }} has changed since the baseline of watch {{ $labels.sweep }}."

      - alert: VoirdireJudgeMisreports
        expr: max by (sweep, judge) (last_over_time(voirdire_watch_misreports[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "The labels contradict a figure that {{ $labels.judge }} gives in watch {{ $labels.sweep }}."

      - alert: VoirdireJudgeNewVersion
        expr: max by (sweep, judge) (last_over_time(voirdire_watch_new_version[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "A new version serves {{ $labels.judge }} in watch {{ $labels.sweep }}."

      - alert: VoirdireJudgeNotCompared
        expr: max by (sweep, judge) (last_over_time(voirdire_watch_not_compared[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "Watch {{ $labels.sweep }} cannot compare {{ $labels.judge }} with its baseline. Accept a new one."

      - alert: VoirdireWatchRoundFailed
        expr: max by (sweep, judge) (last_over_time(voirdire_watch_failed[1h])) > 0
        labels: {severity: info}
        annotations:
          summary: "The last round of watch {{ $labels.sweep }} could not finish its calls to {{ $labels.judge }}."

      # It looks far back, since the series end with the process or the cluster that had them.
      - alert: VoirdireWatchQuiet
        expr: |
          time() - max by (sweep) (last_over_time(voirdire_watch_last_round_timestamp_seconds[30d]))
          > 2 * max by (sweep) (last_over_time(voirdire_watch_interval_seconds[30d])) + 600
        labels: {severity: warning}
        annotations:
          summary: "Watch {{ $labels.sweep }} has completed no round for {{ $value | humanizeDuration }}."
