#include "tools/server/audit/archive_references.hpp"

#include <ranges>

#include <fmt/format.h>

#include "events/support/buffers.hpp"
#include "tools/server/archive/file_name.hpp"

namespace waybill::audit {
namespace {

constexpr std::size_t listed_missing_files_max = 20;

}  // namespace

void ArchiveReferences::add_commit(const Commit& commit) {
  const ShardId shard = commit.shard();
  last_commits_[shard] = commit.number();
  RemovalFrames* pending_removal = nullptr;
  commit.for_each_frame([&](const Frame& frame) {
    erasures_[shard].add_frame(frame);
    if (frame.kind == FrameKind::removal) {
      const std::string file_name(to_view(get_root<schema::Removal>(frame.body).archive_file()));
      if (!file_name.empty()) pending_removal = &removals_[file_name].emplace_back(shard, frame.position, 0);
    } else if (frame.kind == FrameKind::redaction && pending_removal) {
      std::exchange(pending_removal, nullptr)->redaction = frame.position;
    }
  });
}

void ArchiveReferences::read_new_commits(JournalReader& journal, ShardId shard) {
  journal.end_read_transaction();
  CommitNumber number = std::max(last_commits_[shard], journal.read_base(shard).number);
  for (const CommitNumber last = journal.read_head(shard).number; number < last;)
    add_commit(*journal.read_commit(shard, ++number));
}

std::vector<ArchiveReferences::RemovalFrames> ArchiveReferences::list_removals(
    const std::string& file_name) const {
  const auto found = removals_.find(file_name);
  return found == removals_.end() ? std::vector<RemovalFrames>{} : found->second;
}

std::vector<std::string> ArchiveReferences::list_missing_files(const std::filesystem::path& directory,
                                                               std::string_view domain) const {
  std::vector<std::string> missing;
  for (const std::string& file_name : removals_ | std::views::keys) {
    const auto name = archive::FileName::parse(file_name);
    if (name && !domain.empty() && name->domain_hash != archive::hash_domain(domain)) continue;
    if (!name || directory.empty() || !exists(directory / file_name)) missing.push_back(file_name);
  }
  return missing;
}

std::string describe_missing_files(const std::filesystem::path& directory,
                                   const std::vector<std::string>& file_names) {
  if (directory.empty()) {
    return fmt::format(
        "the journal refers to {} archive files, which were not read; pass --config or --archive-directory",
        file_names.size());
  }
  const auto listed = std::span(file_names).first(std::min(file_names.size(), listed_missing_files_max));
  return fmt::format("archive files are missing from {}: {}{}", directory.string(), fmt::join(listed, ", "),
                     listed.size() < file_names.size()
                         ? fmt::format(" and {} more", file_names.size() - listed.size())
                         : "");
}

}  // namespace waybill::audit
