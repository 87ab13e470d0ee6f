// Translates the API's error messages, which name JSON fields and routes, to the terms of the command line.
#pragma once

#include <string>

#include "events/support/request_error.hpp"
#include "tools/cli/arguments.hpp"

namespace waybill::cli {

/// Returns the message of `error`, with the command's options in place of fields, such as `--retry-wait` for
/// `retry.wait_ms`, and with commands in place of routes. A field that has no option stays.
std::string describe_request_error(const RequestError& error, const Arguments& arguments);

}  // namespace waybill::cli
