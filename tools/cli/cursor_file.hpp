// The file in which `waybill watch` saves its position in the event stream.
#pragma once

#include <filesystem>
#include <string>

namespace waybill::cli {

/// Returns an empty string if the file does not exist. Throws if it is unreadable or holds no cursor.
std::string load_cursor(const std::filesystem::path& path);
/// Replaces the file atomically.
void save_cursor(const std::filesystem::path& path, const std::string& cursor);

}  // namespace waybill::cli
