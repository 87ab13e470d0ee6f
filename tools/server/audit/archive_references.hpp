// What a journal records about its archive: the files that cleanups wrote, and the frames erased in them.
#pragma once

#include <filesystem>
#include <map>

#include "events/journal/journal.hpp"
#include "tools/server/archive/recorded_erasures.hpp"

namespace waybill::audit {

class ArchiveReferences {
 public:
  /// One slice of a cleanup. `redaction` is the last of the frames that list what it removed.
  struct RemovalFrames {
    ShardId shard;
    Position removal, redaction;
  };

  void add_commit(const Commit& commit);
  /// Adds the shard's commits that follow the last one added.
  void read_new_commits(JournalReader& journal, ShardId shard);

  /// Empty if no Removal names the file.
  std::vector<RemovalFrames> list_removals(const std::string& file_name) const;
  const archive::RecordedErasures& get_erasures(ShardId shard) const { return erasures_.at(shard); }
  /// An empty `directory` lacks every file. An empty `domain` selects all domains.
  std::vector<std::string> list_missing_files(const std::filesystem::path& directory,
                                              std::string_view domain = {}) const;

 private:
  std::array<CommitNumber, shard_count_max> last_commits_{};
  std::map<std::string, std::vector<RemovalFrames>> removals_;
  std::array<archive::RecordedErasures, shard_count_max> erasures_;
};

/// `file_names` is not empty.
std::string describe_missing_files(const std::filesystem::path& directory,
                                   const std::vector<std::string>& file_names);

}  // namespace waybill::audit
