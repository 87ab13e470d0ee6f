// How long a task waits before each retry.
#pragma once

#include <optional>
#include <string_view>

#include "events/support/time.hpp"
#include "schemas/event_generated.h"

namespace waybill {

using Retry = schema::RetryT;

/// `default`, `fa` or `webhook`.
std::optional<Retry> find_retry_preset(std::string_view name);

/// Throws a RequestError that names `field` and the setting that is out of range.
void check_retry(const Retry& retry, std::string_view field);

/// The wait before retry number `retry_number`, counted from 1. `jitter_sample`, from 0 to 1, drives the
/// jitter.
Millis compute_retry_wait(const Retry& retry, std::uint32_t retry_number, double jitter_sample = 0);

}  // namespace waybill
