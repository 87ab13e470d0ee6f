// Converts the time fields of a crontab to an expression that waybill runs at the same times.
#pragma once

#include <string>
#include <vector>

namespace waybill::cli {

/// `fields` has one macro or five fields. Appends to `warnings`. Throws a RequestError if cron rejects the
/// fields, or if no schedule can have them.
std::string convert_crontab_times(std::vector<std::string> fields, std::vector<std::string>& warnings);

}  // namespace waybill::cli
