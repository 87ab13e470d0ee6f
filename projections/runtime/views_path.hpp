// The file of each shard's views.
#pragma once

#include <filesystem>
#include <string>

#include "events/commit/ids.hpp"

namespace waybill {

/// views.db for shard 0, and views.N.db for shard N.
inline std::filesystem::path get_views_path(const std::filesystem::path& directory, ShardId shard) {
  return directory / (shard ? "views." + std::to_string(shard) + ".db" : "views.db");
}

}  // namespace waybill
