#include "tools/server/archive/file_name.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include <fmt/format.h>

#include "events/support/hash.hpp"

namespace waybill::archive {

std::optional<FileName> FileName::parse(std::string_view text) {
  FileName name;
  std::string_view remaining = text;
  const auto parse_field = [&](auto& field, int base) {
    const char* end = std::from_chars(remaining.data(), remaining.data() + remaining.size(), field, base).ptr;
    remaining.remove_prefix(std::min<std::size_t>(end - remaining.data() + 1, remaining.size()));
  };
  parse_field(name.domain_hash, 16);
  parse_field(name.shard, 10);
  parse_field(name.first_commit, 10);
  parse_field(name.last_commit, 10);
  parse_field(name.nonce, 16);
  if (name.shard >= shard_count_max || name.to_string() != text) return std::nullopt;
  return name;
}

std::string FileName::to_string() const {
  return fmt::format("{:016x}-{:02}-{:012}-{:012}-{:016x}.zst", domain_hash, shard, first_commit, last_commit,
                     nonce);
}

std::uint64_t hash_domain(std::string_view domain) {
  return std::byteswap(std::bit_cast<std::array<std::uint64_t, 4>>(sha256(domain))[0]);
}

std::vector<FileName> list_archive_files(const std::filesystem::path& directory) {
  std::vector<FileName> names;
  if (!exists(directory)) return names;
  for (const auto& entry : std::filesystem::directory_iterator(directory)) {
    if (const auto name = FileName::parse(entry.path().filename().native())) names.push_back(*name);
  }
  std::ranges::sort(names);
  return names;
}

}  // namespace waybill::archive
