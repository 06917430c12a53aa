# Generated from the declarations in internal/api by `make generate`. DO NOT EDIT.
components:
  responses:
    Error:
      content:
        application/json:
          schema:
            $ref: '#/components/schemas/Error'
      description: A failure. After a 503, which has Retry-After, a change may or may not have been made. A 429, for too many failed logins, has Retry-After too.
  schemas:
    AppliedModule:
      description: AppliedModule is the last apply of a module. It is stored before that apply begins.
      properties:
        actor:
          type: string
        commit:
          type: string
        engine:
          enum:
            - terraform
            - tofu
          type: string
        engine_version:
          description: '`engine_version` is a constraint, as the chain file has it.'
          type: string
        fingerprint:
          description: '`fingerprint` is a digest of the source and the inputs.'
          type: string
        former_needs:
          description: '`former_needs` are those of earlier applies. They count until an apply succeeds without them.'
          items:
            type: string
          type: array
        name:
          type: string
        needs:
          description: '`needs` lists every module that this one depends on, directly or not.'
          items:
            type: string
          type: array
        outputs:
          description: '`outputs` names the outputs that the source declared at the last success. A state does not list one whose value is null.'
          items:
            type: string
          type: array
        own_backend:
          type: boolean
        own_lineage:
          description: '`own_lineage` is that of the state in its own backend, if that held resources.'
          type: string
        parts:
          additionalProperties:
            type: string
          description: '`parts` has the IDs of the uploads of its source, its inputs and perhaps its outputs.'
          type: object
        path:
          type: string
        pins_digest:
          description: '`pins_digest` is a digest of the versions of its providers.'
          type: string
        progress:
          description: '`progress` is how far the apply, or a later destroy, has got.'
          enum:
            - begun
            - failed
            - done
          type: string
        renamed_from:
          description: '`renamed_from` is the name that it last had before this one.'
          type: string
        repo:
          type: string
        revealing:
          description: '`revealing` names the outputs that hold a secret without being marked as sensitive.'
          items:
            type: string
          type: array
        secrets:
          description: '`secrets` names the stored secrets that its inputs refer to. Whoever records it must be able to read them.'
          items:
            type: string
          type: array
        source_digest:
          description: '`source_digest` begins with "tree:" unless the module has the old layout.'
          type: string
        state:
          description: '`state` is empty unless the module has taken one over. Whoever records it must be able to write that.'
          type: string
        state_version:
          description: '`state_version` is the version that the apply left.'
          type: integer
        time:
          description: '`time` is set by the server, and so is the actor.'
          format: date-time
          type: string
        who:
          description: '`who` is the user@host of the run.'
          type: string
      required:
        - name
        - progress
        - engine
        - fingerprint
        - source_digest
        - parts
      type: object
    Archive:
      description: Archive is a provider or an engine in the mirror, as a zip file for one platform.
      properties:
        added:
          format: date-time
          type: string
        added_by:
          type: string
        changed:
          description: '`changed` is set in the answer to a request that has added it.'
          type: boolean
        checked:
          description: '`checked` says what it was compared with when it was fetched, in the words of whoever added it.'
          type: string
        h1:
          description: '`h1` is the hash of the files in it, as a lock file has it.'
          type: string
        missing:
          description: '`missing` is set if the member that answers does not have the file.'
          type: boolean
        name:
          description: '`name` is terraform, tofu, or a provider''s HOST/NAMESPACE/TYPE.'
          type: string
        platform:
          description: '`platform` is OS_ARCH.'
          type: string
        sha256:
          description: '`sha256` is that of the file, in hexadecimal. A lock file has it after "zh:".'
          type: string
        size:
          type: integer
        version:
          type: string
      required:
        - name
        - version
        - platform
        - size
        - sha256
        - h1
        - checked
      type: object
    Attribute:
      description: Attribute is one value inside a resource or an output.
      properties:
        path:
          description: '`path` is like disk[0].size or tags["a b"]. That of an output begins with its name.'
          type: string
        sensitive:
          type: boolean
        truncated:
          description: '`truncated` is set if Value is only a part, with … where the rest was.'
          type: boolean
        value:
          description: '`value` is for display: a quoted string, a number with all its digits, true, false, null, [], {} or (sensitive).'
          type: string
      required:
        - path
        - value
      type: object
    AttributeChange:
      description: AttributeChange is one value that differs. Its texts are as in Attribute.
      properties:
        action:
          enum:
            - added
            - changed
            - removed
          type: string
        after:
          type: string
        before:
          type: string
        forces_replacement:
          description: '`forces_replacement` is set, in a plan, if this change is why the resource is replaced.'
          type: boolean
        path:
          description: '`path` may also be (tainted), (provider) or (private data), which are not attributes.'
          type: string
        sensitive:
          type: boolean
        truncated:
          type: boolean
      required:
        - path
        - action
      type: object
    AuditEntry:
      description: AuditEntry records one change.
      properties:
        action:
          description: '`action` is the kind of the target, a dot and a verb, such as "state.write".'
          type: string
        actor:
          type: string
        address:
          type: string
        detail:
          type: string
        member:
          type: string
        target:
          type: string
        time:
          format: date-time
          type: string
        version:
          type: integer
      required:
        - time
        - actor
        - member
        - action
        - target
      type: object
    Authority:
      description: Authority is the certificate authority that is part of the cluster key.
      properties:
        certificates:
          description: '`certificates` is what a member''s ca.pem holds. That is two of them during a rotation.'
          type: string
        fingerprint:
          description: '`fingerprint` is the SHA-256 of the one that has signed this server''s certificate, in hexadecimal. It is absent if the server has a certificate from elsewhere, or TLS is off.'
          type: string
      required:
        - certificates
      type: object
    Authorization:
      description: Authorization is what a command asks of the person in the browser.
      properties:
        client_id:
          description: '`client_id` is "terraform-cli" or "tfstate-cli".'
          type: string
        code_challenge:
          description: '`code_challenge` is PKCE''s, by the method S256.'
          type: string
        redirect_uri:
          description: '`redirect_uri` is where the command listens, such as http://localhost:10000/login.'
          type: string
      required:
        - client_id
        - redirect_uri
        - code_challenge
      type: object
    BegunRun:
      description: BegunRun is a run on the user's own machine that has been recorded.
      properties:
        run:
          type: string
        submitted:
          description: '`submitted` is set if the cluster also runs this instance.'
          type: boolean
        token:
          description: '`token` is for the run''s heartbeats, its checks and its end. It has no grants.'
          type: string
      required:
        - run
        - token
      type: object
    Chain:
      description: Chain sums up one submitted instance.
      properties:
        activeRun:
          type: string
        approval:
          description: '`approval` is the value of that key in the chain file.'
          enum:
            - auto
            - destructive
            - manual
          type: string
        checking:
          description: '`checking` is set from a submit, retry or resume until the controller has asked the repositories afresh.'
          type: boolean
        commits:
          additionalProperties:
            type: string
          type: object
        conditions:
          items:
            $ref: '#/components/schemas/Condition'
          type: array
        deleting:
          type: boolean
        deniedPlan:
          description: '`deniedPlan` is the digest of a plan that a policy has denied. An administrator can override that.'
          type: string
        etag:
          description: '`etag` changes when a run begins or ends, and when the spec or the plan changes.'
          type: string
        following:
          $ref: '#/components/schemas/Following'
        generation:
          description: '`generation` counts the changes of the spec.'
          type: integer
        instance:
          type: string
        lastRun:
          description: '`lastRun` is the newest run that was not a drift check.'
          type: string
        lastRunTime:
          description: '`lastRunTime` is when the last successful apply ended.'
          format: date-time
          type: string
        lastSpecHash:
          description: '`lastSpecHash` identifies the spec and the commits of that run.'
          type: string
        message:
          type: string
        name:
          type: string
        observedGeneration:
          description: '`observedGeneration` is the last generation that the controller has looked at.'
          type: integer
        paused:
          type: boolean
        pendingPlan:
          description: '`pendingPlan` is the digest to approve.'
          type: string
        phase:
          enum:
            - Pending
            - Running
            - AwaitingApproval
            - Succeeded
            - Failed
          type: string
        planOnly:
          type: boolean
        planRun:
          description: '`planRun` is the run that has left the plan that is pending or denied.'
          type: string
        pool:
          type: string
        protected:
          type: boolean
        submitted:
          format: date-time
          type: string
        submittedBy:
          type: string
      required:
        - name
        - instance
        - phase
        - message
        - generation
        - observedGeneration
        - checking
        - activeRun
        - lastRun
        - lastSpecHash
        - pendingPlan
        - pool
        - paused
        - deleting
        - planOnly
        - submitted
        - submittedBy
        - conditions
      type: object
    ChainGraph:
      description: ChainGraph has an instance's modules in an order in which they can be applied.
      properties:
        modules:
          items:
            $ref: '#/components/schemas/GraphNode'
          type: array
      required:
        - modules
      type: object
    ChainStatus:
      description: ChainStatus is all that is known of one submitted instance.
      properties:
        activeRun:
          type: string
        approval:
          description: '`approval` is the value of that key in the chain file.'
          enum:
            - auto
            - destructive
            - manual
          type: string
        checking:
          description: '`checking` is set from a submit, retry or resume until the controller has asked the repositories afresh.'
          type: boolean
        commits:
          additionalProperties:
            type: string
          type: object
        conditions:
          items:
            $ref: '#/components/schemas/Condition'
          type: array
        deleting:
          type: boolean
        deniedPlan:
          description: '`deniedPlan` is the digest of a plan that a policy has denied. An administrator can override that.'
          type: string
        etag:
          description: '`etag` changes when a run begins or ends, and when the spec or the plan changes.'
          type: string
        following:
          $ref: '#/components/schemas/Following'
        generation:
          description: '`generation` counts the changes of the spec.'
          type: integer
        instance:
          type: string
        lastRun:
          description: '`lastRun` is the newest run that was not a drift check.'
          type: string
        lastRunTime:
          description: '`lastRunTime` is when the last successful apply ended.'
          format: date-time
          type: string
        lastSpecHash:
          description: '`lastSpecHash` identifies the spec and the commits of that run.'
          type: string
        message:
          type: string
        modules:
          description: '`modules` are as the active run has them, or else the last.'
          items:
            $ref: '#/components/schemas/ModuleResult'
          type: array
        name:
          type: string
        observedGeneration:
          description: '`observedGeneration` is the last generation that the controller has looked at.'
          type: integer
        outputs:
          additionalProperties:
            additionalProperties:
              nullable: true
            type: object
          type: object
        paused:
          type: boolean
        pendingPlan:
          description: '`pendingPlan` is the digest to approve.'
          type: string
        phase:
          enum:
            - Pending
            - Running
            - AwaitingApproval
            - Succeeded
            - Failed
          type: string
        planOnly:
          type: boolean
        planRun:
          description: '`planRun` is the run that has left the plan that is pending or denied.'
          type: string
        policies:
          description: '`policies` has what the policies have said of those modules'' plans.'
          items:
            $ref: '#/components/schemas/PolicyResult'
          type: array
        pool:
          type: string
        protected:
          type: boolean
        sources:
          description: '`sources` is the ID of the upload of its local modules, if it has any.'
          type: string
        submitted:
          format: date-time
          type: string
        submittedBy:
          type: string
      required:
        - name
        - instance
        - phase
        - message
        - generation
        - observedGeneration
        - checking
        - activeRun
        - lastRun
        - lastSpecHash
        - pendingPlan
        - pool
        - paused
        - deleting
        - planOnly
        - submitted
        - submittedBy
        - conditions
        - modules
        - outputs
      type: object
    Check:
      description: Check is the result of reading every member's copy of everything.
      properties:
        members:
          items:
            $ref: '#/components/schemas/MemberCheck'
          type: array
        repairs:
          items:
            type: string
          type: array
        sound:
          description: '`sound` means that every member was checked, and nothing is damaged.'
          type: boolean
      required:
        - sound
        - members
        - repairs
      type: object
    ClaimRequest:
      description: ClaimRequest is what a worker says each time that it asks for a run.
      properties:
        adminOnly:
          description: '`adminOnly` is set by a worker whose modules could read the cluster key.'
          type: boolean
        announce:
          description: '`announce` keeps the worker listed for 20 seconds.'
          type: boolean
        free:
          description: '`free` is set if it can take a run now.'
          type: boolean
        id:
          description: '`id` is the same for as long as the worker''s process lives.'
          type: string
        leave:
          description: '`leave` takes the worker off the list.'
          type: boolean
        name:
          type: string
        pool:
          type: string
      required:
        - id
        - name
        - pool
      type: object
    ClaimedRun:
      description: ClaimedRun is a run that a worker has claimed. It is empty if there was none.
      properties:
        approved:
          description: '`approved` is set if there are stored plans to apply.'
          type: boolean
        chain:
          type: string
        commits:
          additionalProperties:
            type: string
          type: object
        fileCommit:
          type: string
        instance:
          type: string
        kind:
          enum:
            - apply
            - plan
            - drift
            - destroy
            - exec
          type: string
        moduleToken:
          description: '`moduleToken` is for the environment of the run''s modules. It only reads. It is set if the worker has asked for stages.'
          type: string
        options:
          $ref: '#/components/schemas/RunOptions'
        run:
          type: string
        speculative:
          description: '`speculative` is set for a plan that takes no lock. If FileCommit is set, it plans the followed file as it is at that commit.'
          type: boolean
        token:
          description: '`token` opens what this run needs, and nothing else.'
          type: string
      type: object
    ClusterStatus:
      description: ClusterStatus is the cluster as one member sees it.
      properties:
        answered_by:
          type: string
        epoch:
          description: '`epoch` is raised by a restore or a recovery.'
          type: integer
        failures_tolerated:
          description: '`failures_tolerated` is how many more members may fail before the cluster stops serving.'
          type: integer
        hint:
          type: string
        initialized:
          type: boolean
        kept_from_forks:
          description: '`kept_from_forks` counts what was kept from forks, and awaits a decision.'
          type: integer
        members:
          items:
            $ref: '#/components/schemas/Member'
          type: array
        quorum:
          type: boolean
        quota:
          type: integer
        summary:
          type: string
        warnings:
          description: '`warnings` are about space, backups, damage, forks and the key file.'
          items:
            type: string
          type: array
      required:
        - answered_by
        - initialized
        - quorum
        - failures_tolerated
        - summary
        - members
        - quota
        - epoch
        - warnings
      type: object
    Comparison:
      description: Comparison says how a submission differs from an instance's spec.
      properties:
        chain:
          type: string
        differences:
          items:
            $ref: '#/components/schemas/Difference'
          type: array
        generation:
          description: '`generation` is that of the spec, or 0 if the instance is not submitted.'
          type: integer
        instance:
          type: string
      required:
        - chain
        - instance
        - generation
        - differences
      type: object
    Condition:
      description: Condition is one fact about a chain.
      properties:
        lastTransitionTime:
          format: date-time
          type: string
        message:
          type: string
        reason:
          type: string
        status:
          enum:
            - "True"
            - "False"
          type: string
        type:
          enum:
            - Ready
            - Applied
            - Destroyed
            - Drifted
          type: string
      required:
        - type
        - status
        - reason
        - message
        - lastTransitionTime
      type: object
    Contents:
      description: Contents is one page of a version's resources, with its outputs.
      properties:
        matched:
          description: '`matched` counts those that pass the filter.'
          type: integer
        name:
          type: string
        next:
          description: '`next`, if set, is the "after" parameter that asks for more resources.'
          type: string
        omitted_outputs:
          description: '`omitted_outputs` counts the values that are past the limits of an answer.'
          type: integer
        outputs:
          items:
            $ref: '#/components/schemas/Attribute'
          type: array
        resources:
          items:
            $ref: '#/components/schemas/Resource'
          type: array
        total:
          description: '`total` counts the version''s resource instances.'
          type: integer
        version:
          $ref: '#/components/schemas/Version'
      required:
        - name
        - version
        - total
        - matched
        - resources
        - outputs
      type: object
    Counts:
      description: Counts counts resource instances by what became of them.
      properties:
        added:
          type: integer
        changed:
          type: integer
        moved:
          type: integer
        outputs:
          description: '`outputs` counts the outputs that were added, changed or removed.'
          type: integer
        removed:
          type: integer
      required:
        - added
        - changed
        - removed
        - moved
      type: object
    Damage:
      description: Damage is something stored that cannot be read.
      properties:
        current:
          type: boolean
        error:
          type: string
        record:
          description: '`record` is the key of anything damaged that is not a version.'
          type: string
        sound:
          description: '`sound` is the state''s newest accepted version that can be read, if there is one.'
          type: integer
        state:
          description: '`state` is set, with the version''s number, if a version is damaged.'
          type: string
        version:
          type: integer
      required:
        - error
      type: object
    Diff:
      description: Diff is what differs between two versions.
      properties:
        changes:
          $ref: '#/components/schemas/Counts'
        from:
          $ref: '#/components/schemas/Version'
        name:
          type: string
        omitted_outputs:
          description: '`omitted_outputs` does the same for outputs.'
          type: integer
        omitted_resources:
          description: '`omitted_resources` counts the changed resource instances that are past the limits of an answer.'
          type: integer
        outputs:
          items:
            $ref: '#/components/schemas/AttributeChange'
          type: array
        refused:
          description: '`refused` counts the state''s refused writes that have been neither adopted nor dismissed.'
          type: integer
        resources:
          items:
            $ref: '#/components/schemas/ResourceChange'
          type: array
        to:
          $ref: '#/components/schemas/Version'
      required:
        - name
        - to
        - changes
        - resources
        - outputs
      type: object
    Difference:
      description: Difference is one setting in which two submissions differ. Its values are masked.
      properties:
        action:
          enum:
            - added
            - changed
            - removed
            - moved
          type: string
        after:
          type: string
        before:
          type: string
        flag:
          description: '`flag` is set for a value that the command line gives.'
          type: boolean
        setting:
          type: string
      required:
        - setting
        - action
      type: object
    Done:
      description: Done answers a change that has nothing more to report.
      properties:
        changed:
          description: '`changed` is false if things already were as asked.'
          type: boolean
      required:
        - changed
      type: object
    Error:
      description: Error is a failure with a kind and, usually, a hint.
      properties:
        code:
          enum:
            - invalid
            - too_large
            - unauthenticated
            - forbidden
            - not_found
            - moved
            - bad_method
            - conflict
            - unavailable
            - no_space
            - damaged
            - internal
          type: string
        error:
          type: string
        hint:
          type: string
      required:
        - code
        - error
      type: object
    Event:
      description: Event is one line of a run's --json output.
      properties:
        chain:
          type: string
        instance:
          type: string
        message:
          type: string
        module:
          type: string
        modules:
          items:
            type: string
          type: array
        result:
          $ref: '#/components/schemas/ModuleResult'
        results:
          items:
            $ref: '#/components/schemas/ModuleResult'
          type: array
        step:
          type: string
        time:
          format: date-time
          type: string
        type:
          enum:
            - store
            - start
            - step
            - log
            - warning
            - plan
            - result
            - summary
          type: string
      required:
        - time
        - type
      type: object
    FollowRequest:
      description: FollowRequest asks the cluster to submit a chain file anew at every commit.
      properties:
        credentials:
          description: '`credentials` names the secret that opens the repository.'
          type: string
        file:
          description: '`file` is relative to the root of the repository.'
          type: string
        hostKey:
          type: string
        name:
          description: '`name`, if set, replaces the chain''s name in the file.'
          type: string
        newLayout:
          type: boolean
        planOnly:
          type: boolean
        prune:
          type: boolean
        ref:
          description: '`ref` is a branch, a tag or a commit. In a request it may be empty, for the default branch.'
          type: string
        repo:
          type: string
        server:
          description: '`server` is the address at which people reach the cluster. Comments and commit statuses link to it.'
          type: string
        varFiles:
          items:
            $ref: '#/components/schemas/VarFile'
          type: array
        vars:
          additionalProperties:
            type: string
          description: These are as in a Submission.
          type: object
      required:
        - repo
        - ref
        - file
      type: object
    FollowedFile:
      description: FollowedFile is a chain file as the cluster has found it.
      properties:
        chain:
          type: string
        commit:
          type: string
        credentials:
          description: '`credentials` names the secret that opens the repository.'
          type: string
        file:
          description: '`file` is relative to the root of the repository.'
          type: string
        hostKey:
          type: string
        instances:
          description: '`instances` says how each differed from what was submitted before.'
          items:
            $ref: '#/components/schemas/Comparison'
          type: array
        ref:
          description: '`ref` is a branch, a tag or a commit. In a request it may be empty, for the default branch.'
          type: string
        repo:
          type: string
        warnings:
          items:
            type: string
          type: array
      required:
        - repo
        - ref
        - file
        - chain
        - commit
        - instances
      type: object
    Following:
      description: Following says how an instance stands with the file that the cluster follows for it.
      properties:
        awaitsApproval:
          description: '`awaitsApproval` is set if the only problem is that Newest weakens a safeguard.'
          type: boolean
        commit:
          description: '`commit` is the one that is in force, and Newest the last that has been looked at.'
          type: string
        credentials:
          description: '`credentials` names the secret that opens the repository.'
          type: string
        file:
          description: '`file` is relative to the root of the repository.'
          type: string
        forgeProblem:
          description: '`forgeProblem` says why pull requests are not planned, or not commented on.'
          type: string
        hostKey:
          type: string
        left:
          description: '`left` is set if the file no longer lists the instance. It then stays at Commit.'
          type: boolean
        newest:
          type: string
        problem:
          description: '`problem` says why Newest is not in force.'
          type: string
        ref:
          description: '`ref` is a branch, a tag or a commit. In a request it may be empty, for the default branch.'
          type: string
        repo:
          type: string
      required:
        - repo
        - ref
        - file
        - commit
        - newest
      type: object
    GitFile:
      description: GitFile says where a chain file is in git.
      properties:
        credentials:
          description: '`credentials` names the secret that opens the repository.'
          type: string
        file:
          description: '`file` is relative to the root of the repository.'
          type: string
        hostKey:
          type: string
        ref:
          description: '`ref` is a branch, a tag or a commit. In a request it may be empty, for the default branch.'
          type: string
        repo:
          type: string
      required:
        - repo
        - ref
        - file
      type: object
    GraphNode:
      description: GraphNode is a module, and those that it follows directly.
      properties:
        name:
          type: string
        needs:
          items:
            type: string
          type: array
        stage:
          description: '`stage` counts from 1. The modules of one stage can run together.'
          type: integer
        state:
          description: '`state` is the name of its state, which need not exist yet.'
          type: string
      required:
        - name
        - stage
        - needs
      type: object
    HeartbeatReply:
      description: HeartbeatReply answers a run's heartbeat.
      properties:
        cancel:
          description: '`cancel` is set if the run is to stop.'
          type: boolean
      required:
        - cancel
      type: object
    Identity:
      description: Identity is who a caller is, and what they may do.
      properties:
        claims:
          additionalProperties:
            items:
              type: string
            type: array
          description: '`claims` are those of a JWT, a certificate or single sign-on, as the server''s rules see them.'
          type: object
        expires:
          description: '`expires` is set for a JWT, a certificate or a session.'
          format: date-time
          type: string
        grants:
          items:
            type: string
          type: array
        name:
          description: '`name` is as in locks and the audit log.'
          type: string
        notes:
          description: '`notes` say why rules gave no grant.'
          items:
            type: string
          type: array
        session:
          description: '`session` is the ID of the caller''s session, if they came with one.'
          type: string
      required:
        - name
        - grants
      type: object
    Instance:
      description: Instance is what is known of one instance of a chain from its applies.
      properties:
        engine:
          description: '`engine` is the one that the instance was last applied with.'
          type: string
        modules:
          items:
            $ref: '#/components/schemas/AppliedModule'
          type: array
        store:
          description: '`store` is the ID of the store that answered.'
          type: string
      required:
        - store
        - modules
      type: object
    InstanceProposal:
      description: InstanceProposal is what has been done about one instance that a pull request touches.
      properties:
        chain:
          type: string
        instance:
          type: string
        note:
          description: '`note` is anything else that a reviewer should know.'
          type: string
        refusal:
          description: '`refusal` says why there is none, although one is due.'
          type: string
        run:
          description: '`run` is the speculative run, if there is one.'
          type: string
      required:
        - chain
        - instance
      type: object
    Kept:
      description: Kept is something that one member held alone after a fork. It never holds a secret's value.
      properties:
        actor:
          type: string
        change:
          enum:
            - added
            - differs
            - deleted
          type: string
        detail:
          type: string
        id:
          type: string
        kind:
          enum:
            - state
            - secret
            - token
            - module
            - chain
            - runs
            - published
            - record
          type: string
        member:
          type: string
        name:
          type: string
        time:
          description: '`time` and Actor say when it was written on that member, and by whom, if that is known.'
          format: date-time
          type: string
        versions:
          description: '`versions` are the numbers of a state''s refused writes, newest first.'
          items:
            type: integer
          type: array
      required:
        - id
        - kind
        - name
        - change
        - member
        - detail
      type: object
    Keys:
      description: Keys says which generations, or which authorities, a member's key file holds.
      properties:
        active:
          type: string
        held:
          items:
            type: string
          type: array
      required:
        - held
        - active
      type: object
    LocalRun:
      description: LocalRun is a run that a command is about to perform on the user's own machine.
      properties:
        detail:
          description: '`detail` says which options it has, or which command it runs. It must hold no secret.'
          type: string
        kind:
          enum:
            - apply
            - destroy
            - exec
          type: string
        override:
          description: '`override` is the reason for applying its plans even if a policy denies them. It takes admin on the chain.'
          type: string
        who:
          description: '`who` is the user@host of the run.'
          type: string
      required:
        - kind
        - who
      type: object
    Lock:
      description: Lock is a held lock.
      properties:
        actor:
          type: string
        id:
          type: string
        info:
          type: string
        lease_ttl:
          description: '`lease_ttl` is in seconds, and absent if the lock does not expire.'
          type: integer
        name:
          type: string
        operation:
          type: string
        since:
          format: date-time
          type: string
        who:
          type: string
      required:
        - name
        - id
        - who
        - operation
        - actor
        - since
      type: object
    Log:
      description: Log is a part of a run's log.
      properties:
        events:
          items:
            $ref: '#/components/schemas/Event'
          type: array
        more:
          description: '`more` is set if some of what follows is stored already.'
          type: boolean
        next:
          description: '`next` is the "from" parameter that asks for what follows.'
          type: integer
        run:
          $ref: '#/components/schemas/Run'
      required:
        - run
        - events
        - next
        - more
      type: object
    LoginCode:
      description: LoginCode is OAuth's authorization code.
      properties:
        code:
          type: string
      required:
        - code
      type: object
    Match:
      description: Match is a resource or an output that a search has found, with its best match.
      properties:
        address:
          description: '`address` is as Terraform prints it, followed by " (deposed KEY)" for a deposed object.'
          type: string
        data:
          type: boolean
        deposed:
          type: boolean
        field:
          description: '`field` is "address", or the path of the value that matched.'
          type: string
        id:
          description: '`id` is that attribute without quotes, or "(sensitive)".'
          type: string
        module:
          type: string
        name:
          description: '`name` is the attribute name, display_name or tags.Name, in the same form.'
          type: string
        output:
          description: '`output` is set for an output. Its address is "output." and its name, and it has no type.'
          type: boolean
        provider:
          type: string
        state:
          type: string
        tainted:
          type: boolean
        type:
          type: string
        value:
          description: '`value` is that value. Of one that is longer than 1,024 bytes, it is the part around the match.'
          type: string
        version:
          type: integer
      required:
        - address
        - type
        - provider
        - state
        - version
        - field
        - value
      type: object
    Member:
      description: Member is one member of the cluster, or one that is listed and has yet to join.
      properties:
        address:
          description: '`address` is empty for a member that has no list of members.'
          type: string
        authorities:
          $ref: '#/components/schemas/Keys'
        backup_interval:
          description: '`backup_interval` is in seconds, and absent if it makes no backups.'
          type: integer
        backup_problem:
          type: string
        clock_skew:
          description: '`clock_skew` is how many seconds its clock is ahead of the answering member''s.'
          type: number
        disk_free:
          description: '`disk_free` is in bytes. Like all that follows, it is absent for a member that does not answer.'
          type: integer
        fork_problem:
          description: '`fork_problem` is why its last try at that failed.'
          type: string
        generations:
          $ref: '#/components/schemas/Keys'
        healthy:
          description: '`healthy` means that it votes, answers and can reach a majority.'
          type: boolean
        joined:
          type: boolean
        lag:
          description: '`lag` is how many changes it has yet to apply.'
          type: integer
        last_backup:
          format: date-time
          type: string
        last_damage:
          $ref: '#/components/schemas/MendedDamage'
        name:
          type: string
        offsite:
          description: '`offsite` has an entry for each target in its backup.offsite.'
          items:
            $ref: '#/components/schemas/OffsiteStatus'
          type: array
        pending_forks:
          description: '`pending_forks` counts the copies of forked data that it has yet to hand over to the cluster.'
          type: integer
        problem:
          type: string
        role:
          description: '`role` is "learner" for all that have no vote, joined or not.'
          enum:
            - leader
            - follower
            - learner
          type: string
        sealed_with:
          description: '`sealed_with` is the generation of the key that its copy of the data needs.'
          type: string
        size:
          description: '`size` is that of its database file, in bytes.'
          type: integer
        size_in_use:
          type: integer
        version:
          type: string
      required:
        - name
        - address
        - role
        - joined
        - healthy
        - size
        - size_in_use
        - lag
      type: object
    MemberCheck:
      description: MemberCheck is the check of one member's copy.
      properties:
        damage:
          description: '`damage` lists up to 1000 of those.'
          items:
            $ref: '#/components/schemas/Damage'
          type: array
        damaged:
          description: '`damaged` counts what cannot be read.'
          type: integer
        name:
          type: string
        problem:
          description: '`problem` says why it could not be checked.'
          type: string
        records:
          type: integer
        states:
          type: integer
        versions:
          type: integer
      required:
        - name
        - states
        - versions
        - records
        - damaged
        - damage
      type: object
    MendedDamage:
      description: MendedDamage is damage that a member has found in its own files, and mended.
      properties:
        repair:
          description: '`repair` says in a sentence what the member did.'
          type: string
        time:
          format: date-time
          type: string
      required:
        - time
        - repair
      type: object
    MirrorMember:
      description: MirrorMember is one member's part of a MirrorStatus.
      properties:
        missing:
          description: '`missing` counts the archives that it does not have.'
          type: integer
        name:
          type: string
        problem:
          description: '`problem` says why it could not get them, or why it could not be asked.'
          type: string
      required:
        - name
        - missing
      type: object
    MirrorOffer:
      description: MirrorOffer tells a run what it can get from the cluster.
      properties:
        has_modules:
          description: '`has_modules` is set if any module is published.'
          type: boolean
        hosts:
          description: '`hosts` are the addresses that stand for this cluster in a module''s source.'
          items:
            type: string
          type: array
        names:
          description: '`names` are those of the engines and the providers that are in the mirror.'
          items:
            type: string
          type: array
        store:
          description: '`store` is the ID of the store, by which caches keep the mirrors of different clusters apart.'
          type: string
        upstream:
          description: '`upstream` is set if the mirror fetches what it lacks.'
          type: boolean
      required:
        - store
        - names
        - upstream
        - has_modules
        - hosts
      type: object
    MirrorStatus:
      description: MirrorStatus says how full the mirror is, and what each member lacks of it.
      properties:
        archives:
          type: integer
        max_size:
          type: integer
        members:
          items:
            $ref: '#/components/schemas/MirrorMember'
          type: array
        size:
          type: integer
      required:
        - archives
        - size
        - max_size
        - members
      type: object
    MirrorVersions:
      description: MirrorVersions is all that the mirror can serve of an engine or a provider.
      properties:
        archives:
          description: '`archives` has those in the mirror, and then those that it would fetch. The second have no hashes yet.'
          items:
            $ref: '#/components/schemas/Archive'
          type: array
        upstream_problem:
          description: '`upstream_problem` says why the list of those to fetch is missing.'
          type: string
      required:
        - archives
      type: object
    ModuleDocs:
      description: ModuleDocs is what a published module says about itself.
      properties:
        folders:
          description: '`folders` has the module itself, whose path is ".", and the modules in its subfolders.'
          items:
            $ref: '#/components/schemas/ModuleFolder'
          type: array
      required:
        - folders
      type: object
    ModuleFolder:
      description: ModuleFolder describes the module in one folder.
      properties:
        inputs:
          items:
            $ref: '#/components/schemas/ModuleInput'
          type: array
        outputs:
          items:
            $ref: '#/components/schemas/ModuleOutput'
          type: array
        path:
          type: string
        readme:
          description: '`readme` is Markdown.'
          type: string
      required:
        - path
      type: object
    ModuleInput:
      description: ModuleInput is a variable of a module.
      properties:
        default:
          description: '`default` is JSON. It is left out if the variable is sensitive.'
          type: string
        description:
          type: string
        name:
          type: string
        required:
          type: boolean
        sensitive:
          type: boolean
        type:
          type: string
      required:
        - name
        - type
      type: object
    ModuleOutput:
      description: ModuleOutput is an output of a module.
      properties:
        description:
          type: string
        name:
          type: string
        sensitive:
          type: boolean
      required:
        - name
      type: object
    ModulePlan:
      description: ModulePlan sums up the plan of one module.
      properties:
        add:
          type: integer
        change:
          type: integer
        destroy:
          type: integer
        drift:
          description: '`drift` counts the resources that were found changed or gone.'
          type: integer
        forget:
          description: '`forget` counts the resources that leave the state, and are not destroyed.'
          type: integer
        hooks:
          description: '`hooks` are those that applying it may run. Each is a name and the commands, cut off after 200 bytes.'
          items:
            type: string
          type: array
        import:
          description: '`import` counts the existing objects that enter the state.'
          type: integer
        move:
          description: '`move` counts the resources that get another address.'
          type: integer
        name:
          type: string
        omitted:
          description: '`omitted` counts its changes that only the plan''s text in the run''s log has.'
          type: integer
        outputs:
          description: '`outputs` counts the outputs that are added, changed or removed.'
          type: integer
        provisional:
          description: '`provisional` is set if it follows a module that has yet to be applied. It is planned again after that, and the approval holds if the changes are the same.'
          type: boolean
        verdict:
          enum:
            - awaiting
            - planned
            - denied
          type: string
      required:
        - name
        - verdict
        - add
        - change
        - destroy
      type: object
    ModuleResult:
      description: ModuleResult is what a run did with one module.
      properties:
        add:
          type: integer
        change:
          type: integer
        destroy:
          type: integer
        drift:
          description: '`drift` counts the resources that were found changed or gone.'
          type: integer
        forget:
          description: '`forget` counts the resources that leave the state, and are not destroyed.'
          type: integer
        hint:
          type: string
        hooks:
          description: '`hooks` are those that applying its plan may run, if that was left. Each is a name and the commands, cut off after 200 bytes.'
          items:
            type: string
          type: array
        import:
          description: '`import` counts the existing objects that enter the state.'
          type: integer
        message:
          type: string
        move:
          description: '`move` counts the resources that get another address.'
          type: integer
        name:
          type: string
        outputs:
          description: '`outputs` counts the outputs that are added, changed or removed.'
          type: integer
        resources:
          description: '`resources` are those that the plan does something to. After an apply that failed, they are those that it finished.'
          items:
            $ref: '#/components/schemas/PlannedResource'
          type: array
        resources_omitted:
          description: '`resources_omitted` is how many more there are: the list was too long, or the caller may not read the module''s state.'
          type: integer
        seconds:
          type: number
        status:
          enum:
            - unchanged
            - planned
            - waiting
            - applied
            - destroyed
            - removed
            - awaiting
            - denied
            - queued
            - running
            - declined
            - skipped
            - interrupted
            - failed
          type: string
        step:
          description: '`step` is the one that failed, or is running.'
          type: string
        waiting_for:
          items:
            type: string
          type: array
      required:
        - name
        - status
        - add
        - change
        - destroy
        - seconds
      type: object
    NewSession:
      description: NewSession is the only document that holds a session's token.
      properties:
        address:
          description: '`address` is where the session was begun from.'
          type: string
        client:
          description: '`client` is "console", "terraform-cli" or "tfstate-cli".'
          type: string
        created:
          format: date-time
          type: string
        current:
          description: '`current` is set for the session that has asked.'
          type: boolean
        expired:
          description: '`expired` is set while the session may only finish what it has begun.'
          type: boolean
        expires:
          format: date-time
          type: string
        id:
          type: string
        method:
          description: '`method` is how the person logged in: "sso", "token", "password", "jwt" or "certificate". It is "none" while authentication is off.'
          type: string
        name:
          description: '`name` is the caller''s, as in locks and the audit log.'
          type: string
        token:
          type: string
      required:
        - id
        - name
        - client
        - method
        - address
        - created
        - expires
        - expired
        - current
        - token
      type: object
    NewToken:
      description: NewToken is the only document that holds a token's value.
      properties:
        created:
          format: date-time
          type: string
        created_by:
          type: string
        expired:
          type: boolean
        expires:
          format: date-time
          type: string
        grants:
          items:
            type: string
          type: array
        name:
          type: string
        token:
          type: string
      required:
        - name
        - grants
        - created
        - created_by
        - expired
        - token
      type: object
    OffsiteStatus:
      description: OffsiteStatus is how one member is doing with one target of backup.offsite.
      properties:
        copying:
          description: '`copying` is set on the leader. The other members report only the URL.'
          type: boolean
        lag:
          description: '`lag` is how many seconds the oldest change that cannot be restored from there has waited. It is 0 if there is none.'
          type: number
        last_proof:
          description: '`last_proof` is when the copy was last restored and read back.'
          format: date-time
          type: string
        problem:
          description: '`problem` is why the last try at sending failed.'
          type: string
        proof_problem:
          description: '`proof_problem` is why the last proof failed.'
          type: string
        prune_problem:
          description: '`prune_problem` is why old objects could not be removed.'
          type: string
        url:
          type: string
      required:
        - url
        - copying
        - lag
      type: object
    Outcome:
      description: Outcome answers a request to change a state.
      properties:
        changed:
          description: '`changed` is false if things already were as asked.'
          type: boolean
        dismissed:
          description: '`dismissed` lists the refused writes that the request dismissed.'
          items:
            type: integer
          type: array
        name:
          type: string
        released:
          $ref: '#/components/schemas/Lock'
        removed:
          description: '`removed` lists those of them that were removed at once, because the database is full.'
          items:
            type: integer
          type: array
        version:
          $ref: '#/components/schemas/Version'
      required:
        - name
        - changed
      type: object
    Plan:
      description: 'Plan is what one run has left for approval: the plans of its modules that were not applied.'
      properties:
        appliedBy:
          $ref: '#/components/schemas/Run'
        changes:
          description: '`changes` is one page of the changes of all modules. The destructive ones come first.'
          items:
            $ref: '#/components/schemas/PlannedChange'
          type: array
        destructive:
          type: integer
        digest:
          description: '`digest` is set for as long as the plan can be approved, or its denial overridden.'
          type: string
        modules:
          description: '`modules` are those that have a plan, in the run''s order.'
          items:
            $ref: '#/components/schemas/ModulePlan'
          type: array
        next:
          description: '`next`, if set, is the "after" parameter that asks for the next page.'
          type: string
        policies:
          items:
            $ref: '#/components/schemas/PolicyResult'
          type: array
        refusal:
          $ref: '#/components/schemas/Error'
        reviewed:
          description: '`reviewed` has the pull requests that the run''s commit has merged.'
          items:
            $ref: '#/components/schemas/Reviewed'
          type: array
        run:
          $ref: '#/components/schemas/Run'
        submittedBy:
          description: '`submittedBy` is who submitted the spec that it was made for, if that is still the instance''s spec.'
          type: string
        total:
          description: '`total` counts the changes on all pages, and Destructive those of them that destroy, replace or forget a resource.'
          type: integer
        waiting:
          description: '`waiting` are the modules that cannot be planned until others have been applied.'
          items:
            $ref: '#/components/schemas/ModuleResult'
          type: array
      required:
        - run
        - modules
        - waiting
        - policies
        - changes
        - total
        - destructive
      type: object
    PlannedChange:
      description: PlannedChange is what a plan does to one resource or output. Its sensitive values are masked.
      properties:
        actions:
          description: '`actions` are as in the engine''s JSON, such as ["delete", "create"]. They are ["no-op"] for a mere import or move.'
          items:
            type: string
          type: array
        address:
          type: string
        attributes:
          items:
            $ref: '#/components/schemas/AttributeChange'
          type: array
        deposed:
          description: '`deposed` is the key of an old object that a replacement has left behind, if the actions concern that.'
          type: string
        import:
          description: '`import` is set if it is imported.'
          type: boolean
        module:
          type: string
        omitted:
          description: '`omitted` counts the attributes that are past the limits of a plan.'
          type: integer
        output:
          description: '`output` is set if Address is the name of an output.'
          type: boolean
        previous_address:
          description: '`previous_address` is set if it moves.'
          type: string
        reason:
          description: '`reason` is the engine''s, such as "replace_because_tainted".'
          type: string
      required:
        - address
        - actions
      type: object
    PlannedResource:
      description: PlannedResource is what a plan does to one resource.
      properties:
        actions:
          description: '`actions` are as in the engine''s JSON, such as ["delete", "create"]. They are ["no-op"] for a mere import or move.'
          items:
            type: string
          type: array
        address:
          type: string
        deposed:
          description: '`deposed` is the key of an old object that a replacement has left behind, if the actions concern that.'
          type: string
        import:
          description: '`import` is set if it is imported.'
          type: boolean
        previous_address:
          description: '`previous_address` is set if it moves.'
          type: string
      required:
        - address
        - actions
      type: object
    Policy:
      description: Policy describes a stored policy.
      properties:
        changed:
          description: '`changed` is set in the answer to a request that has changed it.'
          type: boolean
        match:
          items:
            type: string
          type: array
        name:
          type: string
        rules:
          description: '`rules` are those that can deny or warn, each with its package, as in main.deny.'
          items:
            type: string
          type: array
        updated:
          format: date-time
          type: string
        updated_by:
          type: string
      required:
        - name
        - match
        - rules
        - updated
        - updated_by
      type: object
    PolicyFile:
      description: 'PolicyFile is one file of a policy: Rego, or a data.json or data.yaml.'
      properties:
        path:
          description: '`path` is relative to the policy''s folder, with slashes.'
          type: string
        text:
          type: string
      required:
        - path
        - text
      type: object
    PolicyRequest:
      description: PolicyRequest is a policy to store.
      properties:
        files:
          items:
            $ref: '#/components/schemas/PolicyFile'
          type: array
        match:
          description: '`match` has patterns of the states whose plans it checks. Without any, it checks all.'
          items:
            type: string
          type: array
      required:
        - files
      type: object
    PolicyResult:
      description: PolicyResult is one message of a policy about a plan. A policy that has none has one result of the level pass.
      properties:
        level:
          enum:
            - pass
            - warn
            - deny
          type: string
        message:
          type: string
        module:
          type: string
        policy:
          type: string
        rule:
          description: '`rule` is absent if the policy has passed, or could not be evaluated.'
          type: string
      required:
        - policy
        - level
      type: object
    PublishedModule:
      description: PublishedModule is one version of a module in the registry.
      properties:
        changed:
          description: '`changed` is set in the answer to a request that has published it.'
          type: boolean
        digest:
          description: '`digest` covers the files'' paths and content, and which of them are executable.'
          type: string
        files:
          type: integer
        name:
          description: '`name` is NAMESPACE/NAME/SYSTEM.'
          type: string
        published:
          format: date-time
          type: string
        published_by:
          type: string
        size:
          description: '`size` is that of the archive.'
          type: integer
        version:
          type: string
      required:
        - name
        - version
        - size
        - files
        - digest
        - published
        - published_by
      type: object
    PullRequest:
      description: PullRequest names one on a forge.
      properties:
        number:
          type: integer
        url:
          type: string
      required:
        - number
        - url
      type: object
    Recipe:
      description: Recipe says how to generate a secret. Empty fields take their defaults.
      properties:
        alphabet:
          description: '`alphabet` is the characters to choose from, as in a-z0-9, or a name such as hex or base64. It is alnum by default.'
          type: string
        length:
          description: '`length` counts the random characters, which follow the prefix. It is 32 by default, and 4096 at most.'
          type: integer
        prefix:
          type: string
      type: object
    Removal:
      description: Removal names a member that has been removed.
      properties:
        name:
          type: string
      required:
        - name
      type: object
    Resolved:
      description: Resolved answers a decision about something that was kept from a fork.
      properties:
        actor:
          type: string
        change:
          enum:
            - added
            - differs
            - deleted
          type: string
        detail:
          type: string
        id:
          type: string
        kind:
          enum:
            - state
            - secret
            - token
            - module
            - chain
            - runs
            - published
            - record
          type: string
        member:
          type: string
        message:
          description: '`message` says what was done.'
          type: string
        name:
          type: string
        time:
          description: '`time` and Actor say when it was written on that member, and by whom, if that is known.'
          format: date-time
          type: string
        versions:
          description: '`versions` are the numbers of a state''s refused writes, newest first.'
          items:
            type: integer
          type: array
      required:
        - id
        - kind
        - name
        - change
        - member
        - detail
        - message
      type: object
    Resource:
      description: Resource is one instance of a resource or a data source.
      properties:
        address:
          description: '`address` is as Terraform prints it, followed by " (deposed KEY)" for a deposed object.'
          type: string
        data:
          type: boolean
        deposed:
          type: boolean
        id:
          description: '`id` is that attribute without quotes, or "(sensitive)".'
          type: string
        module:
          type: string
        name:
          description: '`name` is the attribute name, display_name or tags.Name, in the same form.'
          type: string
        provider:
          type: string
        tainted:
          type: boolean
        type:
          type: string
      required:
        - address
        - type
        - provider
      type: object
    ResourceChange:
      description: ResourceChange is one resource instance that differs, described as it last was.
      properties:
        action:
          enum:
            - added
            - changed
            - removed
            - moved
          type: string
        address:
          description: '`address` is as Terraform prints it, followed by " (deposed KEY)" for a deposed object.'
          type: string
        attributes:
          items:
            $ref: '#/components/schemas/AttributeChange'
          type: array
        data:
          type: boolean
        deposed:
          type: boolean
        id:
          description: '`id` is that attribute without quotes, or "(sensitive)".'
          type: string
        module:
          type: string
        moved_from:
          type: string
        name:
          description: '`name` is the attribute name, display_name or tags.Name, in the same form.'
          type: string
        omitted:
          description: '`omitted` counts the attributes that are past the limits of an answer.'
          type: integer
        provider:
          type: string
        tainted:
          type: boolean
        type:
          type: string
      required:
        - address
        - type
        - provider
        - action
        - attributes
      type: object
    ResourceDetail:
      description: ResourceDetail is a resource with its attributes, but for those that are null.
      properties:
        address:
          description: '`address` is as Terraform prints it, followed by " (deposed KEY)" for a deposed object.'
          type: string
        attributes:
          items:
            $ref: '#/components/schemas/Attribute'
          type: array
        data:
          type: boolean
        deposed:
          type: boolean
        id:
          description: '`id` is that attribute without quotes, or "(sensitive)".'
          type: string
        module:
          type: string
        name:
          description: '`name` is the attribute name, display_name or tags.Name, in the same form.'
          type: string
        omitted:
          description: '`omitted` counts the attributes that are past the limits of an answer.'
          type: integer
        provider:
          type: string
        tainted:
          type: boolean
        type:
          type: string
        version:
          type: integer
      required:
        - address
        - type
        - provider
        - version
        - attributes
      type: object
    Reviewed:
      description: Reviewed compares a plan with the one that was shown on a pull request before its merge.
      properties:
        differing:
          description: '`differing` names the modules whose changes are not the ones that were shown.'
          items:
            type: string
          type: array
        number:
          type: integer
        run:
          description: '`run` is the speculative run that made that plan.'
          type: string
        url:
          type: string
      required:
        - number
        - url
        - run
        - differing
      type: object
    Run:
      description: Run is one run of a submitted instance.
      properties:
        approved:
          description: '`approved` is set if it was started by an approval.'
          type: boolean
        commits:
          additionalProperties:
            type: string
          type: object
        failedAt:
          description: '`failedAt` is the "from" parameter that asks for the part of the log in which the first module has failed.'
          type: integer
        finished:
          format: date-time
          type: string
        generation:
          type: integer
        kind:
          enum:
            - apply
            - plan
            - drift
            - destroy
            - exec
          type: string
        local:
          description: '`local` is set for a run on a user''s own machine, which Worker then names. Its log is not stored.'
          type: boolean
        message:
          type: string
        modules:
          items:
            $ref: '#/components/schemas/ModuleResult'
          type: array
        name:
          description: '`name` is the run''s number with a random ending, so it is never used again.'
          type: string
        number:
          type: integer
        pull:
          $ref: '#/components/schemas/PullRequest'
        reason:
          description: '`reason` says why it was started.'
          type: string
        result:
          enum:
            - queued
            - running
            - succeeded
            - failed
            - awaiting
            - denied
            - cancelled
            - deferred
            - approved
            - rejected
            - void
          type: string
        specHash:
          type: string
        speculative:
          description: '`speculative` is set for a plan that can never be applied. Pull is set if that is of a pull request.'
          type: boolean
        stage:
          description: '`stage` is the one that the run is in, or has ended in.'
          enum:
            - plan
            - check
            - approve
            - apply
          type: string
        started:
          format: date-time
          type: string
        startedBy:
          description: '`startedBy` is empty if no person has started the run.'
          type: string
        worker:
          type: string
      required:
        - name
        - number
        - kind
        - reason
        - result
        - generation
        - specHash
        - worker
        - started
        - modules
      type: object
    RunOptions:
      description: RunOptions hold for one run.
      properties:
        only:
          description: '`only` limits the run to these modules.'
          items:
            type: string
          type: array
        refreshOnly:
          description: '`refreshOnly` updates the states to match what exists, and changes no resource.'
          type: boolean
        reinit:
          description: '`reinit` takes the newest providers and remote modules that are allowed.'
          type: boolean
        replace:
          items:
            type: string
          type: array
        targets:
          description: '`targets` and Replace have entries of the form MODULE:ADDRESS. Without Only, just the modules with a target run.'
          items:
            type: string
          type: array
      type: object
    RunOutcome:
      description: RunOutcome is how a run ended.
      properties:
        message:
          type: string
        modules:
          items:
            $ref: '#/components/schemas/ModuleResult'
          type: array
        outputs:
          additionalProperties:
            additionalProperties:
              nullable: true
            type: object
          type: object
        paths:
          description: '`paths` are the files and folders that the modules use, in the repository of a followed file.'
          items:
            type: string
          type: array
        planForShow:
          type: string
        planJSON:
          description: '`planJSON` is the upload of a saved plan''s JSON, in a workspace. PlanForShow is that of the form which `show` asks for.'
          type: string
        plans:
          description: '`plans` is the upload of the plans that await approval.'
          type: string
        plansSummary:
          description: '`plansSummary` is equal for plans that read the same.'
          type: string
        result:
          enum:
            - succeeded
            - failed
            - awaiting
            - cancelled
            - deferred
          type: string
      required:
        - result
      type: object
    Search:
      description: Search is one page of matches. The exact ones come first, then whole words, then the others, each by state.
      properties:
        items:
          items:
            $ref: '#/components/schemas/Match'
          type: array
        next:
          description: '`next`, if set, is the "after" parameter that goes on. A page that took long is short, or even empty.'
          type: string
        searched:
          description: '`searched` counts the states that were begun for this page, without those in Unsearched.'
          type: integer
        unsearched:
          items:
            $ref: '#/components/schemas/Unsearched'
          type: array
      required:
        - items
        - searched
        - unsearched
      type: object
    Secret:
      description: Secret describes a secret without giving it away.
      properties:
        generated:
          type: boolean
        name:
          type: string
        updated:
          format: date-time
          type: string
        updated_by:
          type: string
        version:
          description: '`version` is 1 until the secret is rotated.'
          type: integer
      required:
        - name
        - version
        - generated
        - updated
        - updated_by
      type: object
    SecretRequest:
      description: SecretRequest gives a secret's value, or else how to generate one.
      properties:
        alphabet:
          description: '`alphabet` is the characters to choose from, as in a-z0-9, or a name such as hex or base64. It is alnum by default.'
          type: string
        length:
          description: '`length` counts the random characters, which follow the prefix. It is 32 by default, and 4096 at most.'
          type: integer
        prefix:
          type: string
        value:
          type: string
        value_base64:
          description: '`value_base64` takes the place of Value, and need not be text.'
          format: byte
          type: string
      type: object
    SecretValue:
      description: SecretValue is the only document that holds a secret's value.
      properties:
        changed:
          description: '`changed` is set if this request stored the value.'
          type: boolean
        generated:
          type: boolean
        name:
          type: string
        updated:
          format: date-time
          type: string
        updated_by:
          type: string
        value:
          description: '`value` is empty if the value is not text.'
          type: string
        value_base64:
          description: '`value_base64` has a value that is not UTF-8, or that has a zero byte.'
          format: byte
          type: string
        version:
          description: '`version` is 1 until the secret is rotated.'
          type: integer
      required:
        - name
        - version
        - generated
        - updated
        - updated_by
        - value
        - changed
      type: object
    Session:
      description: Session describes a session without giving its token away.
      properties:
        address:
          description: '`address` is where the session was begun from.'
          type: string
        client:
          description: '`client` is "console", "terraform-cli" or "tfstate-cli".'
          type: string
        created:
          format: date-time
          type: string
        current:
          description: '`current` is set for the session that has asked.'
          type: boolean
        expired:
          description: '`expired` is set while the session may only finish what it has begun.'
          type: boolean
        expires:
          format: date-time
          type: string
        id:
          type: string
        method:
          description: '`method` is how the person logged in: "sso", "token", "password", "jwt" or "certificate". It is "none" while authentication is off.'
          type: string
        name:
          description: '`name` is the caller''s, as in locks and the audit log.'
          type: string
      required:
        - id
        - name
        - client
        - method
        - address
        - created
        - expires
        - expired
        - current
      type: object
    SessionRequest:
      description: SessionRequest asks for a session.
      properties:
        client:
          description: '`client` is "console", "terraform-cli" or "tfstate-cli".'
          type: string
      required:
        - client
      type: object
    SessionToken:
      description: SessionToken proves that its sender may end a session.
      properties:
        token:
          type: string
      required:
        - token
      type: object
    Space:
      description: Space says who holds how much of the answering member's database. Sizes are in bytes.
      properties:
        holders:
          description: '`holders` has the one that has grown most first, and then the largest.'
          items:
            $ref: '#/components/schemas/SpaceHolder'
          type: array
        in_use:
          type: integer
        quota:
          type: integer
      required:
        - quota
        - in_use
        - holders
      type: object
    SpaceHolder:
      description: SpaceHolder is what one credential holds.
      properties:
        bytes:
          type: integer
        credential:
          description: '`credential` is a name as in the audit log. All runs of a chain count as run:CHAIN.'
          type: string
        growth:
          description: '`growth` is its part of the newest bytes, those that lie above 60% of the quota.'
          type: integer
        over_share:
          description: '`over_share` is set if it may begin nothing new, or has lately been refused by this member and space is still short.'
          type: boolean
        parts:
          description: '`parts` has the largest first.'
          items:
            $ref: '#/components/schemas/SpacePart'
          type: array
      required:
        - credential
        - bytes
        - growth
        - over_share
        - parts
      type: object
    SpacePart:
      description: SpacePart is what a credential holds of one kind.
      properties:
        bytes:
          type: integer
        kind:
          description: '`kind` is history, newest_versions, newest_encrypted_versions, deleted_states, refused_writes, locks, audit_log, tokens, secrets, chains, runs, policies, workspaces or unfinished.'
          type: string
        largest:
          description: '`largest` is the one of those that has most of it.'
          type: string
        names:
          description: '`names` counts the states, chains or secrets that it is in.'
          type: integer
      required:
        - kind
        - bytes
        - names
      type: object
    State:
      description: State sums up one state.
      properties:
        deleted:
          format: date-time
          type: string
        encrypted:
          type: boolean
        etag:
          description: '`etag` changes with the state''s history, and not with its lock. A list leaves it out.'
          type: string
        lineage:
          type: string
        lock:
          $ref: '#/components/schemas/Lock'
        name:
          type: string
        owner:
          $ref: '#/components/schemas/StateOwner'
        refused:
          description: '`refused` counts the refused writes that have been neither adopted nor dismissed.'
          type: integer
        resources:
          type: integer
        serial:
          type: integer
        size:
          type: integer
        updated:
          format: date-time
          type: string
        updated_by:
          type: string
        version:
          description: '`version` is the current version, or the last one of a deleted state. It is 0, like the fields that describe it, until a write has been accepted.'
          type: integer
      required:
        - name
        - version
        - serial
        - lineage
        - size
        - encrypted
        - refused
      type: object
    StateOwner:
      description: StateOwner is a module of a chain.
      properties:
        chain:
          type: string
        instance:
          type: string
        module:
          type: string
      required:
        - chain
        - instance
        - module
      type: object
    Submission:
      description: Submission is a chain that the cluster is to keep applied.
      properties:
        file:
          description: '`file` is the name by which messages refer to the text.'
          type: string
        git:
          $ref: '#/components/schemas/GitFile'
        guessed:
          description: '`guessed` is set if the chain''s name comes from that of the file, and not from its text or the user.'
          type: boolean
        newLayout:
          description: '`newLayout` moves the modules that still have the old layout.'
          type: boolean
        notes:
          $ref: '#/components/schemas/SubmissionNotes'
        planOnly:
          type: boolean
        prune:
          type: boolean
        sources:
          description: '`sources` is the upload of the modules that have no repo, if there are any.'
          type: string
        text:
          description: '`text` is the chain file.'
          type: string
        varFiles:
          description: '`varFiles` are those of --var-file. A later one wins.'
          items:
            $ref: '#/components/schemas/VarFile'
          type: array
        vars:
          additionalProperties:
            type: string
          type: object
      required:
        - file
        - text
      type: object
    SubmissionNotes:
      description: SubmissionNotes is what the submitter has found in the modules. It serves only to show and to compare submissions.
      properties:
        modules:
          additionalProperties:
            type: string
          description: '`modules` has a digest of the files of each local module.'
          type: object
        sensitive:
          description: '`sensitive` names the variables that any module declares as sensitive.'
          items:
            type: string
          type: array
        upload:
          description: '`upload` is a digest of all that is uploaded.'
          type: string
      type: object
    SubmittedSpec:
      description: SubmittedSpec is a submission, with its secrets masked.
      properties:
        file:
          type: string
        generation:
          type: integer
        newLayout:
          type: boolean
        planOnly:
          type: boolean
        prune:
          type: boolean
        submitted:
          format: date-time
          type: string
        submittedBy:
          type: string
        text:
          type: string
        varFileValues:
          additionalProperties:
            type: string
          type: object
        varFiles:
          description: '`varFiles` are the names that --var-file was given, and VarFileValues the values in those files.'
          items:
            type: string
          type: array
        vars:
          additionalProperties:
            type: string
          description: '`vars` are the values of --var.'
          type: object
      required:
        - generation
        - submitted
        - submittedBy
        - file
        - text
        - vars
        - varFileValues
        - planOnly
        - prune
        - newLayout
      type: object
    Token:
      description: Token describes a token without giving it away.
      properties:
        created:
          format: date-time
          type: string
        created_by:
          type: string
        expired:
          type: boolean
        expires:
          format: date-time
          type: string
        grants:
          items:
            type: string
          type: array
        name:
          type: string
      required:
        - name
        - grants
        - created
        - created_by
        - expired
      type: object
    TokenRequest:
      description: TokenRequest asks for a token.
      properties:
        grants:
          description: '`grants` has from 1 to 256 entries, such as "write:prod/*".'
          items:
            type: string
          type: array
        name:
          description: '`name` may have 128 characters.'
          type: string
        ttl:
          description: '`ttl` is in seconds. Without one the token does not expire.'
          type: integer
      required:
        - name
        - grants
      type: object
    Unsearched:
      description: Unsearched is a state that a search could not look into.
      properties:
        reason:
          type: string
        state:
          type: string
      required:
        - state
        - reason
      type: object
    Upload:
      description: Upload names bytes that are kept for an hour, or for as long as a record refers to them.
      properties:
        id:
          type: string
      required:
        - id
      type: object
    VarFile:
      description: VarFile has the values of a tfvars file that was given on the command line. The submitter has read the file, so that no member evaluates HCL, whose cost has no bound.
      properties:
        name:
          type: string
        values:
          additionalProperties:
            nullable: true
          type: object
      required:
        - name
        - values
      type: object
    Verdict:
      description: Verdict is what the server says of one module's plan.
      properties:
        policies:
          items:
            $ref: '#/components/schemas/PolicyResult'
          type: array
        result:
          enum:
            - passed
            - awaiting
            - planned
            - denied
            - needs_plan
          type: string
      required:
        - result
      type: object
    Version:
      description: Version is one entry of a state's history.
      properties:
        actor:
          description: '`actor` is the name of the writer''s credential.'
          type: string
        changes:
          $ref: '#/components/schemas/Counts'
        deleted:
          description: '`deleted` is when the state was deleted with this as its last version.'
          format: date-time
          type: string
        encrypted:
          description: '`encrypted` is set if OpenTofu has encrypted it.'
          type: boolean
        flags:
          items:
            enum:
              - lower_serial
              - same_serial
              - lineage_changed
              - lock_ended
              - serial_kept
              - inherited
              - pushed
            type: string
          type: array
        lineage:
          type: string
        operation:
          type: string
        reason:
          description: '`reason` says why a write was refused.'
          type: string
        resolution:
          description: '`resolution` says what became of a refused write.'
          enum:
            - adopted
            - dismissed
          type: string
        resources:
          description: '`resources` counts resource instances. It is absent for encrypted states and old formats.'
          type: integer
        rollback_of:
          type: integer
        serial:
          type: integer
        size:
          type: integer
        status:
          enum:
            - current
            - past
            - refused
          type: string
        terraform_version:
          type: string
        time:
          format: date-time
          type: string
        version:
          description: '`version` counts from 1 in each state, and is never reused.'
          type: integer
        who:
          description: '`who` is what the writer''s lock claimed, and so is the operation.'
          type: string
      required:
        - version
        - serial
        - status
        - lineage
        - size
        - time
        - actor
        - encrypted
        - flags
      type: object
    Worker:
      description: Worker is a worker that has announced itself lately.
      properties:
        actor:
          type: string
        adminOnly:
          description: '`adminOnly` marks the worker inside a member, which takes only chains that were submitted with admin:*.'
          type: boolean
        name:
          type: string
        pool:
          type: string
        since:
          format: date-time
          type: string
      required:
        - name
        - pool
        - actor
        - since
        - adminOnly
      type: object
    Workspace:
      description: Workspace is a state as the cloud block and backend "remote" see it, with its settings.
      properties:
        changed:
          description: '`changed` is set in the answer to a request that has changed it.'
          type: boolean
        env:
          additionalProperties:
            type: string
          description: '`env` has the name of a stored secret for each variable of a remote run''s environment.'
          type: object
        execution:
          description: '`execution` says where plan and apply run: on the user''s machine, or on a worker.'
          enum:
            - local
            - remote
          type: string
        name:
          description: '`name` is ORG/NAME, which is also the name of its state.'
          type: string
        pool:
          description: '`pool` is that of the workers which perform its remote runs.'
          type: string
        state:
          $ref: '#/components/schemas/State'
        tags:
          additionalProperties:
            type: string
          description: '`tags` has an empty value for each tag that is only a name.'
          type: object
        terraform_version:
          description: '`terraform_version` is at first that of the client which created the workspace.'
          type: string
        updated:
          description: '`updated` is when the settings last changed. It is absent for a state that has never had any.'
          format: date-time
          type: string
        updated_by:
          type: string
        vars:
          additionalProperties:
            type: string
          description: '`vars` are Terraform variables for remote runs. Each value is written as for -var.'
          type: object
        working_directory:
          description: '`working_directory` is the root module''s folder within what a remote run uploads.'
          type: string
      required:
        - name
        - execution
        - pool
        - vars
        - env
        - tags
      type: object
    WorkspaceChange:
      description: WorkspaceChange has the settings to change. Whatever it leaves out stays as it is.
      properties:
        env:
          additionalProperties:
            type: string
          description: '`env` has the name of a stored secret for each variable.'
          type: object
        execution:
          enum:
            - local
            - remote
          type: string
        pool:
          type: string
        remove_env:
          items:
            type: string
          type: array
        remove_tags:
          items:
            type: string
          type: array
        remove_vars:
          items:
            type: string
          type: array
        tags:
          additionalProperties:
            type: string
          type: object
        terraform_version:
          description: '`terraform_version` is removed if it is the empty string, or "latest".'
          type: string
        vars:
          additionalProperties:
            type: string
          type: object
        working_directory:
          description: '`working_directory` is removed if it is the empty string.'
          type: string
      type: object
  securitySchemes:
    basic:
      description: Any user name, with the token as the password
      scheme: basic
      type: http
    bearer:
      scheme: bearer
      type: http
info:
  description: |
    Everything that the command line does. Every request is safe to repeat, on any member.
    Fields and routes are only ever added.

    A list comes in pages. While an answer has `next`, pass that as `after` for more.
    A page may be short or empty before the last.
  title: tfstate
  version: "1"
openapi: 3.0.3
paths:
  /api/v1/audit:
    get:
      description: Needs `admin` on anything.
      parameters:
        - in: query
          name: target
          schema:
            type: string
        - in: query
          name: actor
          schema:
            type: string
        - description: '`action` is a whole action, or the kind before its dot.'
          in: query
          name: action
          schema:
            type: string
        - in: query
          name: since
          schema:
            format: date-time
            type: string
        - description: '`until` keeps only the entries before this time.'
          in: query
          name: until
          schema:
            format: date-time
            type: string
        - description: '`contains` is a part of the target, in any letter case.'
          in: query
          name: contains
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/AuditEntry'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the audit entries of what the caller administers, or all with `admin:*`, newest first
  /api/v1/authority:
    get:
      description: Needs no credential.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Authority'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      security: []
      summary: Get the built-in certificate authority, and its fingerprint
  /api/v1/backup:
    get:
      description: Needs `backup`.
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: Success
          headers:
            Tfstate-Size-Estimate:
              description: Its rough size in bytes
              schema:
                type: integer
        default:
          $ref: '#/components/responses/Error'
      summary: Download a backup, which is sealed and holds no key
  /api/v1/chain:
    delete:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token. The destroy also needs `submit` on the chain's pool.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`keep_resources` drops the instance without destroying anything.'
          in: query
          name: keep_resources
          schema:
            type: boolean
        - description: '`override` is the reason for destroying the resources even if a policy denies that. It takes admin on the chain.'
          in: query
          name: override
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Have an instance destroyed and dropped
    get:
      description: Needs `approve` or `read:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainStatus'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Describe a submitted instance
    put:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token. The caller must also have `submit` on the chain's pool, and be able to read the secrets and outputs that it names.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Submission'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainStatus'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Submit a chain
  /api/v1/chain/approve:
    post:
      description: Needs `approve` or `write:chains/CHAIN/INSTANCE/*`, and not a run's token. To override a policy, the caller must also have `admin` on the chain.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`plan` is the plan''s digest, or its first 12 characters or more.'
          in: query
          name: plan
          schema:
            type: string
        - description: '`and_following` also approves the plans of the modules that are waiting, as far as they destroy nothing.'
          in: query
          name: and_following
          schema:
            type: boolean
        - description: '`override` is the reason for applying a plan that a policy has denied.'
          in: query
          name: override
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Let a stored plan be applied
  /api/v1/chain/approve-commit:
    post:
      description: Needs `approve` or `write:chains/CHAIN/INSTANCE/*`, and not a run's token. The caller must be an approver of each instance that it weakens, and an administrator of those that are guarded.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`commit` is the commit, or its first 12 characters or more.'
          in: query
          name: commit
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Let a commit that weakens a safeguard come into force
  /api/v1/chain/cancel:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`etag`, if given, is that of the status which the caller has seen. If the instance has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Interrupt the active run, or call off the one that is due
  /api/v1/chain/compare:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token. It takes the rights that submitting does. The local modules need not have been uploaded.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`dry_run` says that no submission will follow, and has the request recorded in the audit log.'
          in: query
          name: dry_run
          schema:
            type: boolean
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Submission'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Comparison'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Say how a submission differs from the instance's spec, and submit nothing
  /api/v1/chain/follow:
    delete:
      description: Needs `write` on each instance of the file.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Stop following a chain's file, and leave its instances at the commit that is in force
    put:
      description: Needs what submitting each of the file's instances takes. Each later commit is submitted with the grants that the caller has now.
      parameters:
        - description: '`dry_run` only checks the file, and compares it.'
          in: query
          name: dry_run
          schema:
            type: boolean
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/FollowRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/FollowedFile'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Have the cluster follow a chain file in git
  /api/v1/chain/graph:
    get:
      description: Needs `approve` or `read:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ChainGraph'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Say how the modules follow each other
  /api/v1/chain/log:
    get:
      description: Needs `approve` or `read:chains/CHAIN/INSTANCE/*`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`run` is a run''s name or number. By default it is the run that says most about the chain.'
          in: query
          name: run
          schema:
            type: string
        - description: '`from` is the "next" of the part before.'
          in: query
          name: from
          schema:
            type: integer
        - description: '`batches` is the most batches of events to send, 16 by default. A batch has up to about 256 KiB.'
          in: query
          name: batches
          schema:
            maximum: 16
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Log'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Read a part of a run's log
  /api/v1/chain/pause:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Keep runs from starting
  /api/v1/chain/plan:
    get:
      description: Needs `approve` or `read:chains/CHAIN/INSTANCE/*`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`run` is a run''s name or number. By default it is the run that says most about the chain.'
          in: query
          name: run
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Plan'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Describe the plans that a run has left, with a page of their changes
  /api/v1/chain/pull:
    post:
      description: Needs `plan` on the instances, and `submit` on their pools.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - description: '`instance` limits it to one of the instances that the pull request touches.'
          in: query
          name: instance
          schema:
            type: string
        - in: query
          name: pull
          required: true
          schema:
            maximum: 2.147483647e+09
            minimum: 1
            type: integer
        - description: '`commit`, if given, is how the pull request''s newest commit must begin.'
          in: query
          name: commit
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/InstanceProposal'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Queue speculative runs of a pull request, also if it is from a fork
  /api/v1/chain/reject:
    post:
      description: Needs `approve` or `write:chains/CHAIN/INSTANCE/*`, and not a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`plan`, if given, is how the digest of the waiting plan must begin.'
          in: query
          name: plan
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Throw away the plan that awaits approval
  /api/v1/chain/resume:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`etag`, if given, is that of the status which the caller has seen. If the instance has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Let runs start again
  /api/v1/chain/retry:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`etag`, if given, is that of the status which the caller has seen. If the instance has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Run the spec again, or the destroy
  /api/v1/chain/retry-with:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token. The caller must also have `submit` on the chain's pool, and `write` on the states that its modules have taken over.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunOptions'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Run the spec again, with options for that one run
  /api/v1/chain/runs:
    get:
      description: Needs `approve` or `read:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Run'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List all of an instance's runs that are kept, newest first, also after it was deleted
  /api/v1/chain/spec:
    get:
      description: Needs `write:chains/CHAIN/INSTANCE/*`, and not a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SubmittedSpec'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Read what was submitted, with its secrets masked
  /api/v1/chain/speculative:
    delete:
      description: Needs `plan:chains/CHAIN/INSTANCE/*`. The caller must also have `submit` on the chain's pool.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - in: query
          name: run
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Cancel a speculative run
    post:
      description: Needs `plan:chains/CHAIN/INSTANCE/*`. The caller must also have `submit` on the chain's pool.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`ref` is of the chain''s own repository. Without it, what is in force is planned.'
          in: query
          name: ref
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Run'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Queue a speculative run of a branch, a tag or a commit
  /api/v1/chains:
    get:
      description: Needs any credential.
      parameters:
        - description: '`prefix` is the beginning of CHAIN/INSTANCE.'
          in: query
          name: prefix
          schema:
            type: string
        - description: '`attention` lists only those that have failed, have drifted, await approval, are paused or put off, or lack a source or a worker.'
          in: query
          name: attention
          schema:
            type: boolean
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Chain'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the submitted instances that the caller may read, by name
  /api/v1/cluster:
    get:
      description: Needs `admin:*`.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterStatus'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Describe the cluster as the answering member sees it, with or without quorum
  /api/v1/cluster/check:
    get:
      description: Needs `admin:*`.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Check'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Have every member read and verify all that it stores
  /api/v1/cluster/fork:
    get:
      description: Needs `admin:*`.
      parameters:
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Kept'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List what one member held alone after a fork, and what awaits a decision
  /api/v1/cluster/fork/adopt:
    post:
      description: Needs `admin:*`.
      parameters:
        - in: query
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Resolved'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Give a state, a secret or a token what it had on the forked member
  /api/v1/cluster/fork/content:
    get:
      description: Needs `admin:*`. That is a secret's value, a token's record, or else a tar file of records and their uploads.
      parameters:
        - in: query
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Download something that was kept from a fork
  /api/v1/cluster/fork/dismiss:
    post:
      description: Needs `admin:*`. A state's refused writes stay in its history. Anything else is deleted.
      parameters:
        - in: query
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Resolved'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Drop something that was kept from a fork
  /api/v1/cluster/init:
    post:
      description: Needs `admin:*`. No token is stored yet, so use the member's admin.token. The answer comes when every member votes.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClusterStatus'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Make a new cluster of the listed members, if all answer and are empty
  /api/v1/cluster/member:
    delete:
      description: Needs `admin:*`.
      parameters:
        - in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Removal'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Remove a member, unless that would break the quorum
  /api/v1/cluster/space:
    get:
      description: Needs `admin:*`.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Space'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Measure which credential holds how much of the database
  /api/v1/instance:
    get:
      description: Needs `read:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Instance'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List what has been applied in an instance of a chain
  /api/v1/instance/module:
    delete:
      description: Needs `write:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`lock` is the ID of the lock on chains/CHAIN/INSTANCE, which must be held.'
          in: query
          name: lock
          required: true
          schema:
            type: string
        - in: query
          name: module
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Remove the record of a destroyed module
    put:
      description: Needs `write:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`lock` is the ID of the lock on chains/CHAIN/INSTANCE, which must be held.'
          in: query
          name: lock
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/AppliedModule'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Record a module's apply
  /api/v1/instance/part:
    get:
      description: Needs `read` on the module's state, or `write` for its inputs; a whole source also needs `read:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - in: query
          name: module
          required: true
          schema:
            type: string
        - in: query
          name: part
          required: true
          schema:
            enum:
              - source
              - inputs
              - outputs
              - lock_file
            type: string
        - description: '`offset` is that of the first byte to send.'
          in: query
          name: offset
          schema:
            maximum: 2.147483647e+09
            type: integer
        - description: '`length` is the most bytes to send. Without it, all the rest is sent.'
          in: query
          name: length
          schema:
            maximum: 2.147483647e+09
            type: integer
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Download a part of an applied module, as it was uploaded
  /api/v1/instance/rename:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`lock` is the ID of the lock on chains/CHAIN/INSTANCE, which must be held.'
          in: query
          name: lock
          required: true
          schema:
            type: string
        - in: query
          name: module
          required: true
          schema:
            type: string
        - in: query
          name: to
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Give an applied module another name, and move its state with it
  /api/v1/instance/upload:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE`, or `plan` there for a run's token.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`like` is the ID of an earlier upload of the instance with much the same content. What they share is not written again.'
          in: query
          name: like
          schema:
            type: string
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Upload'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Store bytes for a record of the instance to refer to within an hour
  /api/v1/locks:
    get:
      description: Needs any credential.
      parameters:
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Lock'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the held locks of the states that the caller may read, by name
  /api/v1/mirror/archive:
    delete:
      description: Needs `admin:*`.
      parameters:
        - description: '`name` is terraform, tofu, or a provider''s HOST/NAMESPACE/TYPE.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
        - description: '`platform` is OS_ARCH.'
          in: query
          name: platform
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Remove an archive from the mirror
    get:
      description: Needs any credential. With mirror.upstream, one that is missing is fetched first. The header Tfstate-Sha256 has its SHA-256.
      parameters:
        - description: '`name` is terraform, tofu, or a provider''s HOST/NAMESPACE/TYPE.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
        - description: '`platform` is OS_ARCH.'
          in: query
          name: platform
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Download an archive
    put:
      description: Needs `admin:*`. The answer comes once a majority of the members have the file. Other bytes under a name that is taken are refused.
      parameters:
        - description: '`name` is terraform, tofu, or a provider''s HOST/NAMESPACE/TYPE.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
        - description: '`platform` is OS_ARCH.'
          in: query
          name: platform
          required: true
          schema:
            type: string
        - description: '`sha256` is that of the body, in hexadecimal.'
          in: query
          name: sha256
          required: true
          schema:
            type: string
        - description: '`checked` says what the sender has compared it with.'
          in: query
          name: checked
          schema:
            type: string
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Archive'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Add an archive to the mirror
  /api/v1/mirror/archives:
    get:
      description: Needs any credential.
      parameters:
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Archive'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the archives in the mirror, by name
  /api/v1/mirror/offer:
    get:
      description: Needs any credential.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MirrorOffer'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Say what a run can get from the mirror and the module registry
  /api/v1/mirror/status:
    get:
      description: Needs any credential.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MirrorStatus'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Say how full the mirror is, and what each member lacks of it
  /api/v1/mirror/versions:
    get:
      description: Needs any credential.
      parameters:
        - in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/MirrorVersions'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List what the mirror can serve of one engine or provider
  /api/v1/openapi.yaml:
    get:
      description: Needs no credential.
      responses:
        "200":
          content:
            application/yaml: {}
          description: Success
        default:
          $ref: '#/components/responses/Error'
      security: []
      summary: Describe all these operations
  /api/v1/policies:
    get:
      description: Needs `admin:*`.
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Policy'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List all policies, by name
  /api/v1/policy:
    delete:
      description: Needs `admin:*`.
      parameters:
        - in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Remove a policy
    put:
      description: Needs `admin:*`. It is refused if it does not compile, or has no rule that could deny or warn.
      parameters:
        - in: query
          name: name
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/PolicyRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Policy'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Store a policy, or replace it
  /api/v1/policy/evaluate:
    post:
      description: Needs `plan:chains/CHAIN/INSTANCE`. The body may be empty. If a policy matches the module, the verdict is then `needs_plan`. Repeat the request with the JSON of the plan on one line, and on a second line the same with its sensitive values masked.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - in: query
          name: module
          required: true
          schema:
            type: string
        - description: '`state` is the module''s state, if that does not have the usual name.'
          in: query
          name: state
          schema:
            type: string
        - description: '`commit` is that of the module''s source, if it has a repository.'
          in: query
          name: commit
          schema:
            type: string
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Verdict'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Say what the policies think of a module's plan, and store nothing
  /api/v1/registry/module:
    delete:
      description: Needs `admin:*`.
      parameters:
        - description: '`name` is NAMESPACE/NAME/SYSTEM.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Remove a version of a module
    get:
      description: Needs `modules:NAME` or `publish:NAME`, or a worker's token for a run.
      parameters:
        - description: '`name` is NAMESPACE/NAME/SYSTEM.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Download a published module, as a tar.gz file
    put:
      description: Needs `publish:NAME`. The body is docs_size bytes of ModuleDocs as JSON, and then a tar.gz file with the module at its root. A version that has ever been published takes only the same files again.
      parameters:
        - description: '`name` is NAMESPACE/NAME/SYSTEM.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
        - description: '`docs_size` is how many bytes of the body come before the archive.'
          in: query
          name: docs_size
          schema:
            type: integer
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/PublishedModule'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Publish a version of a module
  /api/v1/registry/module/docs:
    get:
      description: Needs `modules:NAME` or `publish:NAME`, or a worker's token for a run.
      parameters:
        - description: '`name` is NAMESPACE/NAME/SYSTEM.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ModuleDocs'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Get a published module's README, inputs and outputs
  /api/v1/registry/modules:
    get:
      description: Needs any credential.
      parameters:
        - description: '`name`, if set, limits the list to one module. The caller must then have the right to use that.'
          in: query
          name: name
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/PublishedModule'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the published versions of the modules that the caller may use, by name
  /api/v1/search:
    get:
      description: Needs any credential. Masked values never match. Only current versions are searched.
      parameters:
        - description: '`text` matches in any letter case. It may have 1,024 bytes.'
          in: query
          name: text
          required: true
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Search'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Find resources by address, ID or name, in the states that the caller may read
  /api/v1/secret:
    delete:
      description: Needs `write:secrets/NAME`.
      parameters:
        - description: '`name` is the secret''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Delete a secret for good
    get:
      description: Needs `read:secrets/NAME`.
      parameters:
        - description: '`name` is the secret''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`version` is one of the last three, and by default the current one.'
          in: query
          name: version
          schema:
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SecretValue'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Read a secret
    put:
      description: Needs `write:secrets/NAME`.
      parameters:
        - description: '`name` is the secret''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SecretRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SecretValue'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Store a value, unless the secret has another
  /api/v1/secret/ensure:
    post:
      description: Needs `read:secrets/NAME`. Generating it needs `write:secrets/NAME`.
      parameters:
        - description: '`name` is the secret''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`copy_of` names a secret whose value it gets in place of a new one. The caller must be able to read that.'
          in: query
          name: copy_of
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Recipe'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SecretValue'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Read a secret, after generating it if there is none
  /api/v1/secret/rotate:
    post:
      description: Needs `write:secrets/NAME`.
      parameters:
        - description: '`name` is the secret''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`Idempotency-Key` makes a repeat harmless: a second request with the same key rotates nothing.'
          in: header
          name: Idempotency-Key
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SecretRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/SecretValue'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Replace a secret with the given value or a generated one
  /api/v1/secrets:
    get:
      description: Needs any credential.
      parameters:
        - in: query
          name: prefix
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Secret'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the secrets that the caller may read, without their values
  /api/v1/session:
    delete:
      description: Needs any credential.
      parameters:
        - description: '`id` is chosen by the client: up to 64 letters, digits, _ and -.'
          in: query
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: End a keep-alive
    put:
      description: Needs any credential.
      parameters:
        - description: '`id` is chosen by the client: up to 64 letters, digits, _ and -.'
          in: query
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Begin or renew a keep-alive, which keeps the caller's JWT or session good for two more minutes, within its overtime
  /api/v1/sessions:
    get:
      description: Needs any credential.
      parameters:
        - description: '`name` keeps only the sessions of this caller.'
          in: query
          name: name
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Session'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the caller's sessions, or everyone's with `admin:*`
    post:
      description: Needs any credential.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SessionRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewSession'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Begin a session, whose token stands for the caller's credential
  /api/v1/sessions/authorize:
    post:
      description: Needs any credential.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/Authorization'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/LoginCode'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Make a code that a command can exchange for a session, once, at `/oauth/token`
  /api/v1/sessions/end:
    post:
      description: Needs no credential.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/SessionToken'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      security: []
      summary: 'Log out: end the session whose token is in the body, even if its login is refused just now'
  /api/v1/sessions/revoke:
    post:
      description: Needs any credential.
      parameters:
        - in: query
          name: id
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: End one of the caller's sessions, or anyone's with `admin:*`
  /api/v1/sessions/revoke-all:
    post:
      description: Needs that name, or `admin:*`.
      parameters:
        - in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: End all the sessions of one name
  /api/v1/state:
    delete:
      description: Needs `write:NAME`, or `admin:NAME` to purge.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`etag`, if given, is that of the state as the caller has seen it. If it has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
        - description: '`purge` also removes the history, for good.'
          in: query
          name: purge
          schema:
            type: boolean
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Delete a state that is not locked
    get:
      description: Needs `read:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/State'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Describe a state, deleted or not
  /api/v1/state/aside:
    post:
      description: Needs `write:NAME`; a run that has ended can still add a refused write.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - in: header
          name: Content-MD5
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Keep a state that a run could not save as a refused write, unless the history has it
  /api/v1/state/content:
    get:
      description: Needs `read:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`version` is the current one by default.'
          in: query
          name: version
          schema:
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Read a version, byte for byte
    put:
      description: Needs `write:NAME`; a run that has ended can still add a refused write. A refused document is kept as a refused write, and the answer is 409.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`create` fails, and keeps nothing, if the state exists with other bytes.'
          in: query
          name: create
          schema:
            type: boolean
        - description: '`force` accepts any serial and lineage.'
          in: query
          name: force
          schema:
            type: boolean
        - in: header
          name: Content-MD5
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              type: object
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Write a state that is not locked
  /api/v1/state/diff:
    get:
      description: Needs `read:NAME`. A version that is encrypted, in another format than 4, or too large gets 409.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`from` is by default the version that was current when the other was written or refused.'
          in: query
          name: from
          schema:
            minimum: 1
            type: integer
        - description: '`to` is by default the current version, or the last of a deleted state.'
          in: query
          name: to
          schema:
            minimum: 1
            type: integer
        - description: '`filter` selects the resources whose address has it, and no outputs. It may have 1,024 bytes.'
          in: query
          name: filter
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Diff'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Compare two versions, with secrets masked
  /api/v1/state/dismiss:
    post:
      description: Needs `write:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`etag`, if given, is that of the state as the caller has seen it. If it has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
        - description: '`version` is one refused write. By default all are dismissed.'
          in: query
          name: version
          schema:
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Mark refused writes as not wanted
  /api/v1/state/history:
    get:
      description: Needs `read:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`changes` also counts what each version changed, which costs the server some reading.'
          in: query
          name: changes
          schema:
            type: boolean
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Version'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List a state's versions and refused writes, newest first
  /api/v1/state/move:
    post:
      description: Needs `write:NAME`. The caller must also have `write` on the new name. The old name then answers 410, with the code `moved`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`to` is the new name.'
          in: query
          name: to
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Give a state another name, with its history
  /api/v1/state/resource:
    get:
      description: Needs `read:NAME`. A version that is encrypted, in another format than 4, or too large gets 409.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`version` is by default the current one, or the last of a deleted state.'
          in: query
          name: version
          schema:
            minimum: 1
            type: integer
        - description: '`address` is as /state/resources lists it.'
          in: query
          name: address
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ResourceDetail'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Show one resource's attributes, with secrets masked
  /api/v1/state/resources:
    get:
      description: Needs `read:NAME`. A version that is encrypted, in another format than 4, or too large gets 409.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`version` is by default the current one, or the last of a deleted state.'
          in: query
          name: version
          schema:
            minimum: 1
            type: integer
        - description: '`filter` selects the resources that a search for it would find. It may have 1,024 bytes.'
          in: query
          name: filter
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Contents'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List a version's resources and outputs, with secrets masked
  /api/v1/state/restore:
    post:
      description: Needs `write:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`etag`, if given, is that of the state as the caller has seen it. If it has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Undo a deletion
  /api/v1/state/rollback:
    post:
      description: Needs `write:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`etag`, if given, is that of the state as the caller has seen it. If it has another now, nothing is done.'
          in: query
          name: etag
          schema:
            type: string
        - in: query
          name: version
          required: true
          schema:
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Make a past or refused version's content current, under the next serial
  /api/v1/state/unlock:
    post:
      description: Needs `plan:NAME`. Releasing someone else's lock needs `write:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`id` is the lock''s. Without it, whichever lock is held is released, so a repeat could release the next.'
          in: query
          name: id
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Outcome'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Release a lock
  /api/v1/states:
    get:
      description: Needs any credential.
      parameters:
        - in: query
          name: prefix
          schema:
            type: string
        - description: '`contains` is a part of the name, in any letter case.'
          in: query
          name: contains
          schema:
            type: string
        - description: '`refused` lists only the states with unresolved refused writes, deleted or not.'
          in: query
          name: refused
          schema:
            type: boolean
        - description: '`deleted` lists the deleted states instead.'
          in: query
          name: deleted
          schema:
            type: boolean
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/State'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the states that the caller may read, by name
  /api/v1/token:
    delete:
      description: Needs `admin:*`.
      parameters:
        - in: query
          name: name
          required: true
          schema:
            type: string
        - description: '`created` spares a token of that name that was made at another time.'
          in: query
          name: created
          schema:
            format: date-time
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Token'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Revoke a token
  /api/v1/tokens:
    get:
      description: Needs `admin:*`.
      parameters:
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Token'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the tokens, by name
    post:
      description: Needs `admin:*`.
      parameters:
        - description: '`Idempotency-Key` makes a repeat succeed: a second request with the same key replaces the token whose answer was lost.'
          in: header
          name: Idempotency-Key
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/TokenRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/NewToken'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Make a token
  /api/v1/whoami:
    get:
      description: Needs any credential.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Identity'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Say who the caller is, and what they may do
  /api/v1/work/begin:
    post:
      description: Needs `write:chains/CHAIN/INSTANCE`.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/LocalRun'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/BegunRun'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Record that a run begins on the caller's own machine
  /api/v1/work/changes:
    post:
      description: Needs a run's token.
      parameters:
        - in: query
          name: module
          required: true
          schema:
            type: string
        - description: '`part` counts from 0 for each module, and makes a repeat harmless.'
          in: query
          name: part
          schema:
            maximum: 65535
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              items:
                $ref: '#/components/schemas/PlannedChange'
              type: array
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Store a part of a plan's changes, for the person who is to approve it
  /api/v1/work/check:
    post:
      description: Needs a run's token. Once the verdict is `passed`, the run's token may write the module's state. The body may be empty. If a policy matches the module, the verdict is then `needs_plan`. Repeat the request with the JSON of the plan on one line, and on a second line the same with its sensitive values masked.
      parameters:
        - in: query
          name: module
          required: true
          schema:
            type: string
        - description: '`state` is the module''s state, if that does not have the usual name.'
          in: query
          name: state
          schema:
            type: string
        - description: '`commit` is that of the module''s source, if it has a repository.'
          in: query
          name: commit
          schema:
            type: string
        - description: '`digest` is equal for plans that make the same changes.'
          in: query
          name: digest
          required: true
          schema:
            type: string
        - description: '`changes` counts the resources and outputs that the plan changes.'
          in: query
          name: changes
          schema:
            maximum: 2.147483647e+09
            type: integer
        - description: '`destructive` is set if it destroys, replaces or forgets something.'
          in: query
          name: destructive
          schema:
            type: boolean
        - description: '`provisional` is set if the module follows one whose changes have not been applied. It is planned again after that.'
          in: query
          name: provisional
          schema:
            type: boolean
        - description: '`restored` is set if it is one of the plan files that the run has downloaded.'
          in: query
          name: restored
          schema:
            type: boolean
        - description: '`replaces` is set if it takes the place of such a file, which no longer holds.'
          in: query
          name: replaces
          schema:
            type: boolean
        - description: '`moves` is set if it takes the module from the old layout to the new.'
          in: query
          name: moves
          schema:
            type: boolean
        - description: '`refresh_only` is set if it only records that resources are gone already.'
          in: query
          name: refresh_only
          schema:
            type: boolean
        - description: '`unread` is set if the plan has not been read yet. Unless any plan would pass, the verdict is then `needs_plan`, and is not kept.'
          in: query
          name: unread
          schema:
            type: boolean
        - description: '`confirmed` is set, in a run on the user''s own machine, once the user has agreed to it.'
          in: query
          name: confirmed
          schema:
            type: boolean
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Verdict'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Ask whether a module's plan may be applied
  /api/v1/work/claim:
    post:
      description: Needs `work:POOL`.
      parameters:
        - description: '`staged` says that the worker calls CheckPlan before it applies a plan. A worker of the first release does not.'
          in: query
          name: staged
          schema:
            type: boolean
        - description: '`speculative` says that the worker has room for a speculative run. Those do not count against its room for other runs.'
          in: query
          name: speculative
          schema:
            type: boolean
        - description: '`remote` says that the worker can perform the remote runs of workspaces.'
          in: query
          name: remote
          schema:
            type: boolean
        - description: '`wait` has the answer wait for up to half a second while there is no run.'
          in: query
          name: wait
          schema:
            type: boolean
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/ClaimRequest'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/ClaimedRun'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Announce a worker, and ask for a run
  /api/v1/work/finish:
    post:
      description: Needs a run's token. That also ends the run's token, so a repeat is answered 403.
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/RunOutcome'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: End a run
  /api/v1/work/heartbeat:
    post:
      description: Needs a run's token.
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/HeartbeatReply'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Keep a run alive for 20 more seconds
  /api/v1/work/log:
    post:
      description: Needs a run's token.
      parameters:
        - description: '`batch` counts from 0, and makes a repeat harmless.'
          in: query
          name: batch
          schema:
            maximum: 2.147483647e+09
            type: integer
      requestBody:
        content:
          application/json:
            schema:
              items:
                $ref: '#/components/schemas/Event'
              type: array
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Add to a run's log
  /api/v1/work/part:
    get:
      description: Needs a run's token.
      parameters:
        - in: query
          name: part
          required: true
          schema:
            enum:
              - spec
              - source
              - plans
            type: string
        - description: '`offset` is that of the first byte to send.'
          in: query
          name: offset
          schema:
            maximum: 2.147483647e+09
            type: integer
        - description: '`length` is the most bytes to send. Without it, all the rest is sent.'
          in: query
          name: length
          schema:
            maximum: 2.147483647e+09
            type: integer
      responses:
        "200":
          content:
            application/octet-stream: {}
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: 'Download what a run is to apply: the Submission or the RemoteSpec as JSON, or the bytes that were uploaded'
  /api/v1/workers:
    get:
      description: Needs any credential.
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Worker'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List all workers of the pools that the caller may submit to
  /api/v1/workspace:
    delete:
      description: Needs `write:NAME`. The state can be restored, and the settings cannot.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Remove a workspace's settings, and delete its state
    get:
      description: Needs `read:NAME`.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Workspace'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Describe a workspace, whose name is ORG/NAME
    post:
      description: Needs `write:NAME`. To change what its remote runs use, the caller must also have `submit` on its pool, and be able to read all the secrets that it names.
      parameters:
        - description: '`name` is the state''s name.'
          in: query
          name: name
          required: true
          schema:
            type: string
      requestBody:
        content:
          application/json:
            schema:
              $ref: '#/components/schemas/WorkspaceChange'
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Workspace'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Change a workspace's settings, and create it if there is none
  /api/v1/workspace/cancel:
    post:
      description: Needs `plan:chains/CHAIN/INSTANCE/*`. The chain is `workspaces`, and the instance is ORG/NAME. Unless the run is speculative, this takes `write` on the workspace.
      parameters:
        - in: query
          name: chain
          required: true
          schema:
            type: string
        - in: query
          name: instance
          schema:
            default: default
            type: string
        - description: '`run` is a run''s name or number.'
          in: query
          name: run
          required: true
          schema:
            type: string
      responses:
        "200":
          content:
            application/json:
              schema:
                $ref: '#/components/schemas/Done'
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: Stop a workspace's remote run, or discard its plan
  /api/v1/workspaces:
    get:
      description: Needs any credential.
      parameters:
        - description: '`organization` is by default all of them.'
          in: query
          name: organization
          schema:
            type: string
        - description: '`after` is the "next" of the page before.'
          in: query
          name: after
          schema:
            type: string
        - in: query
          name: limit
          schema:
            default: 500
            maximum: 1000
            minimum: 1
            type: integer
      responses:
        "200":
          content:
            application/json:
              schema:
                description: Page is one part of a list. A page may be short, or even empty, before the last.
                properties:
                  items:
                    items:
                      $ref: '#/components/schemas/Workspace'
                    type: array
                  next:
                    description: '`next`, if set, is the "after" parameter that asks for the next part.'
                    type: string
                required:
                  - items
                type: object
          description: Success
        default:
          $ref: '#/components/responses/Error'
      summary: List the workspaces that the caller may read, by name
security:
  - bearer: []
  - basic: []
