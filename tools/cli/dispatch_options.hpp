// The command-line options that partners and services share.
#pragma once

#include <string>

#include "events/support/json/shared_value.hpp"
#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"

namespace waybill::cli {

/// Writes the member `rate`, for a value such as 10/s.
void write_rate_option(JsonWriter& json, const std::string& rate);
/// Such as 10/1s. Empty for null.
std::string format_rate(const json::SharedValue& rate);

/// Returns the JSON of `update`. A partial object, as from --retries alone, keeps the other members of
/// `before`.
std::string merge_setting(const json::SharedValue& before, const json::SharedValue& update);

Command& declare_hold_options(Command& command);
std::string make_hold_body(const Arguments& arguments);

}  // namespace waybill::cli
