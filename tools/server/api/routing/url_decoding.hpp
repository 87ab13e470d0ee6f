// Percent-decodes the parts of a request's URL.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace waybill::api {

using Parameters = std::vector<std::pair<std::string, std::string>>;

/// These throw a RequestError unless the decoded text is UTF-8.
std::string decode_segment(std::string_view encoded);
Parameters decode_query(std::string_view query);

}  // namespace waybill::api
