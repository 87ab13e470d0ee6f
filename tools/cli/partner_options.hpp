// The command-line options for a partner's settings.
#pragma once

#include <map>
#include <string>

#include "events/support/json/writer.hpp"
#include "tools/cli/command.hpp"

namespace waybill::cli {

/// The fields of a PUT, each as JSON.
using PartnerFields = std::map<std::string, std::string>;

Command& declare_partner_options(Command& command);
/// Returns only the fields that are set in `arguments`.
PartnerFields parse_partner_fields(const Arguments& arguments);

/// Writes the values of --header as one object.
void write_header_options(JsonWriter& json, const Arguments& arguments);

}  // namespace waybill::cli
