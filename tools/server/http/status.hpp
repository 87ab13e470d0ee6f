// Converts between error kinds and HTTP statuses. No layer below the API knows a status.
#pragma once

#include <utility>

#include "events/support/request_error.hpp"

namespace waybill::http {

constexpr int get_status(ErrorKind kind) { return std::to_underlying(kind); }
/// A status that waybill never sends, such as a proxy's 502, converts back to itself.
constexpr ErrorKind get_error_kind(int status) { return static_cast<ErrorKind>(status); }

}  // namespace waybill::http
