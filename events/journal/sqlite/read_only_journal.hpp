// A journal over a backup. It assigns no shard, so nothing is appended or executed.
#pragma once

#include <filesystem>

#include "events/journal/journal.hpp"

namespace waybill {

/// Creates and changes no file. The caller holds a shared DirectoryLock. Throws if `data_directory` holds no
/// journal.
std::unique_ptr<Journal> open_read_only_journal(const std::filesystem::path& data_directory);

}  // namespace waybill
