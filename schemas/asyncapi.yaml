asyncapi: 3.1.0
info:
  title: waybill's topics
  version: "1"
  description: |
    Each record is a CloudEvent in the binary mode of the Kafka binding, and may be published more than once.
    Later versions may add fields and types. docs/events.md explains how to consume them.
    This file refers to openapi.yaml, so keep the two together.

channels:
  tasks:
    address: "{prefix}.tasks.{domain}"
    description: The events of a domain's tasks. The key is the task's id.
    parameters: &parameters
      prefix: {description: The server's `topic_prefix`., default: waybill}
      domain: {default: default}
    messages:
      json: {$ref: "#/components/messages/JsonEvent"}
      flatbuffers: {$ref: "#/components/messages/FlatBuffersEvent"}
  changes:
    address: "{prefix}.changes.{domain}"
    description: The changes to a domain's partners and schedules, all in partition 0. The key is SUBJECT/NAME/VERB.
    parameters: *parameters
    bindings: {kafka: {partitions: 1, topicConfiguration: {cleanup.policy: [compact]}}}
    messages:
      change: {$ref: "#/components/messages/EntityChange"}

operations:
  publishEvents: {action: send, channel: {$ref: "#/channels/tasks"}}
  publishChanges: {action: send, channel: {$ref: "#/channels/changes"}}

components:
  messages:
    JsonEvent:
      summary: An event, with `topic_format = "json"`.
      contentType: application/json
      headers: &event_headers {$ref: "#/components/schemas/EventHeaders"}
      payload: {$ref: "openapi.yaml#/components/schemas/Event"}
      bindings: &event_key {kafka: {key: {type: string, pattern: "^[0-9a-z]+$"}}}
    FlatBuffersEvent:
      summary: An event, by default.
      contentType: application/x-flatbuffers
      headers: *event_headers
      payload: {type: string, format: binary, description: An `Event` of event.fbs.}
      bindings: *event_key
    EntityChange:
      contentType: application/json
      headers: {$ref: "#/components/schemas/ChangeHeaders"}
      payload: {$ref: "#/components/schemas/EntityChange"}
      bindings: {kafka: {key: {type: string, pattern: "^(partner|schedule)/[^/]+/[a-z]+$"}}}

  schemas:
    EventHeaders:
      type: object
      required: &required_headers [ce_specversion, ce_id, ce_source, ce_type, ce_time, content-type]
      properties:
        ce_specversion: &specversion {type: string, const: "1.0"}
        ce_id: {type: string, pattern: "^[0-9a-z]+/[0-9]+$", description: TASK/SEQ}
        ce_source: &source {type: string, pattern: "^/[^/]+/[^/]+$", description: /PREFIX/DOMAIN}
        ce_type: {type: string, pattern: "^waybill\\.task\\.[a-z_]+$"}
        ce_time: &time {type: string, format: date-time}
        content-type: {enum: [application/json, application/x-flatbuffers]}
        ce_traceparent: {type: string, pattern: "^00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$"}
        ce_tracestate: {type: string, maxLength: 512}
    ChangeHeaders:
      type: object
      required: *required_headers
      properties:
        ce_specversion: *specversion
        ce_id: {type: string, pattern: "^[0-9]+/[0-9]+$", description: SHARD/VERSION}
        ce_source: *source
        ce_type: {type: string, pattern: "^waybill\\.change\\.(partner|schedule)\\.[a-z]+$"}
        ce_time: *time
        content-type: {type: string, const: application/json}

    EntityChange:
      type: object
      required: [subject, name, domain, version, verb, at, by]
      properties:
        subject: {enum: [partner, schedule]}
        name: &text {type: string}
        domain: *text
        version: {type: integer, description: Increases with each change in the domain. Not consecutive.}
        verb: {enum: [put, remove, hold, release, pause, poll, suspend, resume, run, fire, skip, expire, exclude]}
        at: *time
        by: *text
        reason: *text
        settings:
          description: Only with `put`. They replace the earlier settings.
          oneOf: [{$ref: "#/components/schemas/PublishedPartner"}, {$ref: "#/components/schemas/PublishedSchedule"}]
        state:
          description: The whole state after the change. Omitted with `remove`.
          oneOf: [{$ref: "#/components/schemas/PublishedPartnerState"}, {$ref: "#/components/schemas/PublishedScheduleState"}]
    PublishedPartner:
      type: object
      required: [url, concurrency, ordered, timeout_ms, credentials, header_names, subscriptions]
      properties:
        url: {type: [string, "null"], description: "Each part that may be a token is `[hidden]`."}
        retry: {oneOf: [{$ref: "openapi.yaml#/components/schemas/Retry"}, &none {type: "null"}]}
        rate: {oneOf: [{$ref: "openapi.yaml#/components/schemas/Rate"}, *none]}
        concurrency: &integer {type: integer}
        ordered: &boolean {type: boolean}
        queue: &text_or_null {type: [string, "null"]}
        timeout_ms: *integer
        window: {oneOf: [{$ref: "openapi.yaml#/components/schemas/Window"}, *none]}
        breaker: {oneOf: [{$ref: "openapi.yaml#/components/schemas/Breaker"}, *none]}
        acknowledgement: {oneOf: [{$ref: "openapi.yaml#/components/schemas/AcknowledgementSettings"}, *none]}
        as2: {oneOf: [{$ref: "openapi.yaml#/components/schemas/As2"}, *none]}
        poll: {oneOf: [{$ref: "openapi.yaml#/components/schemas/Poll"}, *none]}
        host_key: *text_or_null
        file_name: *text_or_null
        upload: {enum: [rename, direct, null]}
        credentials: {type: array, items: *text, description: The names of the credential fields that are set.}
        header_names: {type: array, items: *text}
        subscriptions: &subscriptions
          type: array
          items: {type: object, required: [type], properties: {type: *text, attributes: {$ref: "openapi.yaml#/components/schemas/Attributes"}}}
        allowed_types: *subscriptions
    PublishedPartnerState:
      type: object
      required: [held, hold_reason, hold_until, held_by_breaker, paused_until, settings_error]
      properties:
        held: *boolean
        hold_reason: *text_or_null
        hold_until: &time_or_null {type: [string, "null"], format: date-time}
        held_by_breaker: *boolean
        paused_until: *time_or_null
        settings_error: *text_or_null
        poll_error: {type: [object, "null"], required: [message, since], properties: {message: *text, since: *time}}
    PublishedSchedule:
      type: object
      required: [type, zone, target, task]
      properties:
        description: *text_or_null
        type: {enum: [once, repeat, complex]}
        at: *time
        interval_ms: *integer
        cron: *text
        minutes: &integers {type: array, items: *integer}
        hours: *integers
        days_of_month: *integers
        months: *integers
        days_of_week: *integers
        zone: *text
        start: *time_or_null
        end: *time_or_null
        run_as: *text_or_null
        target: *text
        lateness_ms: *integer
        lateness_action: {enum: [run, skip, suspend]}
        overlap: *boolean
        task: {$ref: "openapi.yaml#/components/schemas/Submission", description: Without its input and its document's content.}
        parent: *text_or_null
    PublishedScheduleState:
      type: object
      required: [state, exec_state, next_run, last_run, last_task, skipped, skip_reason]
      properties:
        state: {enum: [active, suspended, expired]}
        exec_state: {enum: [0, 2]}
        next_run: *time_or_null
        last_run: *time_or_null
        last_task: *text_or_null
        skipped: *integer
        skip_reason: *text_or_null
