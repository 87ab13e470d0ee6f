openapi: 3.1.0
info:
  title: waybill
  version: "1"
  description: |
    Durations are milliseconds. Times are RFC 3339. In a response, a field with no value is null.
    In a request, an optional field that is null is treated as omitted.
    An unknown field or query parameter returns 400. Limits on strings count UTF-8 bytes.

    A read sees every write that was acknowledged before it. A GET with `Cache-Control: max-stale` is faster
    and delays writes less, but on a busy server it may miss about the last half second of writes.

    `x-role` is the minimum role that an operation requires in its domain. Every role includes `viewer`;
    `operator` includes `worker` and `submitter`; `admin` includes `operator` and `auditor`. `administrator`
    requires the administrator token, and `none` requires no token. The exception is the role `partner`: it has
    only `/v1/me`, `/v1/sign-out`, its own partner's `receiveDocument`, and the operations with `x-role: partner`, which no other token has.
servers: [{url: "http://127.0.0.1:7420"}]
security: [{token: []}]

paths:
  /healthz:
    get:
      operationId: health
      summary: Check that the process is running
      x-role: none
      security: []
      responses: {"200": {description: The process is running.}, default: &problem {$ref: "#/components/responses/Problem"}}
  /readyz:
    get:
      operationId: ready
      summary: Check that the startup replay is complete and tasks are accepted
      x-role: none
      security: []
      responses: {"200": {description: The server is ready.}, default: *problem}
  /metrics:
    get:
      operationId: metrics
      summary: Read Prometheus metrics for the caller's domains
      x-role: viewer
      responses:
        "200": {description: The metrics., content: {text/plain: {schema: {type: string}}}}
        default: *problem
  /as2:
    post:
      operationId: receiveAs2
      summary: Take a partner's AS2 message or asynchronous MDN
      description: The ids select the partner, and its certificate authenticates it. The query parameter `domain` limits the search to one domain.
      x-role: none
      security: []
      parameters: [{name: AS2-From, in: header, required: true, schema: {type: string}}, {name: AS2-To, in: header, required: true, schema: {type: string}}]
      requestBody: {content: {"*/*": {schema: {type: string, format: binary}}}}
      responses:
        "200": {description: "The MDN, which may report an error. Empty unless a synchronous one was requested.", content: {"multipart/*": {}, text/plain: {}}}
        "400": {description: "An error MDN if no synchronous one was requested, or a problem if an id is missing.", content: {"multipart/*": {}, application/problem+json: {}}}
        default: *problem
  /v1/me:
    parameters: [&domain {$ref: "#/components/parameters/domain"}]
    get:
      operationId: me
      summary: Identify the token's user
      x-role: viewer
      responses:
        "200": {description: The caller., content: {application/json: {schema: {$ref: "#/components/schemas/Me"}}}}
        default: *problem
  /v1/sign-on:
    get:
      operationId: getSignOn
      summary: Check whether single sign-on is configured
      x-role: none
      security: []
      responses:
        "200":
          description: The status. `redirect_url` is the dashboard's URL, to which the provider returns the browser.
          content: {application/json: {schema: {type: object, required: [enabled, redirect_url], properties: {enabled: {type: boolean}, redirect_url: {type: [string, "null"]}}}}}
        default: *problem
  /v1/sign-on/start:
    post:
      operationId: startSignIn
      summary: Start a sign-in through the OpenID provider
      description: Returns 404 without the settings `[oidc]`, and 503 `provider_error` if the provider fails.
      x-role: none
      security: []
      responses:
        "200":
          description: Keep `ticket`, which is valid for 15 minutes, and open `url` in the browser.
          content: {application/json: {schema: {type: object, required: [url, ticket], properties: {url: {type: string}, ticket: {type: string}}}}}
        default: *problem
  /v1/sign-on/finish:
    post:
      operationId: finishSignIn
      summary: Exchange the provider's authorization code for a session
      description: |
        `state`, `code` and `iss` are the query parameters that the provider added to `redirect_url`.
        The error codes include `invalid_identity` and `no_role` (403), `name_taken` (409) and `provider_error` (503).
      x-role: none
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [ticket, state, code]
              properties: {ticket: {type: string}, state: {type: string}, code: {type: string}, iss: {type: [string, "null"]}}
      responses:
        "200":
          description: The session's bearer token. `end_session_url` is the provider's sign-out page.
          content:
            application/json:
              schema:
                type: object
                required: [token, expires_at, end_session_url]
                properties: {token: {type: string}, expires_at: {type: string, format: date-time}, end_session_url: {type: [string, "null"]}}
        default: *problem
  /v1/sign-out:
    parameters: [*domain]
    post:
      operationId: signOut
      summary: End the caller's session
      description: Returns 409 `not_a_session` for a token that is not from single sign-on.
      x-role: viewer
      responses: {"204": {description: The session has ended.}, default: *problem}
  /v1/nodes:
    parameters: [*domain]
    get:
      operationId: listNodes
      summary: List the live nodes
      x-role: viewer
      responses:
        "200":
          description: The nodes sorted by name.
          content: {application/json: {schema: {type: object, required: [nodes], properties: {nodes: {type: array, items: {$ref: "#/components/schemas/Node"}}}}}}
        default: *problem
  /v1/secrets:
    parameters: [*domain]
    get:
      operationId: listSecrets
      summary: List this node's secrets, and what still depends on each
      x-role: administrator
      responses:
        "200":
          description: The current secret and, during a rotation, the previous one.
          content:
            application/json:
              schema:
                type: object
                required: [secrets, undecryptable_partners]
                properties:
                  secrets:
                    type: array
                    items:
                      type: object
                      required: [fingerprint, role, nodes, partners, needed]
                      properties:
                        fingerprint: {type: string, description: A short hash of the secret.}
                        role: {enum: [current, previous]}
                        nodes: {type: array, items: {type: string}, description: The live nodes whose current secret it is.}
                        partners: {type: integer, description: The number of partners with a credential that it encrypts.}
                        needed: {type: boolean, description: False once it can be removed from every node.}
                  undecryptable_partners: {type: integer, description: The number of partners with a credential that neither secret decrypts.}
        default: *problem

  /v1/tasks:
    parameters: [*domain]
    post:
      operationId: submitTask
      summary: Submit a job or a delivery
      description: If the `idempotency_key` was already used, returns 200 and the existing task, or 409 if the request differs.
      x-role: submitter
      parameters: &trace_headers
        - &traceparent {name: traceparent, in: header, description: "W3C Trace Context, for each new task that has none of its own. An invalid value is ignored.", schema: {type: string}}
        - &tracestate {name: tracestate, in: header, schema: {type: string}}
      requestBody: {required: true, content: {application/json: {schema: &submission {$ref: "#/components/schemas/Submission"}}}}
      responses: {"200": &task {$ref: "#/components/responses/Task"}, "201": *task, default: *problem}
    get:
      operationId: listTasks
      summary: List tasks, newest first
      description: |
        Also filters by `attribute.NAME=VALUE`. A large `input` or `output` is null in this list:
        `input_size` or `output_size` gives its size, and reading the task by its id returns it.
      x-role: viewer
      parameters:
        - &task_id {name: id, in: query, schema: &id {$ref: "#/components/schemas/Id"}}
        - &status {name: status, in: query, description: Matches any of these values., explode: false, schema: {type: array, minItems: 1, items: &status_name {$ref: "#/components/schemas/Status"}}}
        - &run_state {name: run_state, in: query, description: Matches any of these values., explode: false, schema: {type: array, minItems: 1, items: &run_state_name {$ref: "#/components/schemas/RunState"}}}
        - &service {name: service, in: query, schema: &sought {type: string, minLength: 1}}
        - &partner {name: partner, in: query, schema: *sought}
        - &queue {name: queue, in: query, schema: *sought}
        - &schedule {name: schedule, in: query, schema: *sought}
        - &document {name: document, in: query, schema: *sought}
        - &idempotency_key {name: idempotency_key, in: query, schema: *sought}
        - &parent {name: parent, in: query, schema: *id}
        - &node {name: node, in: query, schema: *sought}
        - &long_running {name: long_running, in: query, schema: {type: boolean}}
        - &was_aborted {name: was_aborted, in: query, description: Whether the task has an `Aborted` event., schema: {type: boolean}}
        - &acknowledgement {name: acknowledgement, in: query, description: Matches any of these values of `acknowledgement.status`., explode: false, schema: {type: array, minItems: 1, items: &acknowledgement_status {$ref: "#/components/schemas/AcknowledgementStatus"}}}
        - &inbound {name: inbound, in: query, description: Whether the task's document came from its partner., schema: {type: boolean}}
        - &created_after {name: created_after, in: query, schema: &time {type: string, format: date-time}}
        - &created_before {name: created_before, in: query, schema: *time}
        - &ended_after {name: ended_after, in: query, description: Selects tasks that ended at or after this time., schema: *time}
        - &ended_before {name: ended_before, in: query, description: Selects tasks that ended before this time., schema: *time}
        - &failure_message {name: message, in: query, description: "Text in the message of the task's last `Failed` or `Aborted` event, in any letter case.", schema: *sought}
        - &failure_group {name: failure_group, in: query, description: "The `id` of a group of `/v1/failures`.", schema: &failure_group_id {type: string, pattern: '^[0-9a-fA-F]{16}$'}}
        - &limit {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
        - &cursor {name: cursor, in: query, description: The `next` value of the previous page., schema: {type: string}}
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [tasks, next], properties: {tasks: {type: array, items: &task_schema {$ref: "#/components/schemas/Task"}}, next: &text_or_null {type: [string, "null"]}}}}}
        default: *problem
  /v1/tasks/batch:
    parameters: [*domain]
    post:
      operationId: submitBatch
      summary: Submit many tasks
      description: All tasks are validated before any is stored. After a 5xx some may have been stored, so retry with idempotency keys.
      x-role: submitter
      parameters: *trace_headers
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [tasks], properties: {tasks: {type: array, maxItems: 10000, items: *submission}}}}}
      responses:
        "201":
          description: The ids, in request order. An idempotency key that was already used returns the existing id.
          content: {application/json: {schema: {type: object, required: [ids], properties: {ids: {type: array, items: *id}}}}}
        default: *problem
  /v1/messages:
    parameters: [*domain]
    post:
      operationId: publishMessage
      summary: Make a task for each partner and service that subscribes to a message
      description: A repeat with the same `idempotency_key` returns the same tasks, or 409 if the request differs.
      x-role: submitter
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Message"}}}}
      responses:
        "201":
          description: The id of the document that the tasks share, and their ids. If no subscription matches, nothing is stored.
          content: {application/json: {schema: {type: object, required: [document, ids], properties: {document: {type: string}, ids: {type: array, items: *id}}}}}
        default: *problem
  /v1/tasks/interrupt:
    parameters: [*domain]
    post:
      operationId: interruptTasks
      summary: Interrupt every task that matches a filter
      x-role: operator
      requestBody: &bulk {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/BulkAction"}}}}
      responses: &tally {"200": {$ref: "#/components/responses/Tally"}, default: *problem}
  /v1/tasks/restart:
    parameters: [*domain]
    post: {operationId: restartTasks, summary: Restart every task that matches a filter, x-role: operator, requestBody: *bulk, responses: *tally}
  /v1/tasks/retry:
    parameters: [*domain]
    post: {operationId: retryTasks, summary: End the retry wait of every task that matches a filter, x-role: operator, requestBody: *bulk, responses: *tally}
  /v1/tasks/erase:
    parameters: [*domain]
    post:
      operationId: eraseTasks
      summary: Erase the data of every finished task that matches a filter
      description: The tasks stay, with a null `input` and `output`, and `erased_at`. An agent's steps are erased with it. This cannot be undone.
      x-role: admin
      requestBody: *bulk
      responses:
        "200":
          description: The counts, and whether the data is gone.
          content:
            application/json:
              schema:
                type: object
                required: [matched, erased, unfinished, unfinished_ids]
                properties:
                  matched: {type: integer}
                  erased: {type: integer, description: Excludes tasks that were erased earlier.}
                  unfinished: {type: integer, description: "Matching tasks that were not erased, because they have not ended."}
                  unfinished_ids: {type: array, maxItems: 100, items: *id}
                  state: &erasure_state {enum: [erased, pending], description: "Absent in a dry run. With `pending`, the server completes the work by itself."}
                  due_by: &due_by {type: [string, "null"], format: date-time, description: "On Kafka, when the journal topic and every running node will no longer have the data."}
        default: *problem
  /v1/tasks/{id}:
    parameters: &of_task [{name: id, in: path, required: true, schema: *id}, *domain]
    get: {operationId: getTask, summary: Read a task, x-role: viewer, responses: &one_task {"200": *task, default: *problem}}
  /v1/tasks/{id}/interrupt:
    parameters: *of_task
    post:
      operationId: interruptTask
      summary: Stop a task and its descendants
      x-role: operator
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {force: {type: [boolean, "null"], default: false, description: Stop a waiting workflow without its compensation.}}}}}}
      responses: *one_task
  /v1/tasks/{id}/resubmit:
    parameters: *of_task
    post: {operationId: resubmitTask, summary: Stop a task and queue its successor, x-role: operator, responses: *one_task}
  /v1/tasks/{id}/restart:
    parameters: *of_task
    post:
      operationId: restartTask
      summary: Make a final task PENDING and reset its retry count
      x-role: operator
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {force: {anyOf: [&force {type: boolean, default: false, description: Restart the task even if it is DONE.}, &none {type: "null"}]}, from_step: {type: [string, "null"], minLength: 1, maxLength: 1024, description: A workflow repeats this step and all later ones.}, ended_before: &restart_condition {type: [string, "null"], format: date-time, description: "The request gets 412 if the task has changed at this time or later, so that a retry restarts it only once."}}}}}}
      responses: *one_task
  /v1/tasks/{id}/retry:
    parameters: *of_task
    post: {operationId: retryTask, summary: End a task's retry wait now, description: A task without a retry wait gets 409 `no_retry_wait`., x-role: operator, responses: *one_task}
  /v1/tasks/{id}/signals:
    parameters: *of_task
    post:
      operationId: sendSignal
      summary: Send a signal to a workflow
      description: The signal is kept until the workflow waits for it. A final task, a delivery and an agent return 409.
      x-role: submitter
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: {$ref: "#/components/schemas/Key"}
                payload: {description: Any JSON value of up to 1 MiB.}
                idempotency_key: {anyOf: [{$ref: "#/components/schemas/Key"}, *none]}
      responses:
        "201": {description: The signal is stored., content: &signal_receipt {application/json: {schema: {type: object, required: [task, seq], properties: {task: *id, seq: {type: integer, description: The `seq` of its `Signaled` event.}}}}}}
        "200": {description: The task already has a signal with this `idempotency_key`., content: *signal_receipt}
        default: *problem
  /v1/tasks/{id}/checkpoints:
    parameters: *of_task
    get:
      operationId: getTaskCheckpoints
      summary: List a workflow's checkpoints and signals
      description: Omits the checkpoints that a restart has discarded.
      x-role: viewer
      parameters:
        - {name: after, in: query, description: The `next` value of the previous page., schema: {type: integer, minimum: 0, maximum: 4294967295, default: 0}}
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}
      responses:
        "200":
          description: One page, oldest first. It ends early once it has 4 MiB.
          content: {application/json: {schema: {type: object, required: [checkpoints, signals, next], properties: {checkpoints: &entries {type: array, items: {$ref: "#/components/schemas/WorkflowEntry"}}, signals: *entries, next: {type: [integer, "null"]}}}}}
        default: *problem
  /v1/tasks/{id}/events:
    parameters: *of_task
    get:
      operationId: getTaskEvents
      summary: List a task's events
      x-role: viewer
      parameters: [{name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 1000}}, *cursor]
      responses:
        "200":
          description: One page, oldest first. It ends early once it has 4 MiB.
          content: {application/json: {schema: {type: object, required: [events, next], properties: {events: &events {type: array, items: {$ref: "#/components/schemas/Event"}}, next: *text_or_null}}}}
        default: *problem
  /v1/tasks/{id}/attempts:
    parameters: *of_task
    get:
      operationId: getTaskAttempts
      summary: List a task's attempts, with what each sent and received
      x-role: viewer
      parameters: [*limit, *cursor]
      responses:
        "200":
          description: One page, oldest first. It ends early once it has 4 MiB.
          content: {application/json: {schema: {type: object, required: [attempts, next], properties: {attempts: {type: array, items: {$ref: "#/components/schemas/AttemptRecord"}}, next: *text_or_null}}}}
        default: *problem
  /v1/tasks/{id}/log:
    parameters: *of_task
    get:
      operationId: getTaskLog
      summary: Read a task's log
      description: A long log is truncated to its start and its end, with a line that states how many bytes were omitted.
      x-role: viewer
      parameters: [{name: from, in: query, description: The `Waybill-Log-Offset` of the previous response., schema: {type: integer, minimum: 0, default: 0}}]
      responses:
        "200":
          description: The log starting at byte `from`.
          headers: {Waybill-Log-Offset: {required: true, description: Pass this as `from` to continue reading., schema: {type: integer}}}
          content: {text/plain: {schema: {type: string}}}
        default: *problem
  /v1/tasks/{id}/log/attempts:
    parameters: *of_task
    get:
      operationId: getTaskLogByAttempt
      summary: Read a task's log, split by attempt
      x-role: viewer
      responses:
        "200":
          description: The text of `/log`, oldest first. An attempt without text has no entry.
          content: {application/json: {schema: {type: object, required: [attempts], properties: {attempts: {type: array, items: {type: object, required: [number, started_at, text], properties: {number: {type: integer, minimum: 1}, started_at: *time, text: {type: string}}}}}}}}
        default: *problem
  /v1/tasks/{id}/tree:
    parameters: *of_task
    get:
      operationId: getTaskTree
      summary: Read the tree of parents and children that contains a task
      x-role: viewer
      responses:
        "200": {description: The tree whose root is the task's topmost ancestor., content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}}
        default: *problem
  /v1/cleanup:
    parameters: [*domain]
    post:
      operationId: cleanup
      summary: Remove finished tasks that nothing depends on
      x-role: admin
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [older_than_ms], properties: {older_than_ms: &duration {$ref: "#/components/schemas/Duration"}, dry_run: {anyOf: [&dry_run {type: boolean, default: false, description: Count the tasks without changing them.}, *none]}, force: {type: [boolean, "null"], description: Remove tasks of a domain that has an archive although this server has no `archive_directory`.}}}}}
      responses: *tally

  /v1/stats:
    parameters: [*domain]
    get:
      operationId: getStats
      summary: Read counts by status and time series
      description: |
        Also filters by `attribute.NAME=VALUE`. With `bucket_ms` the only filters are `domain`,
        `service` and `partner`, and the range may contain at most 1,000 buckets.
      x-role: viewer
      parameters:
        [*task_id, *status, *run_state, *service, *partner, *queue, *schedule, *document, *idempotency_key, *parent, *node, *long_running, *was_aborted, *inbound, *acknowledgement, *created_after, *created_before,
         *ended_after, *ended_before, *failure_message, *failure_group,
         {name: group_by, in: query, description: "Adds `groups`. `domain`, `service` and `partner` also split `series`; `queue`, `node` and `acknowledgement` cannot be combined with `bucket_ms`.", schema: {enum: [status, domain, service, partner, queue, node, acknowledgement]}},
         {name: bucket_ms, in: query, description: "Adds `series`. The value is rounded up to a multiple of 10,000, and each bucket starts at a multiple of the result.", schema: {type: integer, minimum: 1}},
         {name: from, in: query, description: A time in the first bucket. The default range is 60 buckets., schema: *time},
         {name: to, in: query, description: A time in the last bucket. The default is the current time., schema: *time}]
      responses:
        "200": {description: The statistics., content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}}
        default: *problem
  /v1/failures:
    parameters: [*domain]
    get:
      operationId: listFailureGroups
      summary: Group tasks by the message of their last failure
      description: |
        Messages that differ only in letter case, numbers, ids and email addresses form one group. Without `status`, it covers
        FAILED and ABORTED tasks. Also filters by `attribute.NAME=VALUE`.
      x-role: viewer
      parameters:
        [*task_id, *status, *run_state, *service, *partner, *queue, *schedule, *document, *idempotency_key, *parent, *node, *long_running, *was_aborted, *inbound, *acknowledgement, *created_after, *created_before,
         *ended_after, *ended_before, *failure_message, *failure_group,
         *limit]
      responses:
        "200":
          description: The largest groups first.
          content:
            application/json:
              schema:
                type: object
                required: [groups, total, truncated]
                properties:
                  groups: {type: array, items: {$ref: "#/components/schemas/FailureGroup"}}
                  total: {type: integer, description: "The tasks of all groups, including those beyond `limit`."}
                  truncated: {type: boolean, description: Whether there are more groups.}
        default: *problem
  /v1/events:
    parameters: [*domain]
    get:
      operationId: streamEvents
      summary: Follow events as they are committed
      description: |
        Server-sent events with no event name: `data` is an `Event`, and `id` is the position after it.
        With `changes`, a message named `change` has an `EntityChange` of asyncapi.yaml, and the role `auditor` is required.
        A message with no `data` keeps the connection alive. Returns 410 if a cleanup in format 1 has trimmed
        the events after `Last-Event-ID`. Also filters by `attribute.NAME=VALUE`.
      x-role: viewer
      parameters:
        [*task_id, *status, *run_state, *service, *partner, *queue, *schedule, *document, *idempotency_key, *parent, *node, *long_running, *was_aborted, *inbound, *acknowledgement, *created_after, *created_before,
         *ended_after, *ended_before, *failure_message, *failure_group,
         {name: changes, in: query, description: "Also sends the changes to partners and schedules. Of the filters, only `domain`, `partner` and `schedule` apply to them.", schema: {type: boolean}},
         {name: since, in: query, description: "Without `Last-Event-ID`, the stream starts at this time.", schema: {type: string, format: date-time}},
         {name: Last-Event-ID, in: header, description: The id after which to resume. Without it the stream starts at the current position., schema: {type: string}}]
      responses:
        "200": {description: The stream., content: {text/event-stream: {schema: {type: string}}}}
        default: *problem
  /v1/audit:
    parameters: [*domain]
    get:
      operationId: listChanges
      summary: List the audit trail, newest first
      description: |
        Lists the changes to entities, and the cleanups, erasures and bulk actions, whose `subject` is `operation`.
        Only the administrator sees changes to users and domains. A schedule's automatic runs are omitted.
        A page of large entities has fewer than `limit` entries; follow `next` until it is null.
      x-role: auditor
      parameters:
        - {name: subject, in: query, schema: &subject {enum: [partner, queue, schedule, user, domain, service, operation]}}
        - {name: name, in: query, schema: {type: string}}
        - {name: by, in: query, schema: {type: string}}
        - {name: since, in: query, description: At or after this time., schema: *time}
        - {name: until, in: query, description: Before this time., schema: *time}
        - *limit
        - *cursor
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [changes, next], properties: {changes: {type: array, items: {$ref: "#/components/schemas/Change"}}, next: *text_or_null}}}}
        default: *problem

  /v1/claims:
    parameters: [*domain]
    post:
      operationId: claim
      summary: Claim attempts to run
      x-role: worker
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Claim"}}}}
      responses:
        "200":
          description: Returned as soon as an attempt is available, or with no attempts when `wait_ms` expires.
          content: {application/json: {schema: {type: object, required: [attempts], properties: {attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}}}}}
        default: *problem
  /v1/reports:
    parameters: [*domain]
    post:
      operationId: report
      summary: Renew leases or report outcomes, and claim the next attempts
      x-role: worker
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [reports]
              properties:
                reports: {type: array, maxItems: 10000, items: {$ref: "#/components/schemas/Report"}}
                claim:
                  description: Follows the reports, in the same commit if they are for its shard. It never waits.
                  anyOf:
                    - allOf:
                        - {$ref: "#/components/schemas/Claim"}
                        - {required: [claim_id], properties: {claim_id: {type: string}, wait_ms: {enum: [0, null]}}}
                    - {type: "null"}
      responses:
        "200":
          description: One result per report, in request order. A request with a `claim` also gets `attempts` or `claim_error`.
          content:
            application/json:
              schema:
                type: object
                required: [results]
                properties:
                  results: {type: array, items: {$ref: "#/components/schemas/ReportResult"}}
                  attempts: {type: array, items: {$ref: "#/components/schemas/Attempt"}}
                  claim_error:
                    type: object
                    description: The problem that `POST /v1/claims` would return. After a 5xx, repeat the claim with the same `claim_id`.
                    required: [status, code, detail]
                    properties: {type: {type: string}, title: {type: string}, status: {type: integer}, code: {type: string}, detail: {type: string}, field: {type: string}}
        default: *problem

  /v1/partners:
    parameters: [*domain]
    get:
      operationId: listPartners
      summary: List partners by name
      x-role: viewer
      parameters: [{name: held, in: query, schema: {type: boolean}}, *limit, *cursor]
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [partners, next], properties: {partners: {type: array, items: &partner_schema {$ref: "#/components/schemas/Partner"}}, next: *text_or_null}}}}
        default: *problem
  /v1/partners/{name}:
    parameters: &named [{name: name, in: path, required: true, schema: &name {$ref: "#/components/schemas/Name"}}, *domain]
    get:
      operationId: getPartner
      summary: Read a partner
      x-role: viewer
      responses: &one_partner {"200": &the_partner {description: The partner., headers: &etag {ETag: {description: 'Identifies the settings, for `If-Match`. A hold or a run does not change it.', schema: {type: string}}}, content: {application/json: {schema: *partner_schema}}}, default: *problem}
    put:
      operationId: putPartner
      summary: Add or change a partner
      x-role: admin
      parameters: &preconditions
        - &if_match {name: If-Match, in: header, description: "The request gets 412, and changes nothing, unless the entity has this ETag. `*` matches any.", schema: {type: string}}
        - {name: If-None-Match, in: header, description: "With `*`, the request gets 412 if the entity exists.", schema: {type: string}}
      requestBody: &partner_settings {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/PartnerSettings"}}}}
      responses: {"200": *the_partner, "201": *the_partner, default: *problem}
    patch:
      operationId: patchPartner
      summary: Change some of a partner's settings
      description: "`headers` and `tls` are merged with the stored ones, by member. `auth` and `secret` are replaced as a whole."
      x-role: admin
      parameters: [*if_match]
      requestBody: &merge_patch
        description: |
          A JSON merge patch (RFC 7396) of the fields of the PUT. An omitted field keeps its value, null resets it, an object is
          merged, and a list or a task's `input` is replaced. The result must be valid as a PUT.
        content: {application/merge-patch+json: {schema: {type: object}}, application/json: {schema: {type: object}}}
      responses: *one_partner
    delete:
      operationId: deletePartner
      summary: Delete a partner that has no unfinished tasks
      x-role: admin
      parameters: [*if_match]
      responses: &deleted {"204": {description: Deleted.}, default: *problem}
  /v1/partners/{name}/plan:
    parameters: *named
    post:
      operationId: planPartner
      summary: Validate a PUT body and preview its effect without storing it
      x-role: admin
      requestBody: *partner_settings
      responses:
        "200":
          description: "`before` is the current partner or null, with its `ETag` in the header, and `after` has the new settings. The response does not reveal whether a credential differs."
          content: {application/json: {schema: {type: object, required: [before, after], properties: {before: {oneOf: [*partner_schema, {type: "null"}]}, after: *partner_schema}}}}
        default: *problem
  /v1/partners/{name}/hold:
    parameters: *named
    post:
      operationId: holdPartner
      summary: Suspend deliveries to a partner
      x-role: operator
      requestBody: &hold {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {reason: {type: [string, "null"], maxLength: 1024}, until: &maybe_time {anyOf: [*time, *none]}}}}}}
      responses: *one_partner
  /v1/partners/{name}/release:
    parameters: *named
    post: {operationId: releasePartner, summary: End a hold, x-role: operator, responses: *one_partner}
  /v1/partners/{name}/test:
    parameters: *named
    post:
      operationId: testPartner
      summary: Connect to a partner without delivering anything
      x-role: operator
      responses:
        "200":
          description: The result of the test.
          content: {application/json: {schema: {type: object, required: [ok, message, time_ms], properties: {ok: {type: boolean}, message: {type: string}, time_ms: {type: integer}}}}}
        default: *problem
  /v1/partners/{name}/documents:
    parameters: *named
    post:
      operationId: deliverDocument
      summary: Deliver the request body as a document of up to 1 GiB
      description: The request's `Content-Type` becomes the document's content type.
      x-role: submitter
      parameters: [{name: id, in: query, schema: &key {$ref: "#/components/schemas/Key"}}, {name: idempotency_key, in: query, schema: *key}, {name: task, in: query, description: "Further fields of the task, such as `retry` or `attributes`, as a JSON object.", schema: {type: string}},
                   {name: Waybill-Headers, in: header, description: "The delivery's `headers`, as a JSON object.", schema: {type: string}}, *traceparent, *tracestate]
      requestBody: {content: &bytes {"*/*": {schema: {type: string, format: binary}}}}
      responses: {"200": *task, "201": *task, default: *problem}
  /v1/partners/{name}/inbound:
    parameters: *named
    post:
      operationId: receiveDocument
      summary: Store the request body, of up to 1 GiB, as a document from the partner
      description: Publishes `waybill.document.received`. The partner's own token with the role `partner` may call it too, without `attributes`.
      x-role: submitter
      parameters: [{name: file_name, in: query, schema: *key}, {name: idempotency_key, in: query, schema: *key}, {name: attributes, in: query, description: "Further attributes, as a JSON object.", schema: {type: string}},
                   {name: Idempotency-Key, in: header, description: "The same as `idempotency_key`. An empty value is no key.", schema: {type: string}}, *traceparent, *tracestate]
      requestBody: {content: *bytes}
      responses:
        "200": &received
          description: The document is stored. 200 is for a repeat.
          content:
            application/json:
              schema:
                type: object
                required: [id, document, sha256, ids]
                properties: {id: *id, document: *key, sha256: {type: string}, ids: {type: array, items: *id, description: "The subscribers' tasks. Empty for a partner's token."},
                             acknowledgement: {type: object, description: "Present if the document's envelopes have been read, and there is something to report.", required: [status, error], properties: {status: *acknowledgement_status, error: {type: [string, "null"]}}}}
        "201": *received
        default: *problem
  /v1/documents/{id}:
    parameters: &of_document [{name: id, in: path, required: true, description: "The document's id, or its task's id if the document has none.", schema: *key}, *domain]
    get:
      operationId: getDocument
      summary: Read a document's status, attributes, tasks and events
      x-role: viewer
      responses:
        "200": {description: The document., content: {application/json: {schema: {$ref: "#/components/schemas/Document"}}}}
        default: *problem
  /v1/documents/{id}/content:
    parameters: *of_document
    get:
      operationId: getDocumentContent
      summary: Read a document's content
      x-role: viewer
      responses: {"200": {description: The bytes., content: *bytes}, default: *problem}

  /v1/portal:
    parameters: [*domain]
    get:
      operationId: getPortal
      summary: Read the settings that the token's partner can change
      description: Every operation under /v1/portal returns 401 once the token's partner has been deleted.
      x-role: partner
      responses: &portal {"200": {description: The settings., headers: *etag, content: {application/json: {schema: {$ref: "#/components/schemas/Portal"}}}}, default: *problem}
  /v1/portal/subscriptions:
    parameters: [*domain]
    put:
      operationId: selectTypes
      summary: Replace the types that the partner has selected
      description: Returns 403 `type_not_allowed` unless an entry of `allowed_types` includes each pattern.
      x-role: partner
      parameters: [*if_match]
      requestBody:
        required: true
        content: {application/json: {schema: {type: object, additionalProperties: false, required: [types], properties: {types: &type_patterns {type: array, maxItems: 1000, items: &type_pattern {$ref: "#/components/schemas/TypePattern"}}}}}}
      responses: *portal
  /v1/portal/secret/rotate:
    parameters: [*domain]
    post: {operationId: rotateSigningSecret, summary: Generate a secret that signs in addition to the current one, x-role: partner, responses: *portal}
  /v1/portal/secret/finish:
    parameters: [*domain]
    post: {operationId: finishSecretRotation, summary: Remove the old secret, x-role: partner, responses: *portal}
  /v1/portal/secret/cancel:
    parameters: [*domain]
    post: {operationId: cancelSecretRotation, summary: Remove the new secret, x-role: partner, responses: *portal}
  /v1/portal/deliveries:
    parameters: [*domain]
    get:
      operationId: listDeliveries
      summary: List the partner's deliveries, newest first
      x-role: partner
      parameters: [*status, *limit, *cursor]
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [deliveries, next], properties: {deliveries: {type: array, items: &delivery_schema {$ref: "#/components/schemas/PortalDelivery"}}, next: *text_or_null}}}}
        default: *problem
  /v1/portal/deliveries/{id}:
    parameters: &of_delivery [{name: id, in: path, required: true, schema: *id}, *domain]
    get:
      operationId: getDelivery
      summary: Read a delivery with its latest attempts
      x-role: partner
      responses: {"200": {description: The delivery., content: {application/json: {schema: *delivery_schema}}}, default: *problem}
  /v1/portal/deliveries/{id}/content:
    parameters: *of_delivery
    get:
      operationId: getDeliveryContent
      summary: Read the document of a delivery that has `can_read`
      x-role: partner
      responses: {"200": {description: The bytes., content: *bytes}, default: *problem}
  /v1/portal/deliveries/{id}/resend:
    parameters: *of_delivery
    post:
      operationId: resendDelivery
      summary: Restart a delivery that has `can_resend`
      x-role: partner
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {ended_before: *restart_condition}}}}}
      responses: {"204": {description: The delivery waits for its next attempt.}, default: *problem}

  /v1/queues:
    parameters: [*domain]
    get:
      operationId: listQueues
      summary: List delivery queues by name
      x-role: viewer
      parameters: &paged [*limit, *cursor]
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [queues, next], properties: {queues: {type: array, items: &queue_schema {$ref: "#/components/schemas/Queue"}}, next: *text_or_null}}}}
        default: *problem
  /v1/queues/{name}:
    parameters: *named
    get:
      operationId: getQueue
      summary: Read a queue
      x-role: viewer
      responses: &one_queue {"200": &the_queue {description: The queue., headers: *etag, content: {application/json: {schema: *queue_schema}}}, default: *problem}
    put:
      operationId: putQueue
      summary: Add or change a queue
      description: A queue without `cron` is drained only by claims or on request.
      x-role: admin
      parameters: *preconditions
      requestBody: &queue_settings {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {cron: {anyOf: [&cron {$ref: "#/components/schemas/Cron"}, *none]}, zone: {anyOf: [&zone {$ref: "#/components/schemas/Zone"}, *none]}}}}}}
      responses: {"200": *the_queue, "201": *the_queue, default: *problem}
    patch: {operationId: patchQueue, summary: Change some of a queue's settings, x-role: admin, parameters: [*if_match], requestBody: *merge_patch, responses: {"200": *the_queue, default: *problem}}
    delete: {operationId: deleteQueue, summary: Delete a queue that is not in use, x-role: admin, parameters: [*if_match], responses: *deleted}
  /v1/queues/{name}/plan:
    parameters: *named
    post:
      operationId: planQueue
      summary: Validate a PUT body and preview its effect without storing it
      x-role: admin
      requestBody: *queue_settings
      responses:
        "200":
          description: "`before` is the current queue or null, with its `ETag` in the header, and `after` has the new settings."
          content: {application/json: {schema: {type: object, required: [before, after], properties: {before: {oneOf: [*queue_schema, {type: "null"}]}, after: *queue_schema}}}}
        default: *problem
  /v1/queues/{name}/drain:
    parameters: *named
    post:
      operationId: drainQueue
      summary: Make one attempt for each currently queued task
      x-role: operator
      requestBody: &action_key {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {idempotency_key: {type: [string, "null"], minLength: 1, maxLength: 1024, description: A request with one of the entity's last 16 keys changes nothing.}}}}}}
      responses: *one_queue

  /v1/sources:
    parameters: [*domain]
    get:
      operationId: listSources
      summary: List the configured Kafka sources, with their state and lag
      x-role: viewer
      responses:
        "200":
          description: Every source of the caller's domains, sorted by domain and name. `next` is always null.
          content: {application/json: {schema: {type: object, required: [sources, next], properties: {sources: {type: array, items: {$ref: "#/components/schemas/Source"}}, next: {type: "null"}}}}}
        default: *problem
  /v1/sources/{name}/skip:
    parameters: *named
    post:
      operationId: skipLostOffsets
      summary: Continue at the first offset of each partition whose stored offset the topic no longer has
      description: Fails with 409 `not_lost` unless the source's state is `offset_lost`.
      x-role: operator
      responses:
        "200":
          description: The offsets that were moved.
          content: {application/json: {schema: {type: object, required: [skipped], properties: {skipped: {type: array, items: {type: object, required: [partition, from, to], properties: {partition: {type: integer}, from: {type: integer}, to: {type: integer}}}}}}}}
        default: *problem

  /v1/schedules:
    parameters: [*domain]
    get:
      operationId: listSchedules
      summary: List schedules by name
      description: The children of an `$all` schedule are listed in its `children`.
      x-role: viewer
      parameters: [{name: state, in: query, schema: &schedule_state {enum: [active, running, suspended, expired]}}, *limit, *cursor]
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [schedules, next], properties: {schedules: &schedules {type: array, items: &schedule_schema {$ref: "#/components/schemas/Schedule"}}, next: *text_or_null}}}}
        default: *problem
  /v1/schedules/preview:
    parameters: [*domain]
    post:
      operationId: previewSchedule
      summary: Preview a schedule's next runs
      description: In this request `type` is optional and defaults to `complex`.
      x-role: viewer
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                type: {anyOf: [&schedule_type {enum: [once, repeat, complex]}, *none]}
                interval_ms: {type: [integer, "null"], minimum: 10}
                cron: &maybe_cron {anyOf: [*cron, *none]}
                minutes: {anyOf: [&minutes {type: array, minItems: 1, items: {type: integer, minimum: 0, maximum: 59}}, *none]}
                hours: {anyOf: [&hours {type: array, minItems: 1, items: {type: integer, minimum: 0, maximum: 23}}, *none]}
                days_of_month: {anyOf: [&days_of_month {type: array, minItems: 1, items: {type: integer, minimum: 1, maximum: 31}}, *none]}
                months: {anyOf: [&months {type: array, minItems: 1, items: {type: integer, minimum: 1, maximum: 12}}, *none]}
                days_of_week: {anyOf: [&days_of_week {type: array, minItems: 1, items: {type: integer, minimum: 1, maximum: 7}, description: 1 is Sunday.}, *none]}
                zone: &maybe_zone {anyOf: [*zone, *none]}
                after: {anyOf: [&local_time {$ref: "#/components/schemas/LocalTime"}, *none]}
                at: &maybe_local_time {anyOf: [*local_time, *none]}
                start: *maybe_local_time
                end: *maybe_local_time
                count: {type: [integer, "null"], minimum: 1, maximum: 1000, default: 5}
      responses:
        "200":
          description: The next `count` due times, or fewer if the schedule ends.
          content: {application/json: {schema: {type: object, required: [next], properties: {next: {type: array, items: *time}}}}}
        default: *problem
  /v1/schedules/{name}:
    parameters: *named
    get:
      operationId: getSchedule
      summary: Read a schedule
      x-role: viewer
      responses: &one_schedule {"200": &the_schedule {description: The schedule., headers: *etag, content: {application/json: {schema: *schedule_schema}}}, default: *problem}
    put:
      operationId: putSchedule
      summary: Add or change a schedule
      x-role: operator
      parameters: *preconditions
      requestBody: &schedule_settings {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/ScheduleSettings"}}}}
      responses: {"200": *the_schedule, "201": *the_schedule, default: *problem}
    patch: {operationId: patchSchedule, summary: Change some of a schedule's settings, x-role: operator, parameters: [*if_match], requestBody: *merge_patch, responses: {"200": *the_schedule, default: *problem}}
    delete: {operationId: deleteSchedule, summary: Delete a schedule, x-role: operator, parameters: [*if_match], responses: *deleted}
  /v1/schedules/{name}/plan:
    parameters: *named
    post:
      operationId: planSchedule
      summary: Validate a PUT body and preview its effect without storing it
      x-role: operator
      requestBody: *schedule_settings
      responses:
        "200":
          description: "`before` is the current schedule or null, with its `ETag` in the header, and `after` has the new settings."
          content: {application/json: {schema: {type: object, required: [before, after], properties: {before: {oneOf: [*schedule_schema, {type: "null"}]}, after: *schedule_schema}}}}
        default: *problem
  /v1/schedules/{name}/suspend:
    parameters: *named
    post: {operationId: suspendSchedule, summary: Suspend a schedule, x-role: operator, responses: *one_schedule}
  /v1/schedules/{name}/resume:
    parameters: *named
    post: {operationId: resumeSchedule, summary: Resume a schedule without executing missed runs, x-role: operator, responses: *one_schedule}
  /v1/schedules/{name}/run:
    parameters: *named
    post: {operationId: runSchedule, summary: Run a schedule now; `last_task` is the new task, x-role: operator, parameters: *trace_headers, requestBody: *action_key, responses: *one_schedule}
  /v1/schedules/{name}/skips:
    parameters: *named
    get:
      operationId: listSkips
      summary: List skipped runs, newest first
      x-role: viewer
      parameters: [*limit]
      responses:
        "200":
          description: The most recent skipped runs. `next` is always null.
          content: {application/json: {schema: {type: object, required: [skips, next], properties: {skips: {type: array, items: {type: object, required: [at, reason], properties: {at: *time, schedule: {type: string}, reason: {type: string}}}}, next: *text_or_null}}}}
        default: *problem

  /v1/services:
    parameters: [*domain]
    get:
      operationId: listServices
      summary: List the services that are stored, are in the configuration file, have tasks or have workers
      x-role: viewer
      parameters: [{name: held, in: query, schema: {type: boolean}}, *limit, *cursor]
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [services, next], properties: {services: {type: array, items: &service_schema {$ref: "#/components/schemas/Service"}}, next: *text_or_null}}}}
        default: *problem
  /v1/services/{name}:
    parameters: *named
    get:
      operationId: getService
      summary: Read a service, with its effective settings
      description: The response has an ETag only if the service is `stored`.
      x-role: viewer
      responses: {"200": &the_service {description: The service., headers: *etag, content: {application/json: {schema: *service_schema}}}, default: *problem}
    put:
      operationId: putService
      summary: Replace a service's stored settings
      description: "`partitions` can change only while the service has no tasks, and is at most the number of shards. A service with subscriptions, or with a command or a limit in the configuration file, has one partition. Otherwise each limit must be at least `partitions`. Only the administrator token can raise a command's limits above the file's."
      x-role: admin
      parameters: *preconditions
      requestBody:
        &service_settings
        content:
          application/json:
            schema:
              type: object
              description: A limit or a task default that is null or omitted has the configuration file's value, or else the default.
              additionalProperties: false
              properties:
                partitions: {type: [integer, "null"], minimum: 1, maximum: 64, default: 1}
                subscriptions: {anyOf: [&subscriptions {$ref: "#/components/schemas/Subscriptions"}, *none]}
                concurrency: &service_limit {type: [integer, "null"], minimum: 1, maximum: 1000000}
                concurrency_per_key: *service_limit
                rate: &service_rate {anyOf: [{$ref: "#/components/schemas/Rate"}, *none]}
                retry: &service_retry {anyOf: [{$ref: "#/components/schemas/RetryOrPreset"}, *none]}
                timeout_ms: &service_number {type: [integer, "null"], minimum: 0}
                on_abort: &service_on_abort {enum: [stay, retry, null]}
                kind: &service_kind {enum: [process, action, agent, agent_action, transmission, null]}
                interruption: &service_interruption {enum: [none, interruptible, resubmittable, null]}
                threshold: *service_number
      responses: {"200": *the_service, "201": *the_service, default: *problem}
    patch: {operationId: patchService, summary: Change some of a service's settings, x-role: admin, parameters: [*if_match], requestBody: *merge_patch, responses: {"200": *the_service, "201": *the_service, default: *problem}}
    delete: {operationId: deleteService, summary: Delete a service's stored settings, description: "It must not be held, and a partitioned one must have no tasks.", x-role: admin, parameters: [*if_match], responses: *deleted}
  /v1/services/{name}/hold:
    parameters: *named
    post: {operationId: holdService, summary: Start no more attempts of a service's jobs, x-role: operator, requestBody: *hold, responses: &one_service {"200": *the_service, default: *problem}}
  /v1/services/{name}/release:
    parameters: *named
    post: {operationId: releaseService, summary: End a service's hold, x-role: operator, responses: *one_service}
  /v1/services/{name}/plan:
    parameters: *named
    post:
      operationId: planService
      summary: Validate a PUT body and preview its effect without storing it
      x-role: admin
      requestBody: *service_settings
      responses:
        "200":
          description: "`before` is the current service or null, with its `ETag` in the header, and `after` has the new settings."
          content: {application/json: {schema: {type: object, required: [before, after], properties: {before: {oneOf: [*service_schema, {type: "null"}]}, after: *service_schema}}}}
        default: *problem
  /v1/domains:
    parameters: [*domain]
    get:
      operationId: listDomains
      summary: List domains by name
      x-role: administrator
      parameters: *paged
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [domains, next], properties: {domains: {type: array, items: &domain_schema {$ref: "#/components/schemas/Domain"}}, next: *text_or_null}}}}
        default: *problem
  /v1/domains/{name}:
    parameters: *named
    get:
      operationId: getDomain
      summary: Read a domain
      x-role: administrator
      responses: {"200": &the_domain {description: The domain., headers: *etag, content: {application/json: {schema: *domain_schema}}}, default: *problem}
    put:
      operationId: putDomain
      summary: Add a domain, or replace its settings
      x-role: administrator
      parameters: *preconditions
      requestBody: {content: {application/json: {schema: {type: object, additionalProperties: false, properties: {publish_output: {type: [boolean, "null"], default: false, description: "The event that ends a task is published with its output, up to 256 KiB. No erasure reaches a topic."}}}}}}
      responses: {"200": *the_domain, "201": *the_domain, default: *problem}
    patch: {operationId: patchDomain, summary: Change some of a domain's settings, x-role: administrator, parameters: [*if_match], requestBody: *merge_patch, responses: {"200": *the_domain, default: *problem}}
    delete: {operationId: deleteDomain, summary: Delete a domain that is not in use, x-role: administrator, parameters: [*if_match], responses: *deleted}
  /v1/users:
    parameters: [*domain]
    get:
      operationId: listUsers
      summary: List users by name
      x-role: administrator
      parameters: *paged
      responses:
        "200":
          description: One page of results.
          content: {application/json: {schema: {type: object, required: [users, next], properties: {users: {type: array, items: &user_schema {$ref: "#/components/schemas/User"}}, next: *text_or_null}}}}
        default: *problem
  /v1/users/{name}:
    parameters: *named
    get:
      operationId: getUser
      summary: Read a user
      x-role: administrator
      responses: &one_user {"200": &the_user {description: The user., headers: *etag, content: {application/json: {schema: *user_schema}}}, default: *problem}
    put:
      operationId: putUser
      summary: Add a user, or change the roles and keep the token
      x-role: administrator
      parameters: *preconditions
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [roles]
              properties:
                roles: &roles {$ref: "#/components/schemas/Roles"}
                partner: {anyOf: [*name, *none], description: "Required with the role `partner`, which must be the only role. A later PUT cannot change it, and returns 409 `partner_changed`."}
                token_expires_at: &token_expiry
                  type: [string, "null"]
                  format: date-time
                  description: |
                    A future time at which the token stops working. Null removes the expiry, and omitting the field keeps it.
                    Once the token has expired, a PUT that sets this field and a rotation that omits it return 409.
      responses: {"200": *the_user, "201": *the_user, default: *problem}
    patch: {operationId: patchUser, summary: Change some of a user's settings, x-role: administrator, parameters: [*if_match], requestBody: *merge_patch, responses: {"200": *the_user, default: *problem}}
    delete: {operationId: deleteUser, summary: Delete a user, x-role: administrator, parameters: [*if_match], responses: *deleted}
  /v1/users/{name}/rotate:
    parameters: *named
    post:
      operationId: rotateToken
      summary: Replace a user's token
      x-role: administrator
      requestBody:
        content: {application/json: {schema: {type: object, additionalProperties: false, properties: {token_expires_at: *token_expiry}}}}
      responses: *one_user
  /v1/users/{name}/revoke:
    parameters: *named
    post: {operationId: revokeToken, summary: Revoke a user's token, x-role: administrator, responses: *one_user}

components:
  securitySchemes:
    token: {type: http, scheme: bearer}

  parameters:
    domain:
      name: domain
      in: query
      description: If omitted, writes and lookups by name use `default`, and lists cover all of the caller's domains.
      schema: {type: string, pattern: "^[A-Za-z0-9_-]{1,100}$"}

  responses:
    Task: {description: The task., content: {application/json: {schema: *task_schema}}}
    Tally:
      description: The number of tasks that matched, and the number that were changed or, in a dry run, would be changed.
      content: {application/json: {schema: {type: object, required: [matched, changed], properties: {matched: {type: integer}, changed: {type: integer}, trimmed: {type: boolean, description: "For a cleanup, whether the removed tasks are gone from this node's disk."}, state: *erasure_state, due_by: *due_by}}}}
    Problem:
      description: |
        400 invalid input, 401 invalid token, 403 insufficient role, 404 not found, 409 not allowed in this state,
        412 precondition failed, 413 too large, or 429 or 503 with `Retry-After`. After a 5xx a write may have been stored.
      headers: {Retry-After: {description: The number of seconds to wait before a retry., schema: {type: integer}}}
      content:
        application/problem+json:
          schema:
            type: object
            required: [status, code, detail]
            properties:
              type: {type: string}
              title: {type: string}
              status: {type: integer}
              code: {type: string, description: A stable error identifier.}
              field: {type: string, description: "The JSON path, such as `tasks[3].retry.limit`, or the query parameter that caused the error, if a single one did."}
              detail: {type: string, description: A human-readable message that names the field and how to fix it.}

  schemas:
    Id: {type: string, minLength: 1, description: An opaque identifier.}
    Name: {type: string, minLength: 1, maxLength: 200}
    Key: {type: string, minLength: 1, maxLength: 1024}
    Duration: {type: integer, format: int64, minimum: 0}
    Cron: {type: string, minLength: 1, description: "Five fields, six with leading seconds, or a macro such as `@daily`.", examples: ["0 2 * * *"]}
    Zone: {type: string, minLength: 1, description: An IANA time zone., default: UTC, examples: [Europe/Berlin]}
    LocalTime: {type: string, description: "An RFC 3339 time. A time without an offset, or in the form `2027/03/14 02:30:00`, is interpreted in the schedule's zone.", examples: ["2027-03-14T02:30:00Z"]}
    Status: {enum: [NEW, QUEUED, PENDING, HELD, RATE-REGULATED, DELIVERING, RUNNING, DONE, FAILED, STOPPED, ABORTED]}
    AcknowledgementStatus:
      description: "The first six are those of a delivery, and the others those of an inbound task."
      enum: [AWAITING, ACCEPTED, ACCEPTED_WITH_ERRORS, PARTIALLY_ACCEPTED, REJECTED, OVERDUE, READING, MATCHED, UNMATCHED, ANSWERED, MALFORMED]
    RunState: {enum: [NOT_STARTED, MEDIATING, QUEUED, RUNNING, INTERRUPTING, INTERRUPTED, RESUBMITTED, COMPLETED, ABORTED]}
    Attributes: {type: object, maxProperties: 64, propertyNames: *key, additionalProperties: {type: string, maxLength: 1024}}
    Roles:
      type: object
      description: Maps each domain to a role or a list of roles. In a response, a single role is always a string.
      additionalProperties:
        oneOf: [&role {enum: [viewer, worker, submitter, operator, auditor, admin, partner]}, {type: array, minItems: 1, maxItems: 7, items: *role}]
    Origin: {type: object, additionalProperties: false, properties: {name: &note {type: [string, "null"], maxLength: 1024}, link: *note}}
    Progress: {type: object, additionalProperties: false, required: [done], properties: {done: &count {type: integer, format: int64, minimum: 0}, total: {type: [integer, "null"], minimum: 0}}}
    Retry:
      type: object
      description: The wait before retry n is `wait_ms × factor^(n − 1)`.
      additionalProperties: false
      properties:
        limit: {type: [integer, "null"], minimum: 0, default: 5}
        wait_ms: {type: [integer, "null"], minimum: 0, default: 300}
        factor: {type: [number, "null"], minimum: 1, default: 1}
        max_wait_ms: {type: [integer, "null"], minimum: 1}
        jitter: {type: [number, "null"], minimum: 0, maximum: 1, default: 0, description: Each wait is shortened by a random fraction of at most this value.}
    RetryOrPreset: {oneOf: [&retry {$ref: "#/components/schemas/Retry"}, {enum: [default, fa, webhook]}]}

    Submission:
      type: object
      description: A job has a `service`. A delivery has a `partner` and a `document`.
      additionalProperties: false
      examples: [{service: report, input: {month: 2027-01}}]
      properties:
        service: &maybe_name {anyOf: [*name, *none]}
        partner: *maybe_name
        document:
          type: [object, "null"]
          description: Set `content` or `content_base64`, or omit both and set the `id` of a stored document.
          additionalProperties: false
          properties: {id: &maybe_key {anyOf: [*key, *none]}, content_type: *maybe_key, content: {type: [string, "null"]}, content_base64: {type: [string, "null"], contentEncoding: base64}}
        input: {description: Any JSON value of up to 16 MiB. The executor receives the same bytes.}
        retry: {anyOf: [&retry_or_preset {$ref: "#/components/schemas/RetryOrPreset"}, *none]}
        run_at: *maybe_time
        delay_ms: &maybe_duration {anyOf: [*duration, *none]}
        priority: {type: [integer, "null"], format: int32, default: 0, description: A higher priority starts first.}
        timeout_ms: *maybe_duration
        idempotency_key: *maybe_key
        mediation_key: *maybe_key
        fairness_key: {anyOf: [{$ref: "#/components/schemas/Key", description: "For a job. The keys of one service and priority are dispatched round-robin."}, *none]}
        parent: {anyOf: [*id, *none]}
        awaited: {type: [boolean, "null"], description: "Needs `parent`. The task's end is added to that workflow's history, and its failure does not fail the workflow. It inherits the workflow's attributes. A repeat of its idempotency key may have another body."}
        compensates: {type: [boolean, "null"], description: Needs `parent`. The task continues while that workflow compensates for an interrupt.}
        after: {type: [array, "null"], maxItems: 1000, items: *id, description: Tasks that must be DONE first.}
        kind: {anyOf: [&kind {enum: [process, action, agent, agent_action, transmission]}, *none]}
        items: {anyOf: [*count, *none]}
        long_running: {type: [boolean, "null"]}
        interruption: {anyOf: [&interruption {enum: [none, interruptible, resubmittable]}, *none]}
        on_abort: {anyOf: [&on_abort {enum: [stay, retry]}, *none]}
        attributes: {anyOf: [&attributes {$ref: "#/components/schemas/Attributes"}, *none]}
        origin: {anyOf: [&origin {$ref: "#/components/schemas/Origin"}, *none]}
        headers: {type: [object, "null"], writeOnly: true, maxProperties: 32, additionalProperties: {type: string}, description: "A delivery's own HTTP headers, up to 8 KiB. None may be one that waybill or the partner's settings set. Not for a schedule's task."}
        traceparent: {type: [string, "null"], description: "W3C Trace Context. By default that of the request's header, or else of the parent. Not for a schedule's task."}
        tracestate: {type: [string, "null"], description: Needs `traceparent`.}
        steps: {type: [array, "null"], maxItems: 100, items: *submission, description: "An agent's steps, which become its children and run in sequence. A step cannot have `idempotency_key`, `mediation_key`, `after`, `parent` or `steps`."}
    Message:
      type: object
      additionalProperties: false
      required: [type, document]
      examples: [{type: order.shipped, document: {content: "{}", content_type: application/json}}]
      properties:
        type: &message_type {type: string, minLength: 1, maxLength: 200, description: "ASCII, with no space, no `*` and no dot at either end. Only waybill's own begin with `waybill.`."}
        document:
          type: object
          description: Set `content` or `content_base64`. With a JSON content type it must be valid JSON, and is a subscribing job's `input`. For any other document the input is `{"document":{"id","content_type","size"}}`.
          additionalProperties: false
          properties: {id: *maybe_key, content_type: *maybe_key, content: {type: [string, "null"]}, content_base64: {type: [string, "null"], contentEncoding: base64}}
        attributes: {anyOf: [*attributes, *none]}
        idempotency_key: *maybe_key
        mediation_key: *maybe_key
        priority: {type: [integer, "null"], format: int32, default: 0}
        run_at: *maybe_time
        delay_ms: *maybe_duration
        origin: {anyOf: [*origin, *none]}
        traceparent: {type: [string, "null"], description: "W3C Trace Context. By default that of the request's header."}
        tracestate: {type: [string, "null"], description: Needs `traceparent`.}
    TypePattern: {type: string, minLength: 1, maxLength: 202, description: "A type, a prefix such as `order.*`, or `*`, which excludes waybill's own types.", examples: ["order.*"]}
    Subscription:
      type: object
      description: Matches a message whose type matches `type`, and that has all of `attributes`.
      additionalProperties: false
      required: [type]
      properties:
        type: *type_pattern
        attributes: {type: [object, "null"], maxProperties: 8, propertyNames: *key, additionalProperties: {type: string, maxLength: 1024}}
    Subscriptions: {type: array, maxItems: 1000, items: &subscription {$ref: "#/components/schemas/Subscription"}}
    Task:
      type: object
      required: [id, domain, status, run_state, retries, retry, created_at, updated_at, actions]
      properties:
        id: *id
        domain: *name
        service: *text_or_null
        partner: *text_or_null
        inbound: {const: true, description: Present if the document came from the partner.}
        acknowledgement: {$ref: "#/components/schemas/Acknowledgement"}
        queue: *text_or_null
        schedule: *text_or_null
        message_type: *message_type
        document: {type: [object, "null"], required: [id, size, status], properties: {id: *key, content_type: *text_or_null, size: *count, status: &document_status {enum: [PENDING, DONE, FAILED]}}}
        status: *status_name
        run_state: *run_state_name
        input: {}
        input_size: *count
        output: {}
        output_size: *count
        retry: *retry
        retries: *count
        run_at: &time_or_null {type: [string, "null"], format: date-time}
        delay_ms: &integer_or_null {type: [integer, "null"]}
        priority: {type: integer}
        timeout_ms: *integer_or_null
        idempotency_key: *text_or_null
        mediation_key: *text_or_null
        fairness_key: *text_or_null
        parent: *text_or_null
        after: {type: array, items: *id}
        kind: *kind
        items: *integer_or_null
        long_running: {type: boolean}
        interruption: *interruption
        on_abort: *on_abort
        was_aborted: {type: boolean}
        attributes: *attributes
        origin: {oneOf: [*origin, *none]}
        node: *text_or_null
        worker: *text_or_null
        process_id: *integer_or_null
        next_attempt_at: *time_or_null
        transport_status: {enum: [success, fail, null]}
        transport_message: *text_or_null
        transport_time_ms: *integer_or_null
        progress: {oneOf: [&progress {$ref: "#/components/schemas/Progress"}, *none]}
        resubmitted_as: *text_or_null
        wait_reason:
          type: [object, "null"]
          description: Why the task waits. Null if it has ended, or an attempt is running.
          required: [type, message, until]
          properties:
            type:
              enum: [hold, suspension, children, dependencies, mediation_key, order, not_before, retry_wait, drain, window, pause,
                     rate, concurrency, fairness_key, absent_target, no_worker, backlog, unavailable]
            message: {type: string}
            until: {type: [string, "null"], format: date-time, description: "When the wait ends, if that is known."}
        blocked_by: {type: array, items: *id, description: "The tasks that this task is waiting for: its unfinished `after` tasks, its agent, the first task with its mediation key or at its ordered partner, or up to 1,000 unfinished children."}
        resubmitted_from: *text_or_null
        workflow: {type: boolean, description: Present if its latest attempt was claimed as a workflow's.}
        awaited: {type: boolean}
        compensates: {type: boolean}
        traceparent: {type: string, description: Present if the task is part of a trace.}
        tracestate: {type: string}
        waiting_for: {type: object, description: Present while a workflow or an AS2 delivery is suspended. The end of an awaited child also resumes it., required: [signals, until], properties: {signals: {type: array, items: *key}, until: *time_or_null}}
        created_at: *time
        started_at: *time_or_null
        updated_at: *time
        erased_at: *time_or_null
        actions: {type: array, items: {enum: [interrupt, resubmit, restart, retry]}, description: The actions that the task's kind and state currently allow.}
    Acknowledgement:
      type: object
      description: Present if the task's X12 or EDIFACT envelopes are tracked. It has only `status` while they are read, after an erasure, and in a list if it is large.
      required: [status]
      properties:
        status: *acknowledgement_status
        due_at: *time_or_null
        error: {type: [string, "null"], description: "The first error in the envelopes, with its segment."}
        envelopes:
          type: array
          description: A delivery's X12 groups and EDIFACT interchanges.
          items:
            type: object
            required: [type, interchange, control_number, functional_id, status, responses]
            properties:
              type: {enum: [group, interchange]}
              interchange: {type: string}
              control_number: {type: string}
              functional_id: *text_or_null
              status: *acknowledgement_status
              responses: {type: array, items: &verdict {$ref: "#/components/schemas/AcknowledgementVerdict"}}
        received: {type: array, items: *verdict, description: The acknowledgements in an inbound document.}
        generated: {type: array, items: *id, description: The tasks that acknowledge an inbound document.}
    AcknowledgementVerdict:
      type: object
      required: [type, status, message, task]
      properties:
        type: {enum: ["997", "999", TA1, CONTRL]}
        status: {$ref: "#/components/schemas/AcknowledgementStatus", description: AWAITING confirms only the receipt of the interchange.}
        message: {type: [string, "null"], description: Quotes the segments that report errors.}
        task: {type: [string, "null"], description: "In `responses`, the inbound task. In `received`, the delivery, or null if none matches."}
        at: {type: string, format: date-time, description: In `responses`.}
        control_number: {type: string, description: In `received`.}
        functional_id: {type: [string, "null"], description: In `received`.}
    Tree:
      type: object
      required: [tasks, truncated, omitted_children]
      properties:
        tasks: {type: array, maxItems: 1000, items: *task_schema, description: "The root is first, and each task follows its `parent`."}
        truncated: {type: boolean, description: "If true, the requested task has priority, then FAILED and ABORTED tasks, then running ones."}
        omitted_children: {type: object, additionalProperties: {type: integer}, description: "The number of unlisted children, by the id of their parent."}
    AttemptRecord:
      type: object
      description: Only a delivery's attempts have `url`, `status_code` and headers. Credentials are replaced by `[hidden]`.
      required: [number, seq, started_at, ended_at, transport_time_ms, node, worker, outcome, cause, message, output]
      properties:
        number: {type: integer, minimum: 1, description: Counts all of the task's attempts. A restart does not reset it.}
        seq: {type: integer, description: The `seq` of its `Attempted` event.}
        started_at: *time
        ended_at: *time_or_null
        transport_time_ms: *integer_or_null
        node: *text_or_null
        worker: *text_or_null
        outcome: {enum: [Succeeded, Delegated, Failed, Aborted, Interrupted, Resubmitted, Returned, Suspended, null], description: The type of the event that ended it. Null while it is in progress.}
        cause: {enum: [document, uncertain, unavailable, throttled, gone, stale_session, null], description: Why a delivery's attempt failed.}
        message: *text_or_null
        output: {description: Any JSON value.}
        url: {type: [string, "null"], description: "The partner's URL at the time; for FTP and SFTP, with the file's name once the attempt has reported. Null if a worker claimed the delivery."}
        status_code: {type: [integer, "null"], description: "The HTTP status, FTP reply code or SFTP status."}
        request_headers: {type: [object, "null"], additionalProperties: {type: string}, description: "Null unless an HTTP request was sent, and the attempt has reported."}
        response_headers: {type: [object, "null"], additionalProperties: {type: string}, description: The values of a repeated name are joined with commas.}
        mdn: {type: string, description: "Present if the attempt has an AS2 MDN: its MIME entity."}
        mdn_base64: {type: string, description: The exact bytes of `mdn`. Present only if they are not UTF-8.}
    Event:
      type: object
      description: Fields that do not apply to the event's type are omitted.
      required: [task, seq, type, at, by, domain, status, run_state, retries]
      properties:
        task: *id
        seq: {type: integer, minimum: 1}
        type:
          enum: [Created, Attempted, Failed, Aborted, Held, Interrupted, Succeeded, Released, Queued, Regulated,
                 InterruptRequested, Resubmitted, Restarted, Returned, Progressed, Spawned, Delegated, Prolonged, Erased, Removed,
                 Checkpointed, Suspended, Signaled, EnvelopeRead, Acknowledged, AcknowledgementOverdue]
        at: *time
        by: {type: string}
        domain: *name
        service: *name
        partner: *name
        inbound: {const: true}
        acknowledgement: *acknowledgement_status
        queue: *name
        status: *status_name
        run_state: *run_state_name
        retries: *count
        long_running: {type: boolean}
        next_attempt_at: *time
        node: {type: string}
        worker: {type: string}
        message: {type: string}
        transport_time_ms: *duration
        wait_ms: *duration
        final: {type: boolean}
        progress: *progress
        resubmitted_as: *id
        child: *id
        cause: {enum: [uncertain, unavailable, throttled, gone, stale_session], description: "Why a delivery attempt failed. Omitted if the cause is `document`, which means that the partner rejected the document."}
        failed_by: *id
        restarted_with: *id
        ends_retry_wait: {type: boolean, description: "With `Released`: an operator has ended the task's retry wait."}
        keeps_result: {type: boolean, description: "With `Restarted`: the task waits for its children again, without another attempt."}
        attempt_seq: {type: integer, description: The `seq` of the `Attempted` event whose attempt this event ends.}
        workflow: {type: boolean, description: "With `Attempted`: the worker runs the task as a workflow."}
        resubmit: {type: boolean, description: The requested interrupt is for a resubmit.}
        traceparent: {type: string, description: "In `Created`. On the event stream and the task topics, also in each later event but `Erased` and `Removed`."}
        tracestate: {type: string}
        output: {description: "On the event stream and the task topics, in an event that ends its task, if the domain has `publish_output`. Omitted if `output_size` exceeds 256 KiB."}
        output_size: *count
        document: {type: object, description: This field and the following fields appear in `Created` events., required: [size], properties: {id: *key, content_type: *key, size: *count}}
        message_type: *message_type
        priority: {type: integer}
        idempotency_key: *key
        mediation_key: *key
        fairness_key: *key
        parent: *id
        after: {type: array, items: *id}
        awaited: {type: boolean}
        schedule: {type: string}
        resubmitted_from: *id
        attributes: {$ref: "#/components/schemas/Attributes", description: "On the event stream and the task topics, also in an event that ends its task."}
    BulkAction:
      type: object
      description: An interrupt does not accept `force`. In an erasure, it accepts that archive files are missing.
      additionalProperties: false
      required: [filter]
      properties:
        dry_run: {anyOf: [*dry_run, *none]}
        force: {anyOf: [*force, *none]}
        filter:
          type: object
          minProperties: 1
          additionalProperties: false
          patternProperties: {'^attribute\..+': {type: string}}
          properties:
            status: {description: A string may also be a comma-separated list., oneOf: [*status_name, {type: array, minItems: 1, items: *status_name}]}
            run_state: {oneOf: [*run_state_name, {type: array, minItems: 1, items: *run_state_name}]}
            service: *sought
            partner: *sought
            queue: *sought
            schedule: *sought
            document: *sought
            idempotency_key: *sought
            id: *id
            parent: *id
            node: *sought
            domain: *name
            long_running: {type: boolean}
            was_aborted: {type: boolean}
            inbound: {type: boolean}
            acknowledgement: {oneOf: [*acknowledgement_status, {type: array, minItems: 1, items: *acknowledgement_status}]}
            created_after: *time
            created_before: *time
            ended_after: *time
            ended_before: *time
            message: *sought
            failure_group: *failure_group_id
    Stats:
      type: object
      required: [status]
      properties:
        status: &by_status {type: object, description: A status with no tasks may be omitted., propertyNames: *status_name, additionalProperties: *count}
        groups: {type: array, description: The 1000 largest groups., items: {type: object, required: [domain, key, status], properties: {domain: *name, key: *name, status: *by_status}}}
        bucket_ms: {type: integer, description: The bucket size of `series`.}
        series:
          type: array
          description: One series with a null `key` or, with `group_by`, one series for each of the 20 busiest groups.
          items: {type: object, required: [key, points], properties: {key: *text_or_null, points: {type: array, items: {$ref: "#/components/schemas/Point"}}}}
    FailureGroup:
      type: object
      required: [id, domain, pattern, count, status, last_updated_at, example, filter]
      properties:
        id: *failure_group_id
        domain: *name
        pattern: {type: string, description: "The example's message, with `#` for each number, id and email address."}
        count: {type: integer}
        status: *by_status
        last_updated_at: *time
        example:
          type: object
          description: The group's newest task.
          required: [id, service, partner, message]
          properties: {id: *id, service: *text_or_null, partner: *text_or_null, message: {type: string}}
        filter:
          type: object
          description: The request's filters with the group's own. It selects exactly these tasks, in a bulk action or as query parameters.
          additionalProperties: {type: [string, boolean]}
    Point:
      type: object
      description: The totals for one bucket. Every bucket in the range has a point.
      required: [at, created, submitted, restarted, attempts, outcomes, failures, done, failed, stopped, aborted, wait_ms, run_ms, backlog]
      properties:
        at: *time
        created: {type: integer, description: The sum of `submitted` and `restarted`.}
        submitted: {type: integer, description: New tasks.}
        restarted: {type: integer, description: Restarts of tasks that had ended.}
        attempts: {type: integer, description: Attempts started.}
        outcomes: {type: integer, description: Attempts ended.}
        failures: {type: integer, description: Attempts that failed or were aborted.}
        done: {type: integer, description: "Tasks that ended DONE. `failed`, `stopped` and `aborted` count the other final statuses."}
        failed: {type: integer}
        stopped: {type: integer}
        aborted: {type: integer}
        wait_ms: {type: integer, description: The total time that the started attempts waited after becoming due.}
        run_ms: {type: integer, description: The total `transport_time_ms` of the attempts that ended. It excludes the downtime of a lost executor.}
        backlog: {type: integer, description: Unfinished tasks at the bucket's end.}

    Claim:
      type: object
      description: Set `services` to claim jobs, or `queue` to claim deliveries.
      additionalProperties: false
      required: [worker]
      examples: [{worker: w1, services: [report], max: 10}]
      properties:
        worker: *name
        services: {type: [array, "null"], minItems: 1, maxItems: 100, items: *name}
        workflows: {type: [array, "null"], maxItems: 100, items: *name, description: Those of `services` that the worker runs as workflows.}
        queue: *maybe_name
        max: {type: [integer, "null"], minimum: 1, maximum: 1000, default: 1}
        wait_ms: {type: [integer, "null"], minimum: 0, maximum: 300000, default: 0}
        lease_ms: {type: [integer, "null"], minimum: 1, maximum: 86400000, default: 30000}
        claim_id: {anyOf: [{$ref: "#/components/schemas/Key", description: A retry with the same id returns the same attempts.}, *none]}
    Attempt:
      type: object
      description: Fields that do not apply are omitted.
      required: [task, token, attempt, input]
      properties:
        task: *id
        token: {type: string}
        attempt: {type: integer, minimum: 1}
        service: *name
        partner: *name
        message_type: *message_type
        input: {description: Null if the task has none.}
        attributes: *attributes
        traceparent: {type: string}
        tracestate: {type: string}
        headers: {type: object, description: A delivery's own headers., additionalProperties: {type: string}}
        timeout_ms: *duration
        document:
          type: object
          description: A large document has `content_url`, a path on this server. Any other has `content` if it is UTF-8, and otherwise `content_base64`.
          required: [id, size]
          properties: {id: *key, content_type: *text_or_null, size: *count, content: {type: string}, content_base64: {type: string}, content_url: {type: string}}
        workflow:
          type: object
          description: A short history, or the end of a long one. Read the entries up to `after` with the `cursor` of reports.
          required: [run, generation, now, after, cursor, entries]
          properties:
            run: {type: integer, description: The number of restarts. State that a worker has kept from another run is obsolete.}
            generation: {type: integer, description: The number of restarts that discarded finished steps.}
            now: &epoch_ms {type: integer, format: int64, description: Milliseconds since 1970 on the server's clock.}
            after: {type: integer, description: "`entries` has every entry with a higher `seq`."}
            cursor: {type: integer}
            entries: *entries
    Checkpoint:
      type: object
      description: It is ignored if its step has a result, or if it is a timer and the step has one with this `wait` or a higher one.
      additionalProperties: false
      required: [name]
      properties:
        name: *key
        status: {enum: [done, failed, interrupted, waiting, null], default: done, description: "`waiting` is a timer of the step. The others are its result."}
        wait: {type: [integer, "null"], minimum: 1, maximum: 2147483647, description: Only with `waiting`. The number of the timer within its step; 1 if omitted.}
        kind: {enum: [step, sleep, signal, call, delivery, null], default: step}
        value: {description: Any JSON value of up to 1 MiB.}
        until: &deadline {type: [integer, "null"], format: int64, minimum: 1, maximum: 253402300799999, description: Milliseconds since 1970 on the server's clock.}
        started_at: {type: [integer, "null"], format: int64, minimum: 0, maximum: 253402300799999}
        signal: {type: [integer, "null"], minimum: 1, maximum: 4294967295, description: The `seq` of the signal that the step consumed.}
        task: {anyOf: [*id, *none]}
        cause: {anyOf: [*key, *none], description: The failed or interrupted step because of which this step was called. A restart that discards that step also discards this one.}
    WorkflowEntry:
      type: object
      description: A checkpoint has the fields that it was reported with. Fields that do not apply are omitted.
      required: [seq, at, type]
      properties:
        seq: {type: integer, description: The `seq` of its event.}
        at: *epoch_ms
        type: {enum: [checkpoint, signal, child, interrupt, discarded], description: "`discarded` replaces the checkpoints of a step whose `cause` a restart has discarded."}
        name: *key
        kind: {enum: [step, sleep, signal, call, delivery]}
        status: {enum: [done, failed, interrupted, waiting, DONE, FAILED, STOPPED, ABORTED], description: That of a checkpoint or of a child.}
        wait: {type: integer}
        until: *epoch_ms
        started_at: *epoch_ms
        signal: {type: integer}
        task: *id
        cause: *key
        value: {description: "A step's result, a signal's payload or a child's output."}
        value_omitted: {type: boolean, description: "The child's output has over 1 MiB, or is erased or removed."}
        message: {type: string}
    Report:
      type: object
      additionalProperties: false
      required: [task, token, status]
      properties:
        task: {type: string, description: An unknown task id returns `stale_attempt`.}
        token: {type: string}
        status:
          description: "`progress` renews the lease. `return` releases an attempt that was not started. `not_started` means that the work cannot be launched. `suspend` ends a workflow's attempt until its wait is over."
          enum: [success, fail, interrupted, return, progress, not_started, suspend]
        message: {type: [string, "null"], description: Truncated to 4 KiB.}
        output: {description: Any JSON value of up to 16 MiB.}
        retry: {type: [boolean, "null"], default: true, description: Applies to `fail`. If false the task fails without a retry.}
        transport_time_ms: *maybe_duration
        progress: {anyOf: [*progress, *none]}
        log: {type: [string, "null"], description: Appended to the task's log.}
        log_skipped: {type: [integer, "null"], minimum: 0, description: Bytes of log that the worker dropped before `log`.}
        process_id: {type: [integer, "null"], minimum: 0, maximum: 4294967295}
        checkpoints: {type: [array, "null"], maxItems: 1000, items: {$ref: "#/components/schemas/Checkpoint"}, description: Stored before `status` takes effect.}
        cursor: {type: [integer, "null"], minimum: 0, maximum: 4294967295, description: The worker has every entry up to this `seq`. Required with `suspend`.}
        until: *deadline
        signals: {type: [array, "null"], maxItems: 100, items: *key, description: "Like `until`, only with `suspend`. A signal with one of these names resumes the workflow."}
        failed_step: {anyOf: [{$ref: "#/components/schemas/Key", description: "With `fail`: the step from which a restart continues."}, *none]}
    ReportResult:
      type: object
      required: [task, ok]
      properties:
        task: {type: string}
        ok: {type: boolean}
        interrupt: {type: boolean}
        code: {type: string, examples: [stale_attempt, not_a_workflow, checkpoint_too_large, too_many_checkpoints, history_too_large]}
        detail: {type: string}
        suspended: {type: boolean, description: "For `suspend`. If false the attempt continues, because there are new entries or `until` has passed."}
        cursor: {type: integer, description: "For a report with a `cursor`, if the attempt continues. `entries` then has the later entries, except this attempt's checkpoints."}
        now: *epoch_ms
        entries: *entries
        more: {type: boolean, description: There are entries after `cursor`.}

    Rate:
      type: object
      description: At most `limit` attempts start in any period of `per_ms`.
      additionalProperties: false
      required: [limit, per_ms]
      properties: {limit: &positive {type: integer, minimum: 1}, per_ms: *positive}
    Window:
      type: object
      description: Deliveries start only during the `duration_ms` after each time that `cron` matches.
      additionalProperties: false
      required: [cron]
      properties: {cron: *cron, zone: *maybe_zone, duration_ms: {type: [integer, "null"], minimum: 1, default: 60000}}
    Breaker:
      type: object
      description: Holds the partner after `failures` consecutive outages, and then tries one delivery every `probe_ms`. A partner with a queue is tried only by a drain.
      additionalProperties: false
      properties: {failures: {type: [integer, "null"], minimum: 1, default: 5}, probe_ms: {type: [integer, "null"], minimum: 1, default: 30000}}
    As2:
      type: object
      description: Deliveries are AS2 messages, and `POST /as2` takes the partner's.
      additionalProperties: false
      required: [local_id, partner_id]
      properties:
        local_id: &as2_id {type: string, minLength: 1, maxLength: 128}
        partner_id: *as2_id
        certificate: &pem_list {description: "PEM text, or two during a rollover. A response always has an array.", oneOf: &pem_forms [*text_or_null, {type: array, maxItems: 2, items: {type: string}}]}
        key: {description: The private keys of `certificate`. They are never returned. A stored key is kept while its certificate is listed., oneOf: *pem_forms}
        partner_certificate: *pem_list
        sign: &true_by_default {type: [boolean, "null"], default: true}
        encrypt: *true_by_default
        compress: {type: [boolean, "null"], default: false}
        digest: {enum: [sha1, sha224, sha256, sha384, sha512, null], default: sha256}
        cipher: {enum: [aes128, aes192, aes256, 3des, null], default: aes256}
        mdn: {enum: [sync, async, none, null], default: sync}
        signed_mdn: *true_by_default
        mdn_url: {type: [string, "null"], description: Where the partner reaches this server's `/as2`. Required with `async`.}
        mdn_timeout_ms: {type: [integer, "null"], minimum: 1, maximum: 2592000000, default: 3600000}
        require_signature: *true_by_default
        require_encryption: {type: [boolean, "null"], description: "By default, the value of `encrypt`."}
        certificate_details:
          type: array
          readOnly: true
          description: Ignored in a request.
          items:
            type: object
            required: [owner, subject, sha256, valid_from, expires_at]
            properties: {owner: {enum: [local, partner]}, subject: {type: string}, sha256: {type: string}, valid_from: *time, expires_at: *time}
    Poll:
      type: object
      description: Fetches the files of a directory on an FTP or SFTP server as inbound documents. It has either `directory` or `url`.
      additionalProperties: false
      properties:
        directory: {type: [string, "null"], description: Replaces the path of the partner's `url`., examples: [/outbox]}
        url: {type: [string, "null"], description: "For a partner without a `url`: ftp, ftps or sftp."}
        interval_ms: {type: [integer, "null"], minimum: 100, maximum: 604800000, default: 60000}
        stable_ms: {type: [integer, "null"], minimum: 1000, maximum: 604800000, default: 10000, description: A file is fetched once its size and time have not changed for this long.}
        pattern: {type: [string, "null"], description: A glob for the files' names.}
        move_to: {type: [string, "null"], description: "A directory, relative to the polled one. Without it, a stored file is deleted."}
        rename: {type: [boolean, "null"], default: true, description: "Claims each file by a rename before reading it. With false, a file that the partner overwrites just before its removal is lost."}
    AcknowledgementSettings:
      type: object
      description: With it, the acknowledgements that the partner sends are matched to its deliveries.
      additionalProperties: false
      properties:
        timeout_ms: {type: [integer, "null"], minimum: 1, maximum: 31622400000, description: Each X12 or EDIFACT delivery awaits an acknowledgement for this long after it is DONE.}
        generate: {type: [boolean, "null"], default: false, description: Answers each inbound interchange with a 997 or a CONTRL. It needs the partner's `url`.}
        first_control_number: {type: [integer, "null"], minimum: 1, maximum: 900000001, default: 900000001, description: Of those answers.}
    PartnerSettings:
      type: object
      description: Credentials (`secret`, `auth`, `tls`, `headers`) are never returned. Each is replaced as a whole, preserved if omitted, and removed if null.
      additionalProperties: false
      properties:
        url: {type: [string, "null"], description: "http, https, ftp, ftps or sftp. Without it, the partner only sends documents.", examples: ["https://edi.example.com/in"]}
        retry: {anyOf: [*retry_or_preset, *none]}
        rate: {anyOf: [&rate {$ref: "#/components/schemas/Rate"}, *none]}
        concurrency: {type: [integer, "null"], minimum: 1, default: 8}
        ordered: {type: [boolean, "null"], default: false}
        queue: *maybe_name
        timeout_ms: {type: [integer, "null"], minimum: 1, default: 30000}
        window: {anyOf: [&window {$ref: "#/components/schemas/Window"}, *none]}
        breaker: {anyOf: [&breaker {$ref: "#/components/schemas/Breaker"}, *none]}
        acknowledgement: {anyOf: [&acknowledgement_settings {$ref: "#/components/schemas/AcknowledgementSettings"}, *none]}
        as2: {anyOf: [&as2 {$ref: "#/components/schemas/As2"}, *none]}
        poll: {anyOf: [&poll {$ref: "#/components/schemas/Poll"}, *none]}
        host_key: {type: [string, "null"], description: "The SFTP server's public key, as `ssh-keyscan` prints it."}
        file_name: {type: [string, "null"], description: The template for a file's name on an FTP or SFTP server.}
        upload: {enum: [rename, direct, null], description: "For FTP and SFTP. `rename`, the default, uploads under a temporary name; `direct` under the final name."}
        subscriptions: {anyOf: [*subscriptions, *none], description: "If it is omitted, a partner with `allowed_types` keeps its subscriptions, and any other has none. Null removes them."}
        allowed_types: {type: [array, "null"], maxItems: 1000, items: {oneOf: [*type_pattern, *subscription]}, description: "What the partner may subscribe to in the portal, with the attributes that those subscriptions get. Preserved if omitted, and removed if null."}
        secret: {description: "A Standard Webhooks secret, or two secrets during a rotation.", oneOf: [*text_or_null, {type: array, minItems: 1, maxItems: 2, items: {type: string}}]}
        headers: {type: [object, "null"], additionalProperties: {type: string}}
        auth:
          oneOf:
            - {type: object, additionalProperties: false, required: [type, username, password], properties: {type: {const: basic}, username: &text {type: string}, password: *text}}
            - {type: object, additionalProperties: false, required: [type, token_url, client_id, client_secret], properties: {type: {const: oauth2}, token_url: *text, client_id: *text, client_secret: *text, scope: &maybe_text {anyOf: [*text, *none]}, parameters: {type: [object, "null"], maxProperties: 32, additionalProperties: *text, description: Additional form fields for the token request.}, client_authentication: {enum: [basic, body, null], default: basic}}}
            - {type: object, additionalProperties: false, required: [type, username, private_key], properties: {type: {const: ssh_key}, username: *text, private_key: *text, passphrase: *maybe_text, password: *maybe_text}}
            - *none
        tls: {type: [object, "null"], description: PEM text., additionalProperties: false, properties: {certificate: *maybe_text, key: *maybe_text, ca: *maybe_text}}
    Partner:
      type: object
      required: [name, domain, url, concurrency, ordered, timeout_ms, credentials, held]
      properties:
        name: *name
        domain: *name
        url: *text_or_null
        retry: {oneOf: [*retry, *none]}
        rate: {oneOf: [*rate, *none]}
        concurrency: *positive
        ordered: {type: boolean}
        queue: *text_or_null
        timeout_ms: *positive
        window: {oneOf: [*window, *none]}
        breaker: {oneOf: [*breaker, *none]}
        acknowledgement: {oneOf: [*acknowledgement_settings, *none]}
        as2: {oneOf: [*as2, *none]}
        poll: {oneOf: [*poll, *none]}
        poll_error: {type: [object, "null"], required: [message, since], properties: {message: *text, since: *time}, description: "Why the latest poll failed, and since when polls have failed."}
        host_key: *text_or_null
        file_name: *text_or_null
        upload: {enum: [rename, direct, null]}
        subscriptions: *subscriptions
        allowed_types: *subscriptions
        credentials: {type: array, items: {enum: [secret, auth, tls, headers, as2]}, description: The credential fields that are set.}
        header_names: {type: array, items: *text}
        held: {type: boolean}
        hold_reason: *text_or_null
        hold_until: *time_or_null
        held_by_breaker: {type: boolean}
        paused_until: *time_or_null
        settings_error: {type: [string, "null"], description: "Why this server cannot use the stored settings, such as a missing time zone."}
        created_at: *time
        updated_at: *time
    Portal:
      type: object
      additionalProperties: false
      required: [name, held, allowed_types, types, fixed_types, secret_state]
      properties:
        name: *name
        held: {type: boolean}
        allowed_types: *type_patterns
        types: {allOf: [*type_patterns], description: The subscriptions that the partner can change.}
        fixed_types: {allOf: [*type_patterns], description: The subscriptions that only an admin can change.}
        secret_state: {enum: [none, active, rotating, unsupported], description: "`unsupported` is for FTP and SFTP."}
        secret: {type: string, description: Present only in the response that creates it.}
    PortalDelivery:
      type: object
      additionalProperties: false
      required: [id, status, message_type, content_type, size, created_at, updated_at, next_attempt_at, can_read, can_resend]
      properties:
        id: *id
        status: *status_name
        message_type: *text_or_null
        content_type: *text_or_null
        size: *count
        created_at: *time
        updated_at: *time
        next_attempt_at: *time_or_null
        can_read: {type: boolean, description: "It has been attempted, and is neither interrupted nor erased."}
        can_resend: {type: boolean, description: "It has `can_read`, and has ended."}
        attempts:
          type: array
          maxItems: 100
          description: The latest, oldest first. Omitted in a list. The fields are those of AttemptRecord.
          items:
            type: object
            additionalProperties: false
            required: [number, started_at, ended_at, outcome, cause, status_code, output]
            properties: {number: *positive, started_at: *time, ended_at: *time_or_null, outcome: *text_or_null, cause: *text_or_null, status_code: *integer_or_null, output: {}}
    Queue:
      type: object
      required: [name, domain, draining]
      properties:
        name: *name
        domain: *name
        cron: *text_or_null
        zone: *text_or_null
        draining: {type: boolean}
        held: {type: boolean, description: True if `settings_error` prevents scheduled drains.}
        settings_error: {type: [string, "null"], description: "Why this server cannot use the stored settings, such as a missing time zone."}
        last_drain:
          type: [object, "null"]
          description: The counts of the drain in progress, or else of the latest drain.
          properties: {succeeded: *count, failed: *count, skipped_partners: {type: integer, description: Held or blocked partners whose tasks were skipped.}}
        next_run: *time_or_null
        last_run: *time_or_null
        created_at: *time
        updated_at: *time
    Document:
      type: object
      required: [id, domain, size, status, attributes, tasks, course]
      properties:
        id: *key
        domain: *name
        content_type: *text_or_null
        size: *count
        sha256: *text_or_null
        status: *document_status
        acknowledgement: {type: [object, "null"], required: [status], properties: {status: *acknowledgement_status}, description: The worst status among each partner's latest tracked task.}
        attributes: {type: object, additionalProperties: *text, description: The combined attributes of the document's tasks.}
        tasks: {type: array, items: *task_schema}
        course: *events

    ScheduleSettings:
      type: object
      description: "`once` needs `at`; `repeat` needs `interval_ms`; `complex` needs `cron`, or `minutes` with any of the other lists."
      additionalProperties: false
      required: [type, task]
      examples: [{type: repeat, interval_ms: 60000, task: {service: report}}]
      properties:
        type: *schedule_type
        at: *maybe_local_time
        interval_ms: {anyOf: [*positive, *none]}
        cron: *maybe_cron
        minutes: {anyOf: [*minutes, *none]}
        hours: {anyOf: [*hours, *none]}
        days_of_month: {anyOf: [*days_of_month, *none]}
        months: {anyOf: [*months, *none]}
        days_of_week: {anyOf: [*days_of_week, *none]}
        zone: *maybe_zone
        start: *maybe_local_time
        end: *maybe_local_time
        description: *maybe_text
        run_as: *maybe_name
        target: {type: [string, "null"], default: $any, description: "`$any`, `$all`, or a node's name or `host:port`."}
        lateness_ms: {type: [integer, "null"], minimum: 0, default: 60000}
        lateness_action: {anyOf: [&lateness_action {enum: [run, skip, suspend], default: run}, *none]}
        overlap: {type: [boolean, "null"], default: false}
        task: *submission
    Schedule:
      type: object
      required: [name, domain, type, task, state, exec_state, next_run, skipped, children]
      properties:
        name: *text
        domain: *name
        type: *schedule_type
        at: *time_or_null
        interval_ms: *integer_or_null
        cron: *text_or_null
        minutes: &list_or_null {type: [array, "null"], items: {type: integer}}
        hours: *list_or_null
        days_of_month: *list_or_null
        months: *list_or_null
        days_of_week: *list_or_null
        zone: *zone
        start: *time_or_null
        end: *time_or_null
        description: *text_or_null
        run_as: *text_or_null
        target: *text
        lateness_ms: *duration
        lateness_action: *lateness_action
        overlap: {type: boolean}
        task: {$ref: "#/components/schemas/Submission", description: The task in the format that a PUT accepts.}
        state: *schedule_state
        exec_state: {enum: [0, 1, 2], description: 0 active; 1 running; 2 suspended or expired.}
        next_run: *time_or_null
        last_run: *time_or_null
        last_task: *text_or_null
        skipped: *count
        skip_reason: *text_or_null
        settings_error: {type: [string, "null"], description: "Why this server cannot use the stored settings, such as a missing time zone."}
        parent: *text_or_null
        children: *schedules
        created_at: *time
        updated_at: *time

    Me:
      type: object
      required: [name, administrator, roles]
      properties:
        name: *text
        administrator: {type: boolean, description: True for the administrator token. It has the `admin` role in every domain.}
        roles: *roles
        partner: &granted_partner {type: string, description: Present with the role `partner`.}
        read_only: {type: boolean, description: "True if the server runs with `--read-only`, and so rejects every write with 403 `read_only`."}
    User:
      type: object
      required: [name, roles, revoked]
      properties:
        name: *name
        roles: *roles
        partner: *granted_partner
        revoked: {type: boolean}
        token: {type: string, description: Present only in the response that creates the token.}
        token_expires_at: {type: string, format: date-time, description: Present only if the token has an expiry.}
        issuer: {type: string, description: "Present, with `subject` and `sessions`, only for a user of single sign-on."}
        subject: {type: string}
        sessions: {type: array, items: {type: object, required: [expires_at], properties: {expires_at: {type: string, format: date-time}}}}
        created_at: *time
        updated_at: *time
    Domain: {type: object, required: [name], properties: {publish_output: {type: boolean}, name: *name, shard: {type: integer, description: The domain's home shard.}, created_at: *time_or_null}}
    Service:
      type: object
      description: The audit trail and a plan have only the members down to `updated_at`.
      required: [name, domain, partitions, held]
      properties:
        name: *name
        domain: *name
        partitions: {type: integer}
        subscriptions: *subscriptions
        concurrency: *service_limit
        concurrency_per_key: *service_limit
        rate: *service_rate
        retry: *service_retry
        timeout_ms: *service_number
        on_abort: *service_on_abort
        kind: *service_kind
        interruption: *service_interruption
        threshold: *service_number
        held: {type: boolean}
        hold_reason: *text_or_null
        hold_until: *maybe_time
        created_at: *maybe_time
        updated_at: *maybe_time
        shards: {type: array, items: {type: integer}, description: The shards that hold its jobs.}
        stored: {type: boolean, description: Whether a PUT or a hold has stored it.}
        configured: {type: boolean, description: Whether the configuration file of the responding node has it.}
        has_command: {type: boolean}
        effective:
          type: object
          description: The value in force of each limit and task default, by name.
          additionalProperties: {type: object, required: [value, source], properties: {value: {}, source: {enum: [api, file, default]}}}
        counts: {type: object, description: Its jobs by status., additionalProperties: {type: integer}}
        workers: {type: array, maxItems: 100, items: {type: string}, description: "The workers that wait in a claim, or have claimed within a minute."}
    Source:
      type: object
      required: [name, domain, topic, ordered, state, partitions, lag]
      properties:
        name: *name
        domain: *name
        topic: *text
        service: *text_or_null
        partner: *text_or_null
        message_type: *text_or_null
        ordered: {type: boolean}
        state: {enum: [stopped, starting, running, paused, error, offset_lost]}
        node: {type: [string, "null"], description: The node that owns the domain's home shard.}
        pause_reason: *text_or_null
        last_error: {type: [string, "null"], description: "It remains after the source has resumed, unless it reported a lost offset."}
        last_error_at: *time_or_null
        lag: {type: [integer, "null"], description: The sum over the partitions.}
        partitions:
          type: array
          items:
            type: object
            required: [partition, offset, start_offset, end_offset, lag, lost]
            properties:
              partition: {type: integer}
              offset: {type: integer, description: The next offset to read.}
              start_offset: {type: [integer, "null"], description: The partition's first offset. Null until a broker has answered.}
              end_offset: {type: [integer, "null"], description: The offset after its last committed record.}
              lag: {type: [integer, "null"], description: The offsets that remain to be read.}
              lost: {type: boolean, description: True if the topic no longer has `offset`.}
    Change:
      type: object
      required: [at, by, subject, name, verb, before, after, replaced_credentials]
      properties:
        at: *time
        by: *text
        domain: *text_or_null
        subject: *subject
        name: {type: [string, "null"], description: Null if `subject` is `operation`.}
        verb:
          enum: [put, remove, hold, release, drain, suspend, resume, run, expire, rotate_token, revoke_token, sign_in, sign_out, reencrypt,
                 cleanup, erase, interrupt, restart, retry]
        reason: *text_or_null
        before:
          description: The entity before the change, in the form of its GET. Null if the change created it, or if `subject` is `operation`.
          anyOf: &entity_version
            - {type: "null"}
            - $ref: "#/components/schemas/Partner"
            - $ref: "#/components/schemas/Queue"
            - $ref: "#/components/schemas/Schedule"
            - $ref: "#/components/schemas/User"
            - $ref: "#/components/schemas/Domain"
            - $ref: "#/components/schemas/Service"
        after: {description: "The entity after the change. Null if the change removed it, or if `subject` is `operation`.", anyOf: *entity_version}
        replaced_credentials:
          type: array
          items: {enum: [secret, auth, tls, headers, token]}
          description: The credentials that the change overwrote. `reencrypt` replaces none.
        filter: {type: [object, "null"], description: "If `subject` is `operation`, the operation's filter, without erasable values."}
        matched: {type: [integer, "null"], description: The number of tasks that the filter matched.}
        changed: {type: [integer, "null"], description: "The number of tasks that were removed, erased, interrupted, restarted or retried."}
    Node:
      type: object
      required: [name, self, shards]
      properties:
        name: *text
        address: *text_or_null
        self: {type: boolean, description: True for the node that handled this request.}
        journal: {enum: [sqlite, kafka]}
        shards: {type: array, items: {type: integer}, description: The shards that the node owns.}
        standby_shards: {type: array, items: {type: integer}, description: The other shards that the node keeps and can read.}
        catching_up_shards: {type: array, items: {type: integer}, description: The shards that the node is still copying.}
        lag: {type: [integer, "null"], description: The number of commits of those shards not yet applied to the node's views.}
        started_at: *time_or_null
