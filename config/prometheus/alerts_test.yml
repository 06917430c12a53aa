# Run with `promtool test rules alerts_test.yml`. A sample is a minute; rules are
# evaluated at every fifth, which keeps the long cases quick. Each check lists
# every alert that fires at that moment, so a false one fails it too.
rule_files: [alerts.yml]
evaluation_interval: 5m

tests:
  - name: one of two clusters goes dark, and so does another job
    interval: 1m
    input_series:
      - {series: 'up{job="tfstate", instance="a"}', values: 1x9 0x30}
      - {series: 'up{job="tfstate", instance="b"}', values: 1x9 0x30}
      - {series: 'up{job="tfstate", instance="c"}', values: 1x9 0x30}
      - {series: 'up{job="tfstate-lab", instance="x"}', values: 1x40}
      - {series: 'up{job="node", instance="n"}', values: 0x40}
    promql_expr_test:
      - {eval_time: 14m, expr: &firing 'count without (alertstate) (ALERTS{alertstate="firing"})', exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDown", severity="critical", job="tfstate"}', value: 1}
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDown", severity="critical", job="tfstate"}', value: 1}

  - name: an election is no alarm, and a lost quorum is one
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x4 0 1x8 0x30}
      - {series: 'tfstate_ready{job="tfstate", instance="a"}', values: 1x4 0 1x8 0x30}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="a"}', values: 1x14 0x30}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="a"}', values: 3x40}
      - {series: 'tfstate_has_leader{job="tfstate-lab", instance="x"}', values: 1x40}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateNoLeader", severity="critical", job="tfstate"}', value: 1}
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateNoLeader", severity="critical", job="tfstate"}', value: 1}

  - name: an outside etcd stops answering its instances, which have no leader of their own
    interval: 1m
    input_series:
      - {series: 'tfstate_ready{job="tfstate", instance="a"}', values: 1x29 0x30}
      - {series: 'tfstate_ready{job="tfstate", instance="b"}', values: 1x29 0x30}
      - {series: 'etcd_server_has_leader{job="tfstate", instance="a"}', values: 0x60}
      - {series: 'etcd_server_has_leader{job="tfstate", instance="b"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - {eval_time: 34m, expr: *firing, exp_samples: []}
      - eval_time: 50m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateNotServing", severity="critical", job="tfstate"}', value: 1}

  - name: one of three members stays down
    interval: 1m
    input_series:
      - {series: 'up{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'up{job="tfstate", instance="b"}', values: 1x60}
      - {series: 'up{job="tfstate", instance="c"}', values: 1x9 0x29 1x20}
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x60}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="a"}', values: 3x60}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="b"}', values: 3x60}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="a"}', values: 1x9 0x29 1x20}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="b"}', values: 1x9 0x29 1x20}
    promql_expr_test:
      - {eval_time: 24m, expr: *firing, exp_samples: []}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateNoSpareMember", severity="warning", job="tfstate"}', value: 1}
          - {labels: '{alertname="TfstateMemberDown", severity="warning", job="tfstate", instance="c"}', value: 1}
      - {eval_time: 40m, expr: *firing, exp_samples: []}

  - name: a lone member never had a spare
    interval: 1m
    input_series:
      - {series: 'up{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="a"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a rolling upgrade, with four minutes for each member and no pause between
    interval: 1m
    input_series:
      - {series: 'up{job="tfstate", instance="a"}', values: 1x3 0x3 1x30}
      - {series: 'up{job="tfstate", instance="b"}', values: 1x7 0x3 1x30}
      - {series: 'up{job="tfstate", instance="c"}', values: 1x11 0x3 1x30}
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x30}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x30}
      - {series: 'tfstate_has_leader{job="tfstate", instance="c"}', values: 1x30}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="a"}', values: 3x30}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="b"}', values: 3x30}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="c"}', values: 3x30}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="a"}', values: 1x3 0x11 1x30}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="b"}', values: 1x3 0x11 1x30}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="c"}', values: 1x3 0x11 1x30}
      - {series: 'etcd_server_leader_changes_seen_total{job="tfstate", instance="a"}', values: 1x3 2x3 3x3 4x3 5x20}
      - {series: 'tfstate_build_info{job="tfstate", instance="c", version="1"}', values: 1x11 stale}
      - {series: 'tfstate_build_info{job="tfstate", instance="a", version="2"}', values: _x8 1x30}
    promql_expr_test:
      - {eval_time: 5m, expr: *firing, exp_samples: []}
      - {eval_time: 10m, expr: *firing, exp_samples: []}
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - {eval_time: 30m, expr: *firing, exp_samples: []}

  - name: one of five members is cut off, and what it remembers counts for nothing
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x90}
      - {series: 'tfstate_ready{job="tfstate", instance="a"}', values: 1x90}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="a"}', values: 5x90}
      - {series: 'tfstate_cluster_members{job="tfstate", instance="e"}', values: 5x90}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="a"}', values: 1x90}
      - {series: 'tfstate_has_leader{job="tfstate", instance="e"}', values: 0x90}
      - {series: 'tfstate_ready{job="tfstate", instance="e"}', values: 0x90}
      - {series: 'tfstate_cluster_failures_tolerated{job="tfstate", instance="e"}', values: 0x90}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="e", member="d", standing="joining"}', values: 1x90}
      - {series: 'tfstate_oldest_lock_age_seconds{job="tfstate", instance="e"}', values: 20000+60x90}
      - {series: 'tfstate_chains{job="tfstate", instance="e", phase="Failed"}', values: 1x90}
      - {series: 'tfstate_unresolved_refused_writes{job="tfstate", instance="e"}', values: 1x90}
      - {series: 'tfstate_chains_drifted{job="tfstate", instance="e"}', values: 1x90}
      - {series: 'tfstate_chains_without_source{job="tfstate", instance="e"}', values: 1x90}
      - {series: 'tfstate_chain_runs_without_worker{job="tfstate", instance="e"}', values: 1x90}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateMemberNotReady", severity="warning", job="tfstate", instance="e"}', value: 1}

  - name: two members tell that the third has stood down
    interval: 1m
    input_series:
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="a", member="c", standing="stood_down"}', values: 0x4 1x30}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="b", member="c", standing="stood_down"}', values: 0x4 1x30}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="a", member="a", standing="voting"}', values: 1x35}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="b", member="a", standing="voting"}', values: 1x35}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateMemberStoodDown", severity="warning", job="tfstate", member="c"}', value: 1}

  - name: a member that is scraped without a token tells so itself
    interval: 1m
    input_series:
      - {series: 'tfstate_member_info{job="tfstate", instance="a", member="a"}', values: 1x30}
      - {series: 'tfstate_stood_down{job="tfstate", instance="a"}', values: 0x30}
      - {series: 'tfstate_ready{job="tfstate", instance="a"}', values: 1x30}
      - {series: 'tfstate_member_info{job="tfstate", instance="c", member="c"}', values: 1x30}
      - {series: 'tfstate_stood_down{job="tfstate", instance="c"}', values: 1x30}
      - {series: 'tfstate_ready{job="tfstate", instance="c"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateMemberStoodDown", severity="warning", job="tfstate", member="c"}', value: 1}

  - name: one learner catches up, and another never does
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x60}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="a", member="d", standing="joining"}', values: 1x19 0x40}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="b", member="d", standing="joining"}', values: 1x19 0x40}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="a", member="e", standing="joining"}', values: 1x60}
      - {series: 'tfstate_cluster_member_standing{job="tfstate", instance="b", member="e", standing="joining"}', values: 1x60}
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateLearnerStalled", severity="warning", job="tfstate", member="e"}', value: 1}

  - name: the leader changes every minute
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x60}
      - {series: 'etcd_server_leader_changes_seen_total{job="tfstate", instance="a"}', values: 1x30 2+1x29}
      - {series: 'etcd_server_leader_changes_seen_total{job="tfstate", instance="b"}', values: 1x30 2+1x29}
    promql_expr_test:
      - {eval_time: 38m, expr: *firing, exp_samples: []}
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateLeaderFlapping", severity="warning", job="tfstate"}', value: 1}

  - name: an upgrade is left half done
    interval: 1m
    input_series:
      - {series: 'tfstate_build_info{job="tfstate", instance="a", version="2"}', values: 1x400}
      - {series: 'tfstate_build_info{job="tfstate", instance="b", version="2"}', values: 1x400}
      - {series: 'tfstate_build_info{job="tfstate", instance="c", version="1"}', values: 1x400}
      - {series: 'tfstate_build_info{job="tfstate-lab", instance="x", version="3"}', values: 1x400}
    promql_expr_test:
      - {eval_time: 5h, expr: *firing, exp_samples: []}
      - eval_time: 6h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateVersionsDiffer", severity="warning", job="tfstate"}', value: 1}

  - name: a member from before a restore goes on serving
    interval: 1m
    input_series:
      - {series: 'tfstate_epoch{job="tfstate", instance="a"}', values: 1x9 9x20}
      - {series: 'tfstate_epoch{job="tfstate", instance="b"}', values: 1x30}
      - {series: 'tfstate_epoch{job="tfstate-lab", instance="x"}', values: 5x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateEpochsDiffer", severity="critical", job="tfstate"}', value: 1}

  - name: pruning frees space once, and then cannot
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x120}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x120}
      - {series: 'etcd_server_quota_backend_bytes{job="tfstate", instance="a"}', values: 1000x120}
      - {series: 'etcd_server_quota_backend_bytes{job="tfstate", instance="b"}', values: 1000x120}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tfstate", instance="a"}', values: 780x9 600x9 700x39 780x60}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tfstate", instance="b"}', values: 780x9 600x9 700x39 780x60}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 90m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDatabaseNearQuota", severity="warning", job="tfstate"}', value: 1}

  - name: two members refuse one credential
    interval: 1m
    input_series:
      - {series: 'tfstate_credentials_over_share{job="tfstate", instance="a"}', values: 1x10 0x10}
      - {series: 'tfstate_credentials_over_share{job="tfstate", instance="b"}', values: 1x10 0x10}
    promql_expr_test:
      - eval_time: 5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateCredentialOverShare", severity="warning", job="tfstate"}', value: 1}
      - {eval_time: 15m, expr: *firing, exp_samples: []}

  - name: an etcd that is not a member is full, slow and flapping
    interval: 1m
    input_series:
      - {series: 'etcd_server_quota_backend_bytes{job="etcd", instance="k"}', values: 1000x60}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="etcd", instance="k"}', values: 990x60}
      - {series: 'etcd_server_leader_changes_seen_total{job="etcd", instance="k"}', values: 0+1x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", instance="k", le="0.064"}', values: 0x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", instance="k", le="0.512"}', values: 0+100x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="etcd", instance="k", le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a full database is one alarm
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x40}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x40}
      - {series: 'tfstate_ready{job="tfstate", instance="a"}', values: 1x9 0x30}
      - {series: 'tfstate_ready{job="tfstate", instance="b"}', values: 1x9 0x30}
      - {series: 'tfstate_refusing_applies{job="tfstate", instance="a"}', values: 0x9 1x30}
      - {series: 'tfstate_refusing_applies{job="tfstate", instance="b"}', values: 0x9 1x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 40m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateRefusingApplies", severity="critical", job="tfstate"}', value: 1}

  - name: one disk has no room for a copy of the data, one has, and one cannot be measured
    interval: 1m
    input_series:
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tfstate", instance="a"}', values: 2e9x30}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tfstate", instance="b"}', values: 2e9x30}
      - {series: 'etcd_mvcc_db_total_size_in_use_in_bytes{job="tfstate", instance="c"}', values: 2e9x30}
      - {series: 'tfstate_disk_free_bytes{job="tfstate", instance="a"}', values: 9e9x4 2.5e9x25}
      - {series: 'tfstate_disk_free_bytes{job="tfstate", instance="b"}', values: 4e9x30}
      - {series: 'tfstate_disk_free_bytes{job="tfstate", instance="c"}', values: -1x30}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDiskLow", severity="warning", job="tfstate", instance="a"}', value: 1}

  - name: half the writes are slow on one disk, and a few on another
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="tfstate", instance="a", le="0.064"}', values: 0+50x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="tfstate", instance="a", le="0.512"}', values: 0+100x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="tfstate", instance="a", le="+Inf"}', values: 0+100x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="tfstate", instance="b", le="0.064"}', values: 0+95x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="tfstate", instance="b", le="0.512"}', values: 0+100x60}
      - {series: 'etcd_disk_wal_fsync_duration_seconds_bucket{job="tfstate", instance="b", le="+Inf"}', values: 0+100x60}
    promql_expr_test:
      - {eval_time: 15m, expr: *firing, exp_samples: []}
      - eval_time: 30m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDiskSlow", severity="warning", job="tfstate", instance="a"}', value: 1}

  - name: damage is repaired on one member, and stays on another
    interval: 1m
    input_series:
      - {series: 'tfstate_damaged_items{job="tfstate", instance="a"}', values: 2x9 0x30}
      - {series: 'tfstate_damaged_items{job="tfstate", instance="b"}', values: 2x40}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDataDamaged", severity="critical", job="tfstate", instance="b"}', value: 1}

  - name: a mends damage after ten minutes, and b never has any
    interval: 1m
    input_series:
      - {series: 'tfstate_last_damage_timestamp_seconds{job="tfstate", instance="a"}', values: 0x9 600x1500}
      - {series: 'tfstate_last_damage_timestamp_seconds{job="tfstate", instance="b"}', values: 0x1510}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDamageMended", severity="warning", job="tfstate", instance="a"}', value: 1}
      - {eval_time: 24h11m, expr: *firing, exp_samples: []}

  - name: a backs up on time, b stops, c is new, d never manages one, and e has backups off
    interval: 1m
    input_series:
      - {series: 'tfstate_backup_interval_seconds{job="tfstate", instance="a"}', values: 21600x600}
      - {series: 'tfstate_backup_interval_seconds{job="tfstate", instance="b"}', values: 21600x600}
      - {series: 'tfstate_backup_last_success_timestamp_seconds{job="tfstate", instance="a"}', values: 60x361 21660x240}
      - {series: 'tfstate_backup_last_success_timestamp_seconds{job="tfstate", instance="b"}', values: 60x600}
      - {series: 'tfstate_backup_interval_seconds{job="tfstate", instance="c"}', values: _x480 21600x120}
      - {series: 'tfstate_backup_interval_seconds{job="tfstate", instance="d"}', values: _x480 21600x120}
      - {series: 'tfstate_backup_last_success_timestamp_seconds{job="tfstate", instance="c"}', values: _x480 0x9 29400x110}
      - {series: 'tfstate_backup_last_success_timestamp_seconds{job="tfstate", instance="d"}', values: _x480 0x120}
      - {series: 'up{job="tfstate", instance="e"}', values: 1x600}
    promql_expr_test:
      - {eval_time: 7h, expr: *firing, exp_samples: []}
      - eval_time: 8h5m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateBackupOverdue", severity="warning", job="tfstate", instance="b"}', value: 1}
      - eval_time: 9h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateBackupOverdue", severity="warning", job="tfstate", instance="b"}', value: 1}
          - {labels: '{alertname="TfstateBackupOverdue", severity="warning", job="tfstate", instance="d"}', value: 1}

  - name: one off-site target is down from the 20th minute, one cluster's leader lacks the setting, and one has no copy
    interval: 1m
    input_series:
      - {series: 'tfstate_offsite_targets{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_offsite_copying{job="tfstate", instance="a"}', values: 1x60}
      - {series: 'tfstate_offsite_lag_seconds{job="tfstate", instance="a"}', values: 2x20 60+60x39}
      - {series: 'tfstate_offsite_targets{job="tfstate-lab", instance="a"}', values: 0x20 1x39}
      - {series: 'tfstate_offsite_copying{job="tfstate-lab", instance="a"}', values: 0x60}
      - {series: 'tfstate_offsite_targets{job="tfstate-bare", instance="a"}', values: 0x60}
      - {series: 'tfstate_offsite_copying{job="tfstate-bare", instance="a"}', values: 0x60}
    promql_expr_test:
      - {eval_time: 25m, expr: *firing, exp_samples: []}
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateOffsiteBehind", severity="warning", job="tfstate"}', value: 1}
          - {labels: '{alertname="TfstateOffsiteBehind", severity="warning", job="tfstate-lab"}', value: 1}

  - name: one off-site copy is proved daily, and one only once
    interval: 5m
    input_series:
      - {series: 'tfstate_offsite_copying{job="tfstate", instance="a"}', values: 1x340}
      - {series: 'tfstate_offsite_last_proof_timestamp_seconds{job="tfstate", instance="a"}', values: 60x288 86460x51}
      - {series: 'tfstate_offsite_copying{job="tfstate-lab", instance="a"}', values: 1x340}
      - {series: 'tfstate_offsite_last_proof_timestamp_seconds{job="tfstate-lab", instance="a"}', values: 60x340}
    promql_expr_test:
      - {eval_time: 25h, expr: *firing, exp_samples: []}
      - eval_time: 27h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateOffsiteUnproven", severity="warning", job="tfstate-lab"}', value: 1}

  - name: upkeep fails once, and later at every round
    interval: 1m
    input_series:
      - {series: 'tfstate_upkeep_failures_total{job="tfstate", instance="a"}', values: 0x4 1x84 1+0.2x90}
    promql_expr_test:
      - {eval_time: 20m, expr: *firing, exp_samples: []}
      - {eval_time: 80m, expr: *firing, exp_samples: []}
      - eval_time: 3h
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateUpkeepFailing", severity="warning", job="tfstate"}', value: 1}

  - name: a has 13 days of a year left, b has 60, and c has 16 hours of a day
    interval: 1m
    input_series:
      - {series: 'tfstate_certificate_lifetime_seconds{job="tfstate", instance="a"}', values: 31536000x30}
      - {series: 'tfstate_certificate_lifetime_seconds{job="tfstate", instance="b"}', values: 31536000x30}
      - {series: 'tfstate_certificate_expiry_timestamp_seconds{job="tfstate", instance="a"}', values: 1123200x30}
      - {series: 'tfstate_certificate_expiry_timestamp_seconds{job="tfstate", instance="b"}', values: 5184000x30}
      - {series: 'tfstate_certificate_lifetime_seconds{job="tfstate", instance="c"}', values: 86400x30}
      - {series: 'tfstate_certificate_expiry_timestamp_seconds{job="tfstate", instance="c"}', values: 57600x30}
    promql_expr_test:
      - {eval_time: 14m, expr: *firing, exp_samples: []}
      - eval_time: 15m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateCertificateExpiring", severity="warning", job="tfstate", instance="a"}', value: 1}

  - name: one key file is being copied, and another is gone
    interval: 1m
    input_series:
      - {series: 'tfstate_key_file_usable{job="tfstate", instance="a"}', values: 0 1x30}
      - {series: 'tfstate_key_file_usable{job="tfstate", instance="b"}', values: 0x30}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateKeyFileUnusable", severity="critical", job="tfstate", instance="b"}', value: 1}

  - name: a rotation misses a member
    interval: 1m
    input_series:
      - {series: 'tfstate_key_info{job="tfstate", instance="a", active="new", sealed_with="old"}', values: 1x90}
      - {series: 'tfstate_key_info{job="tfstate", instance="b", active="new", sealed_with="old"}', values: 1x90}
      - {series: 'tfstate_key_info{job="tfstate", instance="c", active="old", sealed_with="old"}', values: 1x90}
      - {series: 'tfstate_key_info{job="tfstate-lab", instance="x", active="lab", sealed_with="lab"}', values: 1x90}
    promql_expr_test:
      - {eval_time: 59m, expr: *firing, exp_samples: []}
      - eval_time: 60m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateKeysDiffer", severity="warning", job="tfstate"}', value: 1}

  - name: a lock is never released
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x200}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x200}
      - {series: 'tfstate_has_leader{job="tfstate", instance="c"}', values: 1x200}
      - {series: 'tfstate_oldest_lock_age_seconds{job="tfstate", instance="a"}', values: 0+60x200}
      - {series: 'tfstate_oldest_lock_age_seconds{job="tfstate", instance="b"}', values: 0+60x200}
      - {series: 'tfstate_oldest_lock_age_seconds{job="tfstate", instance="c"}', values: 0+60x200}
    promql_expr_test:
      - {eval_time: 3h, expr: *firing, exp_samples: []}
      - eval_time: 3h10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateOldLock", severity="warning", job="tfstate"}', value: 1}

  - name: each of two clusters has a refused write, one on an outside etcd, until it is resolved
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x30}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x30}
      - {series: 'tfstate_has_leader{job="tfstate", instance="c"}', values: 1x30}
      - {series: 'tfstate_unresolved_refused_writes{job="tfstate", instance="a"}', values: 0x4 1x14 0x10}
      - {series: 'tfstate_unresolved_refused_writes{job="tfstate", instance="b"}', values: 0x4 1x14 0x10}
      - {series: 'tfstate_unresolved_refused_writes{job="tfstate", instance="c"}', values: 0x4 1x14 0x10}
      - {series: 'tfstate_unresolved_refused_writes{job="tfstate-lab", instance="x"}', values: 0x4 1x14 0x10}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateRefusedWrites", severity="warning", job="tfstate"}', value: 1}
          - {labels: '{alertname="TfstateRefusedWrites", severity="warning", job="tfstate-lab"}', value: 1}
      - {eval_time: 20m, expr: *firing, exp_samples: []}

  - name: a member saves a fork and hands it over, and what was kept is resolved later
    interval: 1m
    input_series:
      - {series: 'tfstate_fork_pending_copies{job="tfstate", instance="a"}', values: 0x4 1x9 0x25}
      - {series: 'tfstate_fork_pending_copies{job="tfstate", instance="b"}', values: 0x40}
      - {series: 'tfstate_fork_unresolved_items{job="tfstate", instance="a"}', values: 0x14 3x9 0x15}
      - {series: 'tfstate_fork_unresolved_items{job="tfstate", instance="b"}', values: 0x14 3x9 0x15}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - eval_time: 10m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateForked", severity="critical", job="tfstate"}', value: 1}
      - eval_time: 20m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateForked", severity="critical", job="tfstate"}', value: 1}
      - {eval_time: 25m, expr: *firing, exp_samples: []}

  - name: a rebuilt member gets its archives back, and later another does not, while the mirror fills up
    interval: 1m
    input_series:
      - {series: 'tfstate_mirror_missing_archives{job="tfstate", instance="a"}', values: 9x19 0x70}
      - {series: 'tfstate_mirror_missing_archives{job="tfstate", instance="b"}', values: 0x19 1x49 0x20}
      - {series: 'tfstate_mirror_size_bytes{job="tfstate", instance="a"}', values: 85x19 95x49 40x20}
      - {series: 'tfstate_mirror_max_size_bytes{job="tfstate", instance="a"}', values: 100x90}
    promql_expr_test:
      - {eval_time: 45m, expr: *firing, exp_samples: []}
      - eval_time: 55m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateMirrorIncomplete", severity="warning", job="tfstate", instance="b"}', value: 1}
          - {labels: '{alertname="TfstateMirrorNearlyFull", severity="warning", job="tfstate"}', value: 1}
      - {eval_time: 75m, expr: *firing, exp_samples: []}

  - name: one write fails, and later all three tries of another
    interval: 1m
    input_series:
      - {series: 'tfstate_writes_total{job="tfstate", instance="a", result="failed"}', values: 0x19 1x19 4x30}
      - {series: 'tfstate_writes_total{job="tfstate", instance="a", result="accepted"}', values: 0+9x70}
    promql_expr_test:
      - {eval_time: 25m, expr: *firing, exp_samples: []}
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateWritesFailing", severity="warning", job="tfstate"}', value: 1}
      - {eval_time: 60m, expr: *firing, exp_samples: []}

  - name: a chain fails
    interval: 1m
    input_series:
      - {series: 'tfstate_has_leader{job="tfstate", instance="a"}', values: 1x40}
      - {series: 'tfstate_has_leader{job="tfstate", instance="b"}', values: 1x40}
      - {series: 'tfstate_has_leader{job="tfstate", instance="c"}', values: 1x40}
      - {series: 'tfstate_chains{job="tfstate", instance="a", phase="Failed"}', values: 0x19 1x20}
      - {series: 'tfstate_chains{job="tfstate", instance="b", phase="Failed"}', values: 0x19 1x20}
      - {series: 'tfstate_chains{job="tfstate", instance="c", phase="Failed"}', values: 0x19 1x20}
      - {series: 'tfstate_chains{job="tfstate", instance="a", phase="Succeeded"}', values: 7x40}
    promql_expr_test:
      - {eval_time: 34m, expr: *firing, exp_samples: []}
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateChainFailed", severity="warning", job="tfstate"}', value: 1}

  - name: a chain drifts
    interval: 1m
    input_series:
      - {series: 'tfstate_chains_drifted{job="tfstate", instance="a"}', values: 0x19 1x20}
      - {series: 'tfstate_chains_drifted{job="tfstate", instance="b"}', values: 0x19 1x20}
      - {series: 'tfstate_chains_drifted{job="tfstate", instance="c"}', values: 0x19 1x20}
    promql_expr_test:
      - {eval_time: 34m, expr: *firing, exp_samples: []}
      - eval_time: 35m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateChainDrifted", severity="warning", job="tfstate"}', value: 1}

  - name: a repository is away for half an hour, and then for good
    interval: 1m
    input_series:
      - {series: 'tfstate_chains_without_source{job="tfstate", instance="a"}', values: 1x29 0x9 1x70}
      - {series: 'tfstate_chains_without_source{job="tfstate", instance="b"}', values: 1x29 0x9 1x70}
      - {series: 'tfstate_chains_without_source{job="tfstate", instance="c"}', values: 1x29 0x9 1x70}
    promql_expr_test:
      - {eval_time: 29m, expr: *firing, exp_samples: []}
      - {eval_time: 99m, expr: *firing, exp_samples: []}
      - eval_time: 100m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateChainSourceUnreadable", severity="warning", job="tfstate"}', value: 1}

  - name: runs wait for busy workers, and then for none
    interval: 1m
    input_series:
      - {series: 'tfstate_chain_queue_depth{job="tfstate", instance="a"}', values: 5x60}
      - {series: 'tfstate_chain_queue_depth{job="tfstate", instance="b"}', values: 5x60}
      - {series: 'tfstate_chain_runs_without_worker{job="tfstate", instance="a"}', values: 0x29 5x30}
      - {series: 'tfstate_chain_runs_without_worker{job="tfstate", instance="b"}', values: 0x29 5x30}
    promql_expr_test:
      - {eval_time: 44m, expr: *firing, exp_samples: []}
      - eval_time: 45m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateNoWorker", severity="warning", job="tfstate"}', value: 1}

  - name: a notification is retried, and then given up
    interval: 1m
    input_series:
      - {series: 'tfstate_chain_notifications_total{job="tfstate", instance="a", result="failed"}', values: 0+1x100}
      - {series: 'tfstate_chain_notifications_total{job="tfstate", instance="a", result="dropped"}', values: 0x19 1x80}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateNotificationsDropped", severity="warning", job="tfstate"}', value: 1}
      - {eval_time: 90m, expr: *firing, exp_samples: []}

  - name: pruning off site fails on one day, and later on two
    interval: 1m
    input_series:
      - {series: 'tfstate_offsite_unpruned_targets{job="tfstate", instance="a"}', values: 1x1439 0x59 1x1600}
      - {series: 'tfstate_offsite_unpruned_targets{job="tfstate", instance="b"}', values: 0x3100}
    promql_expr_test:
      - {eval_time: 1435m, expr: *firing, exp_samples: []}
      - {eval_time: 3055m, expr: *firing, exp_samples: []}
      - eval_time: 3060m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateOffsiteNotPruned", severity="warning", job="tfstate"}', value: 1}

  - name: a member removes a damaged archive
    interval: 1m
    input_series:
      - {series: 'tfstate_mirror_damaged_archives_total{job="tfstate", instance="a"}', values: 0x19 1x1500}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateDamageMended", severity="warning", job="tfstate", instance="a"}', value: 1}
      - {eval_time: 1500m, expr: *firing, exp_samples: []}

  - name: an identity provider misses two checks, and later one member cannot reach it
    interval: 1m
    input_series:
      - {series: 'tfstate_identity_providers_failing{job="tfstate", instance="a"}', values: 1x9 0x19 1x30}
      - {series: 'tfstate_identity_providers_failing{job="tfstate", instance="b"}', values: 1x9 0x50}
    promql_expr_test:
      - {eval_time: 9m, expr: *firing, exp_samples: []}
      - {eval_time: 49m, expr: *firing, exp_samples: []}
      - eval_time: 50m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateIdentityProviderFailing", severity="warning", job="tfstate"}', value: 1}

  - name: a burst of uploads, endless webhooks, and then lasting refusals of uploads
    interval: 1m
    input_series:
      - {series: 'tfstate_slot_refusals_total{job="tfstate", instance="a", work="uploads"}', values: 0x4 90x54 91+1x60}
      - {series: 'tfstate_slot_refusals_total{job="tfstate", instance="a", work="webhooks"}', values: 0+9x120}
    promql_expr_test:
      - {eval_time: 45m, expr: *firing, exp_samples: []}
      - {eval_time: 85m, expr: *firing, exp_samples: []}
      - eval_time: 95m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateOverloaded", severity="warning", job="tfstate", work="uploads"}', value: 1}

  - name: a refused commit is mended, another stays, and one awaits approval all the while
    interval: 1m
    input_series:
      - {series: 'tfstate_chains_with_refused_commit{job="tfstate", instance="a"}', values: 1x29 0x9 1x70}
      - {series: 'tfstate_chains_with_refused_commit{job="tfstate", instance="b"}', values: 1x29 0x9 1x70}
      - {series: 'tfstate_chains_with_commit_to_approve{job="tfstate", instance="a"}', values: 1x110}
    promql_expr_test:
      - {eval_time: 99m, expr: *firing, exp_samples: []}
      - eval_time: 100m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateCommitRefused", severity="warning", job="tfstate"}', value: 1}

  - name: a forge limits the rate for an hour, and then refuses the token
    interval: 1m
    input_series:
      - {series: 'tfstate_chains_without_forge{job="tfstate", instance="a"}', values: 2x64 0x14 2x100}
      - {series: 'tfstate_chains_without_forge{job="tfstate", instance="b"}', values: 2x64 0x14 2x100}
    promql_expr_test:
      - {eval_time: 64m, expr: *firing, exp_samples: []}
      - {eval_time: 169m, expr: *firing, exp_samples: []}
      - eval_time: 170m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstateForgeFailing", severity="warning", job="tfstate"}', value: 1}

  - name: policies deny, and then one cannot be evaluated
    interval: 1m
    input_series:
      - {series: 'tfstate_policy_evaluations_total{job="tfstate", instance="a", result="denied"}', values: 0+1x100}
      - {series: 'tfstate_policy_evaluations_total{job="tfstate", instance="a", result="failed"}', values: 0x19 1x80}
    promql_expr_test:
      - {eval_time: 19m, expr: *firing, exp_samples: []}
      - eval_time: 25m
        expr: *firing
        exp_samples:
          - {labels: '{alertname="TfstatePolicyFailing", severity="warning", job="tfstate"}', value: 1}
      - {eval_time: 90m, expr: *firing, exp_samples: []}
