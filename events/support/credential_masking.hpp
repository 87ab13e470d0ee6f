// Replaces the credentials in URLs and HTTP headers, before they are stored.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace waybill {

inline constexpr char hidden_marker[] = "[hidden]";
inline constexpr std::size_t masked_headers_bytes_max = 8 << 10;

/// Hides the user info, and each value in the query or fragment that is long or has a credential's name. Adds
/// to `credentials` the text by which to recognise an echo of each such value.
std::string mask_url(std::string_view url, std::vector<std::string>* credentials = nullptr);

/// Hides each segment of the path that is long enough to be a token, as in a chat service's webhook URL.
std::string mask_url_path(std::string_view url);

/// Returns a `Name:value\n` line for each header of `head`, whose first line is skipped. Hides the values of
/// `hidden_names` and of headers that have a credential's name. After `masked_headers_bytes_max`, the header
/// `[omitted]` replaces the remainder.
std::string mask_headers(std::string_view head, std::span<const std::string> hidden_names);

}  // namespace waybill
