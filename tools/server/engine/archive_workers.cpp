#include "tools/server/engine/archive_workers.hpp"

#include <spdlog/spdlog.h>

#include "events/support/disk.hpp"

namespace waybill {

ArchiveWorkers::ArchiveWorkers(std::filesystem::path directory) : directory_(std::move(directory)) {
  try {
    create_directory();
  } catch (const std::system_error& error) {
    spdlog::error("archive_directory is unusable, so cleanups and erasures will fail: {}", error.what());
  }
}

void ArchiveWorkers::create_directory() const {
  if (!create_directories(directory_)) return;
  permissions(directory_, std::filesystem::perms::owner_all);
  sync_to_disk(directory_ / "..");
}

}  // namespace waybill
