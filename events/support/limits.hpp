// The limits on user input. docs/limits.md lists them.
#pragma once

#include <cstddef>

#include "events/support/time.hpp"

namespace waybill::limits {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;

inline constexpr std::size_t body_bytes_max = 32 * mib;
/// A document that is streamed. One inside JSON is bounded by the body.
inline constexpr std::size_t document_bytes_max = 1024 * mib;
/// The chunks of a streamed document are removed if no further one arrives for this long.
inline constexpr Millis upload_idle_ms_max = 300'000;
/// A task's input, or its output.
inline constexpr std::size_t value_bytes_max = 16 * mib;
/// A schedule's task with its payloads, and any entity's settings: they must fit one frame.
inline constexpr std::size_t entity_bytes_max = 192 * kib;
/// A task without its payloads, together with its steps.
inline constexpr std::size_t spec_bytes_max = 192 * kib;
inline constexpr std::size_t json_depth_max = 128;
/// In one JSON text, apart from those inside an input or an output.
inline constexpr std::size_t json_values_max = 1'000'000;

/// Tasks in a batch, and reports in a request.
inline constexpr std::size_t batch_max = 10'000;
inline constexpr std::size_t claim_max = 1'000;
inline constexpr std::size_t claim_services_max = 100;
inline constexpr Millis claim_wait_ms_max = 300'000;
inline constexpr Millis lease_ms_max = 86'400'000;

/// Services, partners, queues, schedules, users, domains, workers and nodes.
inline constexpr std::size_t name_bytes_max = 200;
/// Keys, document ids, content types, attributes' names and values, origins.
inline constexpr std::size_t key_bytes_max = 1024;
inline constexpr std::size_t attributes_max = 64;
/// A partner's headers, or a delivery's own. `delivery_headers_bytes_max` is for all of a delivery's names
/// and values.
inline constexpr std::size_t headers_max = 32;
inline constexpr std::size_t header_value_bytes_max = 8 * kib;
inline constexpr std::size_t delivery_headers_bytes_max = 8 * kib;
/// A larger output is not published with its event.
inline constexpr std::size_t published_output_bytes_max = 256 * kib;
inline constexpr std::size_t after_max = 1'000;
inline constexpr std::size_t steps_max = 100;
inline constexpr std::size_t ancestors_max = 100;
/// The steps of the search for a dependency cycle, for one submit, restart or change of `ordered`.
inline constexpr std::size_t cycle_search_steps_max = 1'000'000;
/// The domains in which one user has a role.
inline constexpr std::size_t roles_max = 1'000;
/// Of one user. A further sign-in ends the oldest.
inline constexpr std::size_t sessions_max = 10;

/// A checkpoint's value, a signal's payload, or the output of an awaited child.
inline constexpr std::size_t entry_value_bytes_max = 1 * mib;
/// For one task. `history_bytes_max` is for both together.
inline constexpr std::size_t checkpoints_max = 100'000;
inline constexpr std::size_t signals_max = 10'000;
inline constexpr std::size_t history_bytes_max = 128 * mib;
/// In one report.
inline constexpr std::size_t report_checkpoints_max = 1'000;
inline constexpr std::size_t awaited_signals_max = 100;

/// Of one partner or service.
inline constexpr std::size_t subscriptions_max = 1'000;
inline constexpr std::size_t subscription_attributes_max = 8;
/// The settings of all tasks that one message makes, without its document.
inline constexpr std::size_t fan_out_bytes_max = 64 * mib;

/// In one X12 or EDIFACT document: each of interchanges, groups, acknowledgements and faulty messages.
inline constexpr std::size_t envelopes_max = 10'000;
/// The X12 groups and EDIFACT interchanges of one delivery that await acknowledgements.
inline constexpr std::size_t tracked_envelopes_max = 1'000;

/// Longer messages are truncated.
inline constexpr std::size_t message_bytes_max = 4 * kib;
/// Of one report's log, half from its start and half from its end.
inline constexpr std::size_t log_chunk_bytes_max = 128 * kib;
/// A task's log shows this much of its start, and as much of its end.
inline constexpr std::size_t log_head_bytes = 256 * kib;

}  // namespace waybill::limits
