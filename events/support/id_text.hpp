// The text form of task ids and attempt tokens.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace waybill {

/// Thirteen letters and digits, which sort as the numbers do.
std::string format_id(std::uint64_t id);
std::optional<std::uint64_t> parse_id(std::string_view text);

}  // namespace waybill
