// Makes written data durable.
#pragma once

#include <filesystem>

namespace waybill {

/// Syncs a file's content or a directory's entries. Throws std::system_error, naming the path.
void sync_to_disk(const std::filesystem::path& path);

}  // namespace waybill
