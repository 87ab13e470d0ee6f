// Secrets that the server generates.
#pragma once

#include <filesystem>
#include <string>

namespace waybill {

/// 256 random bits, in hex.
std::string generate_secret();

/// The secret in `file`, or an empty string if there is no such file. Throws if it is empty or unreadable.
std::string load_secret(const std::filesystem::path& file);

/// The secret in `file`. If there is none, generates one and stores it durably, with mode 0600. The caller
/// holds the directory's lock. Throws, naming the file, if it cannot be read or written.
std::string load_or_create_secret(const std::filesystem::path& file);

}  // namespace waybill
