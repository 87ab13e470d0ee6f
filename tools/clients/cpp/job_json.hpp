// Serializes jobs and messages for the HTTP API.
#pragma once

#include <functional>

#include "events/support/json/writer.hpp"
#include "waybill/client.hpp"

namespace waybill {

/// Returns `{"tasks":[…]}`. If `key_prefix` is not empty, a job without an idempotency key gets
/// `key_prefix/INDEX`. `write_members` adds members to each job.
std::string serialize_job_batch(std::span<const Job> jobs, std::string_view key_prefix = {},
                                const std::function<void(JsonWriter&)>& write_members = {});

/// `idempotency_key` replaces that of `message`.
std::string serialize_message(const Message& message, std::string_view idempotency_key);

}  // namespace waybill
