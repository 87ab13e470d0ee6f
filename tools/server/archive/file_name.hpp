// An archive file's name, from which a reader selects files without opening them.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "events/commit/ids.hpp"

namespace waybill::archive {

struct FileName {
  std::uint64_t domain_hash = 0;
  ShardId shard = 0;
  CommitNumber first_commit = 0, last_commit = 0;
  /// Random, so that two writers never choose the same name.
  std::uint64_t nonce = 0;

  /// Accepts only what `to_string` returns.
  static std::optional<FileName> parse(std::string_view text);
  std::string to_string() const;

  auto operator<=>(const FileName&) const = default;
};

std::uint64_t hash_domain(std::string_view domain);

/// Sorted. Ignores other files. A directory that does not exist is empty.
std::vector<FileName> list_archive_files(const std::filesystem::path& directory);

}  // namespace waybill::archive
