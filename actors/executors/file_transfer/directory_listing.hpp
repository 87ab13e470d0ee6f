// Parses what an FTP or SFTP server reports of a directory's files.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/support/time.hpp"

namespace waybill::delivery {

/// The most entries that a listing may have.
inline constexpr std::size_t directory_entries_max = 100'000;

/// Ignores a name that cannot be used safely. Throws TransferError if `names` is full.
void add_directory_entry(std::vector<std::string>& names, std::string_view name);

/// `listing` is the data of NLST. Keeps the names that `add_directory_entry` accepts, and throws as it does.
std::vector<std::string> parse_name_list(std::string_view listing);

/// `line` is a reply to MDTM, such as `213 20270104093000.250` (RFC 3659, 3).
std::optional<Timestamp> parse_modification_time(std::string_view line);

}  // namespace waybill::delivery
