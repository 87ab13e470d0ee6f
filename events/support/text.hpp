// Converts external bytes to valid UTF-8 of bounded size.
#pragma once

#include <string>
#include <string_view>

namespace waybill {

/// At most the first `bytes_max` bytes, with invalid UTF-8 replaced by U+FFFD.
std::string to_valid_utf8(std::string_view bytes, std::size_t bytes_max = std::string_view::npos);

}  // namespace waybill
