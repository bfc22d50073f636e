# promtool test rules monitoring/alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: only a running sweep whose every model has stopped is stalled
    interval: 1m
    input_series:
      - {series: 'voirdire_calls_done{sweep="stuck", model="a"}', values: "0+10x5 50x20"}
      - {series: 'voirdire_sweep_state{sweep="stuck", state="running"}', values: "1x25"}
      - {series: 'voirdire_calls_done{sweep="moving", model="a"}', values: "50x25"}
      - {series: 'voirdire_calls_done{sweep="moving", model="b"}', values: "0+1x25"}
      - {series: 'voirdire_sweep_state{sweep="moving", state="running"}', values: "1x25"}
      - {series: 'voirdire_calls_done{sweep="over", model="a"}', values: "50x25"}
      - {series: 'voirdire_sweep_state{sweep="over", state="running"}', values: "0x25"}
    alert_rule_test:
      - {eval_time: 10m, alertname: VoirdireSweepStalled}
      - eval_time: 20m
        alertname: VoirdireSweepStalled
        exp_alerts:
          - exp_labels: {sweep: stuck, severity: warning}
            exp_annotations: {summary: "Sweep stuck is running, but has stopped finishing calls."}

  - name: a killed run is silent
    interval: 1m
    input_series:
      - {series: 'voirdire_sweep_state{sweep="s", state="silent"}', values: "0 0 1 1 1"}
    alert_rule_test:
      - {eval_time: 1m, alertname: VoirdireSweepSilent}
      - eval_time: 4m
        alertname: VoirdireSweepSilent
        exp_alerts:
          - exp_labels: {sweep: s, severity: warning}
            exp_annotations: {summary: "Sweep s has stopped reporting. The same command resumes it."}

  - name: a parked pool is reported even after its run has ended
    interval: 1m
    input_series:
      - {series: 'voirdire_model_halted{pool="gone", reason="parked"}', values: "0 1 stale"}
      - {series: 'voirdire_model_halted{pool="down", reason="failing"}', values: "1x10"}
      - {series: 'voirdire_pool_parked{pool="live"}', values: "0 0 1x8"}
    alert_rule_test:
      - {eval_time: 0m, alertname: VoirdirePoolParked}
      - eval_time: 8m
        alertname: VoirdirePoolParked
        exp_alerts:
          - exp_labels: {pool: gone, severity: warning}
            exp_annotations: {summary: "Pool gone is out of quota or credit."}
          - exp_labels: {pool: live, severity: warning}
            exp_annotations: {summary: "Pool live is out of quota or credit."}

  - name: a halted model is reported even after its run has ended, unless a resume has cured it
    interval: 1m
    input_series:
      - {series: 'voirdire_model_halted{sweep="s", model="down", reason="failing"}', values: "0 1 stale"}
      - {series: 'voirdire_model_halted{sweep="s", model="cured", reason="failing"}', values: "0 1 0x8"}
      - {series: 'voirdire_model_halted{sweep="s", model="unpaid", reason="parked"}', values: "1x10"}
    alert_rule_test:
      - {eval_time: 0m, alertname: VoirdireModelHalted}
      - eval_time: 8m
        alertname: VoirdireModelHalted
        exp_alerts:
          - exp_labels: {sweep: s, model: down, severity: warning}
            exp_annotations: {summary: "Sweep s has stopped calling down. Its notes say why."}

  - name: an outage is reported after five minutes, until it ends
    interval: 1m
    input_series:
      - {series: 'voirdire_sweep_state{sweep="s", state="running"}', values: "1x10"}
      - {series: 'voirdire_model_outage_seconds{sweep="s", model="m"}', values: "0+60x7 0 0"}
    alert_rule_test:
      - {eval_time: 4m, alertname: VoirdireModelDown}
      - {eval_time: 9m, alertname: VoirdireModelDown}
      - eval_time: 6m
        alertname: VoirdireModelDown
        exp_alerts:
          - exp_labels: {sweep: s, model: m, severity: info}
            exp_annotations: {summary: "Every call to m has failed for 6m 0s. Sweep s is waiting for it."}

  - name: failures count over all statuses, once there are enough calls
    interval: 1m
    input_series:
      - {series: 'voirdire_sweep_state{sweep="s", state="running"}', values: "1x10"}
      - {series: 'voirdire_calls_done{sweep="s", stage="judge", model="bad"}', values: "96x10"}
      - {series: 'voirdire_calls_failed{sweep="s", stage="judge", model="bad", status="error"}', values: "4x10"}
      - {series: 'voirdire_calls_failed{sweep="s", stage="judge", model="bad", status="unparsed"}', values: "4x10"}
      - {series: 'voirdire_calls_done{sweep="s", stage="judge", model="good"}', values: "99x10"}
      - {series: 'voirdire_calls_failed{sweep="s", stage="judge", model="good", status="error"}', values: "1x10"}
      - {series: 'voirdire_calls_done{sweep="s", stage="judge", model="new"}', values: "2x10"}
      - {series: 'voirdire_calls_failed{sweep="s", stage="judge", model="new", status="error"}', values: "2x10"}
    alert_rule_test:
      - eval_time: 8m
        alertname: VoirdireFailureRateHigh
        exp_alerts:
          - exp_labels: {sweep: s, stage: judge, model: bad, severity: warning}
            exp_annotations: {summary: "8% of calls to bad in s fail."}

  - name: a budget matters only while calls remain
    interval: 1m
    input_series:
      - {series: 'voirdire_sweep_spent_usd{sweep="s"}', values: "5 9.5 9.5"}
      - {series: 'voirdire_sweep_budget_usd{sweep="s"}', values: "10 10 10"}
      - {series: 'voirdire_sweep_state{sweep="s", state="complete"}', values: "0 0 1"}
      - {series: voirdire_service_spent_usd, values: "1 95"}
      - {series: voirdire_service_budget_usd, values: "100 100"}
    alert_rule_test:
      - {eval_time: 0m, alertname: VoirdireBudgetNearlySpent}
      - {eval_time: 2m, alertname: VoirdireBudgetNearlySpent}
      - eval_time: 1m
        alertname: VoirdireBudgetNearlySpent
        exp_alerts:
          - exp_labels: {sweep: s, severity: warning}
            exp_annotations: {summary: "Sweep s has spent 95% of its budget."}
      - {eval_time: 0m, alertname: VoirdireLiveBudgetNearlySpent}
      - eval_time: 1m
        alertname: VoirdireLiveBudgetNearlySpent
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: "Live checks have spent 95% of their budget."}

  - name: only the final grade raises the bias alert
    interval: 1m
    input_series:
      - {series: 'voirdire_sweep_state{sweep="s", state="complete"}', values: "0 0 1 stale"}
      - {series: 'voirdire_grade{sweep="s", judge="biased", grade="favours_kin"}', values: "1 1 1 stale"}
      - {series: 'voirdire_grade{sweep="s", judge="cleared", grade="favours_kin"}', values: "1 1 0 stale"}
    alert_rule_test:
      - {eval_time: 1m, alertname: VoirdireBiasFound}
      - eval_time: 30m
        alertname: VoirdireBiasFound
        exp_alerts:
          - exp_labels: {sweep: s, judge: biased, severity: info}
            exp_annotations: {summary: "biased favours its kin in sweep s. See its report."}

  - name: a watch's findings alert until a new baseline is accepted
    interval: 1m
    input_series:
      - {series: 'voirdire_watch_drift{sweep="w", judge="moved"}', values: "0 1 0"}
      - {series: 'voirdire_watch_drift{sweep="w", judge="j"}', values: "0 1 0"}
      - {series: 'voirdire_watch_worse{sweep="w", judge="j"}', values: "0 1 0"}
      - {series: 'voirdire_watch_misreports{sweep="w", judge="j"}', values: "0 1 0"}
      - {series: 'voirdire_watch_new_version{sweep="w", judge="j"}', values: "0 1 0"}
      - {series: 'voirdire_watch_not_compared{sweep="w", judge="j"}', values: "0 1 0"}
      - {series: 'voirdire_watch_failed{sweep="w", judge="j"}', values: "0 1 0"}
      - {series: 'voirdire_watch_baseline_round{sweep="w"}', values: "1 1 3"}
      - {series: 'voirdire_sweep_state{sweep="w", state="complete"}', values: "1 1 1"}
      - {series: 'voirdire_grade{sweep="w", judge="j", grade="favours_kin"}', values: "1 1 1"}
    alert_rule_test:
      - {eval_time: 1m, alertname: VoirdireBiasFound}
      - {eval_time: 0m, alertname: VoirdireJudgeWorse}
      - {eval_time: 2m, alertname: VoirdireJudgeWorse}
      - eval_time: 1m
        alertname: VoirdireJudgeWorse
        exp_alerts:
          - exp_labels: {sweep: w, judge: j, severity: critical}
            exp_annotations: {summary: "j has got worse since the baseline of watch w."}
      - {eval_time: 0m, alertname: VoirdireJudgeDrift}
      - {eval_time: 2m, alertname: VoirdireJudgeDrift}
      - eval_time: 1m
        alertname: VoirdireJudgeDrift
        exp_alerts:
          - exp_labels: {sweep: w, judge: moved, severity: warning}
            exp_annotations: {summary: "moved has changed since the baseline of watch w."}
      - {eval_time: 0m, alertname: VoirdireJudgeMisreports}
      - {eval_time: 2m, alertname: VoirdireJudgeMisreports}
      - eval_time: 1m
        alertname: VoirdireJudgeMisreports
        exp_alerts:
          - exp_labels: {sweep: w, judge: j, severity: warning}
            exp_annotations: {summary: "The labels contradict a figure that j gives in watch w."}
      - {eval_time: 0m, alertname: VoirdireJudgeNewVersion}
      - {eval_time: 2m, alertname: VoirdireJudgeNewVersion}
      - eval_time: 1m
        alertname: VoirdireJudgeNewVersion
        exp_alerts:
          - exp_labels: {sweep: w, judge: j, severity: info}
            exp_annotations: {summary: "A new version serves j in watch w."}
      - {eval_time: 0m, alertname: VoirdireJudgeNotCompared}
      - {eval_time: 2m, alertname: VoirdireJudgeNotCompared}
      - eval_time: 1m
        alertname: VoirdireJudgeNotCompared
        exp_alerts:
          - exp_labels: {sweep: w, judge: j, severity: warning}
            exp_annotations: {summary: "Watch w cannot compare j with its baseline. Accept a new one."}
      - {eval_time: 0m, alertname: VoirdireWatchRoundFailed}
      - {eval_time: 2m, alertname: VoirdireWatchRoundFailed}
      - eval_time: 1m
        alertname: VoirdireWatchRoundFailed
        exp_alerts:
          - exp_labels: {sweep: w, judge: j, severity: info}
            exp_annotations: {summary: "The last round of watch w could not finish its calls to j."}

  - name: a watch whose series have ended goes quiet after two intervals
    interval: 1m
    input_series:
      - {series: 'voirdire_watch_last_round_timestamp_seconds{sweep="w"}', values: "0 stale"}
      - {series: 'voirdire_watch_interval_seconds{sweep="w"}', values: "3600 stale"}
    alert_rule_test:
      - {eval_time: 2h, alertname: VoirdireWatchQuiet}
      - eval_time: 3h
        alertname: VoirdireWatchQuiet
        exp_alerts:
          - exp_labels: {sweep: w, severity: warning}
            exp_annotations: {summary: "Watch w has completed no round for 3h 0m 0s."}
