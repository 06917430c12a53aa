openapi: 3.0.3
info:
  title: tfstate
  version: "1"
  description: |
    Everything that the command line does. Every request is safe to repeat, on any member.
    Fields and routes are only ever added.

    A list comes in pages. While an answer has `next`, pass that as `after` for more;
    a page may be short or empty before the last.
security:
  - bearer: []
  - basic: []
paths:
  /api/v1/openapi.yaml:
    get:
      summary: This document
      security: []
      responses:
        "200":
          description: The document
          content: {application/yaml: {}}
  /api/v1/states:
    get:
      summary: List the states that the caller may read
      parameters:
        - {name: prefix, in: query, schema: {type: string}}
        - {name: deleted, in: query, description: List the deleted states instead, schema: {type: boolean}}
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: States by name
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/State"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state:
    parameters:
      - $ref: "#/components/parameters/state"
    get:
      summary: Describe a state, deleted or not (needs read)
      responses:
        "200":
          description: The state
          content: {application/json: {schema: {$ref: "#/components/schemas/State"}}}
        default: {$ref: "#/components/responses/Error"}
    delete:
      summary: Delete a state that is not locked (needs write)
      parameters:
        - {name: purge, in: query, description: "Also remove its history, for good (needs admin)", schema: {type: boolean}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state/history:
    get:
      summary: List a state's versions and refused writes (needs read)
      parameters:
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: Versions, newest first
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Version"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state/content:
    parameters:
      - $ref: "#/components/parameters/state"
    get:
      summary: Read a version, byte for byte (needs read)
      parameters:
        - {name: version, in: query, description: The current one by default, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The state document
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Error"}
    put:
      summary: Write a state that is not locked (needs write)
      description: A refused document is kept as a refused version, and the answer is 409.
      parameters:
        - {name: force, in: query, description: Accept any serial and lineage, schema: {type: boolean}}
        - {name: Content-MD5, in: header, schema: {type: string}}
      requestBody:
        required: true
        content: {application/json: {schema: {type: object}}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state/rollback:
    post:
      summary: Make a past or refused version's content current, under the next serial (needs write)
      parameters:
        - $ref: "#/components/parameters/state"
        - {name: version, in: query, required: true, schema: {type: integer, minimum: 1}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state/dismiss:
    post:
      summary: Mark refused writes as not wanted (needs write)
      parameters:
        - $ref: "#/components/parameters/state"
        - {name: version, in: query, description: All of them by default, schema: {type: integer, minimum: 1}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state/restore:
    post:
      summary: Undo a deletion (needs write)
      parameters:
        - $ref: "#/components/parameters/state"
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/state/unlock:
    post:
      summary: Release a lock (needs plan for one's own, and write for another's)
      parameters:
        - $ref: "#/components/parameters/state"
        - {name: id, in: query, description: "Without it, whichever lock is held; a repeat could then release the next", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Outcome"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/locks:
    get:
      summary: List the held locks of the states that the caller may read
      parameters:
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: Locks by state name
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Lock"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/tokens:
    get:
      summary: List the tokens (needs admin:*)
      parameters:
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: Tokens by name
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/Token"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Error"}
    post:
      summary: Make a token (needs admin:*)
      parameters:
        - name: Idempotency-Key
          in: header
          description: A repeat with the same key replaces the token whose answer was lost, instead of failing
          schema: {type: string}
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}
      responses:
        "200":
          description: The token, with its value
          content: {application/json: {schema: {$ref: "#/components/schemas/NewToken"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/token:
    delete:
      summary: Revoke a token (needs admin:*)
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The token that was revoked
          content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/audit:
    get:
      summary: List the audit entries of the states that the caller administers, or all with admin:*
      parameters:
        - {name: target, in: query, schema: {type: string}}
        - {name: actor, in: query, schema: {type: string}}
        - {name: action, in: query, description: "A whole action, or the kind before its dot", schema: {type: string}}
        - {name: since, in: query, schema: {type: string, format: date-time}}
        - $ref: "#/components/parameters/after"
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: Entries, newest first
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
                  next: {type: string}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster:
    get:
      summary: Describe the cluster, with or without quorum (needs admin:*)
      responses:
        "200": {$ref: "#/components/responses/ClusterStatus"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/init:
    post:
      summary: Make a new cluster of the listed members, if all answer and are empty (needs the member's admin.token)
      responses:
        "200": {$ref: "#/components/responses/ClusterStatus"}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/member:
    delete:
      summary: Remove a member, unless that would break the quorum (needs admin:*)
      parameters:
        - {name: name, in: query, required: true, schema: {type: string}}
      responses:
        "200":
          description: The member that was removed
          content: {application/json: {schema: {$ref: "#/components/schemas/Removal"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/cluster/check:
    get:
      summary: Have every member read and verify all that it stores (needs admin:*)
      responses:
        "200":
          description: What was found, sound or not
          content: {application/json: {schema: {$ref: "#/components/schemas/Check"}}}
        default: {$ref: "#/components/responses/Error"}
  /api/v1/backup:
    get:
      summary: Download a backup, which is sealed and holds no key (needs admin:*)
      responses:
        "200":
          description: The backup
          headers:
            Tfstate-Size-Estimate: {description: Its rough size in bytes, schema: {type: integer}}
          content: {application/octet-stream: {}}
        default: {$ref: "#/components/responses/Error"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    basic: {type: http, scheme: basic, description: "Any user name, with the token as the password"}
  parameters:
    state: {name: name, in: query, required: true, description: The state's name, schema: {type: string}}
    after: {name: after, in: query, description: The `next` of the page before, schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 500}}
  responses:
    Error:
      description: A failure. After a 503, which has Retry-After, a change may or may not have been made.
      content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}
    Outcome:
      description: What was done
      content: {application/json: {schema: {$ref: "#/components/schemas/Outcome"}}}
    ClusterStatus:
      description: The cluster as the answering member sees it
      content: {application/json: {schema: {$ref: "#/components/schemas/ClusterStatus"}}}
  schemas:
    Error:
      type: object
      required: [code, error]
      properties:
        code:
          type: string
          enum: [invalid, too_large, unauthenticated, forbidden, not_found, bad_method, conflict, unavailable, no_space, damaged, internal]
        error: {type: string}
        hint: {type: string}
    Version:
      type: object
      required: [version, serial, status, lineage, size, time, actor, encrypted, flags]
      properties:
        version: {type: integer, description: "Per state, from 1, never reused"}
        serial: {type: integer}
        status: {type: string, enum: [current, past, refused]}
        lineage: {type: string}
        size: {type: integer}
        time: {type: string, format: date-time}
        actor: {type: string, description: The name of the writer's token}
        who: {type: string, description: As claimed by the writer's lock}
        operation: {type: string, description: As claimed by the writer's lock}
        terraform_version: {type: string}
        encrypted: {type: boolean, description: Encrypted by OpenTofu}
        resources: {type: integer, description: Absent for encrypted states and old formats}
        flags:
          type: array
          items: {type: string, enum: [lower_serial, same_serial, lineage_changed, lock_ended, serial_kept, pushed]}
        rollback_of: {type: integer}
        reason: {type: string, description: Why the write was refused}
        resolution: {type: string, enum: [adopted, dismissed]}
        deleted: {type: string, format: date-time, description: When the state was deleted with this as its last version}
    State:
      type: object
      required: [name, version, serial, lineage, size, encrypted, refused]
      properties:
        name: {type: string}
        version: {type: integer, description: 0 until a write has been accepted}
        serial: {type: integer}
        lineage: {type: string}
        size: {type: integer}
        encrypted: {type: boolean}
        resources: {type: integer}
        updated: {type: string, format: date-time}
        updated_by: {type: string}
        deleted: {type: string, format: date-time}
        refused: {type: integer, description: Refused writes that are neither adopted nor dismissed}
        lock: {$ref: "#/components/schemas/Lock"}
    Lock:
      type: object
      required: [name, id, who, operation, actor, since]
      properties:
        name: {type: string}
        id: {type: string}
        who: {type: string}
        operation: {type: string}
        info: {type: string}
        actor: {type: string}
        since: {type: string, format: date-time}
        lease_ttl: {type: integer, description: Seconds; absent if the lock does not expire}
    Outcome:
      type: object
      required: [name, changed]
      properties:
        name: {type: string}
        changed: {type: boolean, description: False if things already were as asked}
        version: {$ref: "#/components/schemas/Version"}
        dismissed: {type: array, items: {type: integer}}
        released: {$ref: "#/components/schemas/Lock"}
    TokenRequest:
      type: object
      required: [name, grants]
      properties:
        name: {type: string, maxLength: 128}
        grants: {type: array, minItems: 1, maxItems: 256, items: {type: string, example: "write:prod/*"}}
        ttl: {type: integer, description: Seconds; without it the token does not expire}
    Token:
      type: object
      required: [name, grants, created, created_by, expired]
      properties:
        name: {type: string}
        grants: {type: array, items: {type: string}}
        created: {type: string, format: date-time}
        created_by: {type: string}
        expires: {type: string, format: date-time}
        expired: {type: boolean}
    NewToken:
      allOf:
        - $ref: "#/components/schemas/Token"
        - type: object
          required: [token]
          properties:
            token: {type: string}
    AuditEntry:
      type: object
      required: [time, actor, member, action, target]
      properties:
        time: {type: string, format: date-time}
        actor: {type: string}
        address: {type: string}
        member: {type: string}
        action: {type: string, example: state.write}
        target: {type: string}
        version: {type: integer}
        detail: {type: string}
    Member:
      type: object
      required: [name, address, role, joined, healthy, size, size_in_use, lag]
      properties:
        name: {type: string}
        address: {type: string, description: Empty for a member without a member list}
        role: {type: string, enum: [leader, follower, learner], description: "All that have no vote are learners, joined or not"}
        joined: {type: boolean}
        healthy: {type: boolean, description: "It votes, answers and can serve a write"}
        problem: {type: string}
        version: {type: string}
        size: {type: integer, description: "Of its database file, in bytes"}
        size_in_use: {type: integer}
        lag: {type: integer, description: Changes that it has yet to apply}
        disk_free: {type: integer}
        clock_skew: {type: number, description: Seconds that its clock is ahead of the answering member's}
        last_backup: {type: string, format: date-time}
        backup_interval: {type: integer, description: Seconds; absent if it makes no backups}
        backup_problem: {type: string}
        generations: {$ref: "#/components/schemas/Keys"}
        authorities: {$ref: "#/components/schemas/Keys"}
        sealed_with: {type: string, description: The generation of the key that its copy of the data needs}
    Keys:
      type: object
      required: [held, active]
      properties:
        held: {type: array, items: {type: string}}
        active: {type: string}
    ClusterStatus:
      type: object
      required: [answered_by, initialized, quorum, failures_tolerated, summary, members, quota, epoch, warnings]
      properties:
        answered_by: {type: string}
        initialized: {type: boolean}
        quorum: {type: boolean}
        failures_tolerated: {type: integer, description: How many more members may fail}
        summary: {type: string}
        hint: {type: string}
        members: {type: array, items: {$ref: "#/components/schemas/Member"}}
        quota: {type: integer}
        epoch: {type: integer, description: Raised by a restore or a recovery}
        warnings: {type: array, items: {type: string}}
    Damage:
      type: object
      required: [error]
      properties:
        state: {type: string}
        version: {type: integer}
        current: {type: boolean}
        sound: {type: integer, description: The state's newest accepted version that can be read}
        record: {type: string, description: "The key, if it is not a version"}
        error: {type: string}
    Inventory:
      type: object
      required: [states, versions, records, damaged, damage]
      properties:
        states: {type: integer}
        versions: {type: integer}
        records: {type: integer}
        damaged: {type: integer}
        damage: {type: array, maxItems: 1000, items: {$ref: "#/components/schemas/Damage"}}
    MemberCheck:
      allOf:
        - $ref: "#/components/schemas/Inventory"
        - type: object
          required: [name]
          properties:
            name: {type: string}
            problem: {type: string, description: Why it could not be checked}
    Check:
      type: object
      required: [sound, members, repairs]
      properties:
        sound: {type: boolean, description: "Every member was checked, and nothing is damaged"}
        members: {type: array, items: {$ref: "#/components/schemas/MemberCheck"}}
        repairs: {type: array, items: {type: string}}
    Removal:
      type: object
      required: [name]
      properties:
        name: {type: string}
