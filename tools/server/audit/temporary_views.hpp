// Views that an audit command builds independently of a server's.
#pragma once

#include "projections/runtime/view_writer.hpp"
#include "tools/server/audit/journal_scanner.hpp"

namespace waybill::audit {

class TemporaryViews {
 public:
  /// Creates empty views in `file`.
  TemporaryViews(const std::filesystem::path& file, const JournalScanner& scanner)
      : writer_(create_file(file), scanner.reader(), scanner.shard_count()) {
    writer_.file().database().execute("PRAGMA synchronous = OFF");
  }

  /// Call it before folding the shard's commits. This and `fold` skip the frames at or after `end`.
  void fold_relocated_frames(const JournalScanner& scanner, ShardId shard, Position end = UINT64_MAX) {
    if (scanner.base(shard).number) writer_.fold_relocated_frames(shard, scanner.base(shard), end);
  }

  void fold(const Commit& commit, Position end = UINT64_MAX) {
    writer_.fold(commit, {}, end);
    if (writer_.is_full()) writer_.commit();
  }

  /// Commits the pending changes first.
  ViewFile& file() {
    writer_.commit();
    return writer_.file();
  }

 private:
  static std::filesystem::path create_file(const std::filesystem::path& file) {
    create_views_file(file);
    return file;
  }

  ViewWriter writer_;
};

}  // namespace waybill::audit
