# Alerts for tfstate. A cluster is one job, whose name begins with tfstate.
#
# critical: applies fail, or data is at risk; wake someone.
# warning: it serves, and needs someone today.
#
# Each runbook is a section of tfstate's own documentation.
groups:
  - name: tfstate-members
    rules:
      - alert: TfstateDown
        expr: max by (job) (up{job=~"tfstate.*"}) == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.job }} can be scraped."
          runbook: docs/operate/monitoring.md#tfstatedown

      - alert: TfstateNoLeader
        expr: max by (job) (tfstate_has_leader) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has no leader, and serves no state."
          runbook: docs/operate/monitoring.md#tfstatenoleader

      - alert: TfstateNotServing
        expr: |
          max by (job) (tfstate_ready) == 0
          unless max by (job) (tfstate_has_leader) == 0
          unless max by (job) (tfstate_refusing_applies) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "No member of {{ $labels.job }} can serve a write."
          runbook: docs/operate/monitoring.md#tfstatenotserving

      # A member without a leader is no judge of the others, and a lone one never had a spare.
      - alert: TfstateNoSpareMember
        expr: |
          min by (job) (
            tfstate_cluster_failures_tolerated
            and tfstate_has_leader == 1
            and tfstate_cluster_members > 1
          ) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} serves, but would not survive the failure of another member."
          runbook: docs/operate/monitoring.md#tfstatenosparemember

      - alert: TfstateMemberDown
        expr: up{job=~"tfstate.*"} == 0 and on (job) up == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} cannot be scraped."
          runbook: docs/operate/monitoring.md#tfstatememberdown

      - alert: TfstateMemberNotReady
        expr: |
          tfstate_ready == 0 and on (job) tfstate_ready == 1
          unless tfstate_stood_down == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} runs, but cannot serve a write."
          runbook: docs/operate/monitoring.md#tfstatemembernotready

      # A member that has stood down cannot check a token, so mostly it is the others that tell.
      - alert: TfstateMemberStoodDown
        expr: |
          max by (job, member) (
            tfstate_cluster_member_standing{standing="stood_down"} == 1
            or tfstate_member_info and ignoring (member) tfstate_stood_down == 1
          )
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} of {{ $labels.job }} serves nothing until someone acts."
          runbook: docs/operate/monitoring.md#tfstatememberstooddown

      - alert: TfstateLearnerStalled
        expr: |
          max by (job, member) (
            tfstate_cluster_member_standing{standing="joining"}
            and on (job, instance) tfstate_has_leader == 1
          ) == 1
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "Member {{ $labels.member }} of {{ $labels.job }} has been joining for half an hour."
          runbook: docs/operate/monitoring.md#tfstatelearnerstalled

      # Here and below, tfstate_has_leader leaves out every etcd that is not a member.
      - alert: TfstateLeaderFlapping
        expr: max by (job) (increase(etcd_server_leader_changes_seen_total[30m]) and tfstate_has_leader) > 10
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.job }} has changed its leader {{ printf "%.0f" $value }} times in half an hour.'
          runbook: docs/operate/monitoring.md#tfstateleaderflapping

      - alert: TfstateVersionsDiffer
        expr: count by (job) (count by (job, version) (tfstate_build_info)) > 1
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: "The members of {{ $labels.job }} run {{ $value }} different versions."
          runbook: docs/operate/monitoring.md#tfstateversionsdiffer

      - alert: TfstateEpochsDiffer
        expr: max by (job) (tfstate_epoch) != min by (job) (tfstate_epoch)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has members from before and from after a restore or a recovery."
          runbook: docs/operate/monitoring.md#tfstateepochsdiffer

  - name: tfstate-storage
    rules:
      # Pruning begins at 70% and aims for 60%, so this is what it could not free.
      - alert: TfstateDatabaseNearQuota
        expr: |
          max by (job) (
            etcd_mvcc_db_total_size_in_use_in_bytes / etcd_server_quota_backend_bytes
            and tfstate_has_leader
          ) > 0.75
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The database of {{ $labels.job }} uses {{ humanizePercentage $value }} of its quota; a credential that is growing is refused from 85%."
          runbook: docs/operate/monitoring.md#tfstatedatabasenearquota

      - alert: TfstateCredentialOverShare
        expr: max by (job) (tfstate_credentials_over_share) > 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} refuses a credential that is growing beyond its share of the database."
          runbook: docs/operate/monitoring.md#tfstatecredentialovershare

      - alert: TfstateRefusingApplies
        expr: max by (job) (tfstate_refusing_applies) == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} refuses new applies for lack of space."
          runbook: docs/operate/monitoring.md#tfstaterefusingapplies

      # A defragmentation and a backup each need room for a copy of the data.
      - alert: TfstateDiskLow
        expr: (tfstate_disk_free_bytes >= 0) < etcd_mvcc_db_total_size_in_use_in_bytes + 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} has only {{ humanize1024 $value }}B of disk free."
          runbook: docs/operate/monitoring.md#tfstatedisklow

      - alert: TfstateDiskSlow
        expr: |
          histogram_quantile(0.9, rate(etcd_disk_wal_fsync_duration_seconds_bucket[10m])) > 0.1
          and tfstate_has_leader
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "On {{ $labels.instance }} of {{ $labels.job }}, one write to disk in ten takes over {{ humanizeDuration $value }}."
          runbook: docs/operate/monitoring.md#tfstatediskslow

      - alert: TfstateDataDamaged
        expr: tfstate_damaged_items > 0
        for: 15m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} holds damaged data that has not been repaired."
          runbook: docs/operate/monitoring.md#tfstatedatadamaged

      - alert: TfstateDamageMended
        expr: |
          time() - (tfstate_last_damage_timestamp_seconds > 0) < 24 * 3600
          or increase(tfstate_mirror_damaged_archives_total[1d]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} has found damage in its files, and mended it. Its disk may be failing."
          runbook: docs/operate/monitoring.md#tfstatedamagemended

      # A member that hands over nothing of note is done within seconds, so the wait keeps a power cut quiet.
      - alert: TfstateForked
        expr: |
          max by (job) (tfstate_fork_unresolved_items unless tfstate_has_leader == 0) > 0
          or max by (job) (tfstate_fork_pending_copies) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.job }} has forked. Data that it had acknowledged is kept, but is not in use."
          runbook: docs/operate/monitoring.md#tfstateforked

      # The time is 0 before the first backup, which a new member makes at once.
      - alert: TfstateBackupOverdue
        expr: time() - tfstate_backup_last_success_timestamp_seconds > tfstate_backup_interval_seconds + 1800
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} has missed a backup."
          runbook: docs/operate/monitoring.md#tfstatebackupoverdue

      # Only the leader sends, so these two look at the whole cluster.
      - alert: TfstateOffsiteBehind
        expr: |
          max by (job) (tfstate_offsite_lag_seconds) > 60
          or max by (job) (tfstate_offsite_targets) > 0 unless max by (job) (tfstate_offsite_copying) == 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The changes of {{ $labels.job }} do not reach its off-site copy."
          runbook: docs/operate/monitoring.md#tfstateoffsitebehind

      - alert: TfstateOffsiteUnproven
        expr: |
          time() - max by (job) (tfstate_offsite_last_proof_timestamp_seconds) > 25 * 3600
          and max by (job) (tfstate_offsite_copying) == 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has not proved for a day that its off-site copy restores."
          runbook: docs/operate/monitoring.md#tfstateoffsiteunproven

      # Pruning is tried once a day, so this takes two failures.
      - alert: TfstateOffsiteNotPruned
        expr: max by (job) (tfstate_offsite_unpruned_targets) > 0
        for: 26h
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot remove old objects from its off-site copy, so that grows."
          runbook: docs/operate/monitoring.md#tfstateoffsitenotpruned

      # A rebuilt member lacks archives for as long as it takes to copy them.
      - alert: TfstateMirrorIncomplete
        expr: tfstate_mirror_missing_archives > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} of {{ $labels.job }} lacks archives of the mirror, and cannot get them."
          runbook: docs/operate/monitoring.md#tfstatemirrorincomplete

      - alert: TfstateMirrorNearlyFull
        expr: max by (job) (tfstate_mirror_size_bytes > 0.9 * tfstate_mirror_max_size_bytes)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "The mirror of {{ $labels.job }} is nearly full."
          runbook: docs/operate/monitoring.md#tfstatemirrornearlyfull

      - alert: TfstateUpkeepFailing
        expr: sum by (job) (increase(tfstate_upkeep_failures_total[20m])) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "The upkeep of {{ $labels.job }} has kept failing for an hour."
          runbook: docs/operate/monitoring.md#tfstateupkeepfailing

  - name: tfstate-keys
    rules:
      # The second half spares short-lived certificates that are renewed in time.
      - alert: TfstateCertificateExpiring
        expr: |
          tfstate_certificate_expiry_timestamp_seconds - time() < 14 * 86400
          and tfstate_certificate_expiry_timestamp_seconds - time() < tfstate_certificate_lifetime_seconds / 4
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} of {{ $labels.job }} has {{ humanizeDuration $value }} left."
          runbook: docs/operate/monitoring.md#tfstatecertificateexpiring

      - alert: TfstateKeyFileUnusable
        expr: tfstate_key_file_usable == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "Do not stop {{ $labels.instance }} of {{ $labels.job }}: its key file could not start it again."
          runbook: docs/operate/monitoring.md#tfstatekeyfileunusable

      - alert: TfstateKeysDiffer
        expr: count by (job) (count by (job, active) (tfstate_key_info)) > 1
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "A rotation of the key of {{ $labels.job }} has not reached every member."
          runbook: docs/operate/monitoring.md#tfstatekeysdiffer

      - alert: TfstateIdentityProviderFailing
        expr: max by (job) (tfstate_identity_providers_failing) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} cannot use an issuer of JWTs, or its provider of single sign-on."
          runbook: docs/operate/monitoring.md#tfstateidentityproviderfailing

  # Every member reports these gauges for the whole cluster. One without a leader reports the past.
  - name: tfstate-states
    rules:
      - alert: TfstateOldLock
        expr: max by (job) (tfstate_oldest_lock_age_seconds unless tfstate_has_leader == 0) > 3 * 3600
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A lock in {{ $labels.job }} has been held for {{ humanizeDuration $value }}."
          runbook: docs/operate/monitoring.md#tfstateoldlock

      - alert: TfstateRefusedWrites
        expr: max by (job) (tfstate_unresolved_refused_writes unless tfstate_has_leader == 0) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Refused writes in {{ $labels.job }} that wait for a decision: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstaterefusedwrites

      # Terraform tries three times before it gives up.
      - alert: TfstateWritesFailing
        expr: sum by (job) (increase(tfstate_writes_total{result="failed"}[15m])) > 2.5
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has failed to store states."
          runbook: docs/operate/monitoring.md#tfstatewritesfailing

      # A burst is retried by its clients. Anyone can send webhooks, and polling makes up for those that are refused.
      - alert: TfstateOverloaded
        expr: sum by (job, work) (increase(tfstate_slot_refusals_total{work!="webhooks"}[10m])) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has kept refusing {{ $labels.work }} for half an hour, since too many are in progress."
          runbook: docs/operate/monitoring.md#tfstateoverloaded

      - alert: TfstateChainFailed
        expr: max by (job) (tfstate_chains{phase="Failed"} unless ignoring (phase) tfstate_has_leader == 0) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Failed chains in {{ $labels.job }}: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstatechainfailed

      - alert: TfstateChainDrifted
        expr: max by (job) (tfstate_chains_drifted unless tfstate_has_leader == 0) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Chains in {{ $labels.job }} that have drifted, or could not be checked: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstatechaindrifted

      - alert: TfstateChainSourceUnreadable
        expr: max by (job) (tfstate_chains_without_source unless tfstate_has_leader == 0) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Chains in {{ $labels.job }} whose repository cannot be read: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstatechainsourceunreadable

      - alert: TfstateCommitRefused
        expr: max by (job) (tfstate_chains_with_refused_commit unless tfstate_has_leader == 0) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Chains in {{ $labels.job }} whose newest commit is refused: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstatecommitrefused

      # A forge's limit on the rate of requests ends within an hour.
      - alert: TfstateForgeFailing
        expr: max by (job) (tfstate_chains_without_forge unless tfstate_has_leader == 0) > 0
        for: 90m
        labels: {severity: warning}
        annotations:
          summary: "Chains in {{ $labels.job }} whose pull requests get no plans or comments: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstateforgefailing

      - alert: TfstatePolicyFailing
        expr: sum by (job) (increase(tfstate_policy_evaluations_total{result="failed"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "A policy in {{ $labels.job }} could not be evaluated, and so has denied a plan."
          runbook: docs/operate/monitoring.md#tfstatepolicyfailing

      - alert: TfstateNoWorker
        expr: max by (job) (tfstate_chain_runs_without_worker unless tfstate_has_leader == 0) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Runs in {{ $labels.job }} that no worker can take: {{ $value }}."
          runbook: docs/operate/monitoring.md#tfstatenoworker

      - alert: TfstateNotificationsDropped
        expr: sum by (job) (increase(tfstate_chain_notifications_total{result="dropped"}[1h])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.job }} has given up on delivering a chain's notification."
          runbook: docs/operate/monitoring.md#tfstatenotificationsdropped
