// Derives a media type from a file's name and first bytes.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace waybill {

inline constexpr std::size_t content_prefix_bytes = 256;

/// `application/octet-stream` for an unknown extension. `prefix` is the start of the content, of which
/// `content_prefix_bytes` suffice. It selects the syntax of an `.edi` file.
std::string guess_content_type(const std::filesystem::path& file, std::string_view prefix);

}  // namespace waybill
