#include "tools/server/archive/commit_restorer.hpp"

#include "events/commit/redaction.hpp"
#include "tools/server/archive/file_reader.hpp"
#include "tools/server/archive/lru_cache.hpp"
#include "tools/server/archive/recorded_erasures.hpp"

namespace waybill::archive {
namespace {

constexpr std::size_t cached_windows_max = 2 * shard_count_max;
constexpr std::size_t cached_blocks_max = 128;
constexpr std::size_t cached_restored_commits_max = 64;

class ArchiveCatalog {
 public:
  ArchiveCatalog(std::filesystem::path directory, std::filesystem::path data_directory)
      : directory_(std::move(directory)), data_directory_(std::move(data_directory)) {}

  /// Reading one task alternates between a few commits, so the results are cached.
  CommitPtr restore_commit(const CommitPtr& commit) {
    return commits_.get_or_load(commit->head().hash, [&] { return merge_archived_copies(commit); });
  }

 private:
  CommitPtr merge_archived_copies(CommitPtr commit) {
    refresh_file_names();
    const CommitNumber number = commit->number();
    const Window window{commit->shard(), get_commit_window(number)};
    for (const BlockLocation& block : windows_.get_or_load(window, [&] { return list_blocks(window); })) {
      if (number < block.first_commit || number > block.last_commit) continue;
      const CommitPtr copy =
          find_commit(blocks_.get_or_load(block, [&] { return read_block(block); }), number);
      // After a restore from a backup, the archive also has commits of the abandoned history.
      if (!copy || copy->head().hash != commit->head().hash) continue;
      const CommitPtr erased_copy = apply_pending_erasure(block.file, copy);
      try {
        commit = merge_commits(commit, erased_copy);
      } catch (const CorruptionError& error) {
        FileReader(directory_, block.file).throw_corruption(error.what());
      }
    }
    return commit;
  }

  CommitPtr apply_pending_erasure(const FileName& name, const CommitPtr& copy) {
    if (!pending_frames_.contains(name)) pending_frames_[name] = list_pending_frames(name);
    const std::vector<Position>& frames = pending_frames_.at(name);
    if (frames.empty()) return copy;
    return redact_commit(copy, [&](const Frame& frame) {
      return std::ranges::binary_search(frames, frame.position) ? FrameAction::erase : FrameAction::keep;
    });
  }

  std::vector<Position> list_pending_frames(const FileName& name) {
    // An erasure follows the commits that it affects, so the shard is read to its end first.
    if (!erasures_.contains(name.shard))
      erasures_[name.shard] = RecordedErasures::read_shard(*open_journal_reader(data_directory_), name.shard);
    const RecordedErasures& erasures = erasures_.at(name.shard);
    if (!erasures.may_affect_file(name)) return {};
    ArchivedTasks tasks({directory_, name});
    return erasures.find_pending_erasure(tasks).frames;
  }

  using Window = std::pair<ShardId, std::uint64_t>;

  /// Has no byte offset, since an erasure may rewrite the file at any time.
  struct BlockLocation {
    FileName file;
    CommitNumber first_commit, last_commit;

    bool operator==(const BlockLocation&) const = default;
  };

  /// A running server's cleanup adds files, and then removes their frames from the journal.
  void refresh_file_names() {
    std::error_code ignored;
    const auto modified_at = last_write_time(directory_, ignored);
    if (std::exchange(listed_version_, modified_at) == modified_at) return;
    file_names_ = list_archive_files(directory_);
    windows_.clear();
  }

  std::vector<BlockLocation> list_blocks(const Window& window) const {
    const auto [shard, window_number] = window;
    std::vector<BlockLocation> blocks;
    for (const FileName& name : file_names_) {
      if (name.shard != shard || window_number < get_commit_window(name.first_commit) ||
          window_number > get_commit_window(name.last_commit)) {
        continue;
      }
      const FileReader file(directory_, name);
      for (const BlockEntry& block : file.blocks()) {
        if (get_commit_window(block.first_commit) == window_number)
          blocks.push_back({name, block.first_commit, block.last_commit});
      }
    }
    return blocks;
  }

  std::vector<CommitPtr> read_block(const BlockLocation& block) const {
    FileReader file(directory_, block.file);
    const std::optional<std::size_t> block_index = file.find_block(block.first_commit);
    if (!block_index) file.throw_corruption("its blocks changed while it was read");
    return file.read_block(*block_index);
  }

  std::filesystem::path directory_, data_directory_;
  std::map<ShardId, RecordedErasures> erasures_;
  std::map<FileName, std::vector<Position>> pending_frames_;
  std::optional<std::filesystem::file_time_type> listed_version_;
  std::vector<FileName> file_names_;
  LruCache<Window, std::vector<BlockLocation>> windows_{cached_windows_max};
  LruCache<BlockLocation, std::vector<CommitPtr>> blocks_{cached_blocks_max};
  LruCache<Sha256, CommitPtr> commits_{cached_restored_commits_max};
};

}  // namespace

CommitRestorer make_commit_restorer(const std::filesystem::path& directory,
                                    const std::filesystem::path& data_directory) {
  return [catalog = std::make_shared<ArchiveCatalog>(directory, data_directory)](const CommitPtr& commit) {
    return catalog->restore_commit(commit);
  };
}

}  // namespace waybill::archive
