// Reads and hashes a shard's commits on a second thread, while the caller folds the preceding ones.
#pragma once

#include <deque>
#include <future>

#include "events/journal/journal.hpp"

namespace waybill {

/// Uses `journal` exclusively for its lifetime.
class ReadAhead {
 public:
  ReadAhead(JournalReader& journal, ShardId shard, CommitNumber first, CommitNumber last)
      : journal_(journal), shard_(shard), next_number_(first), last_(last) {}

  /// Returns null after commit `last`. May throw for a later commit of the same batch.
  CommitPtr next();

 private:
  using Batch = std::deque<CommitPtr>;

  Batch read_batch();

  JournalReader& journal_;
  const ShardId shard_;
  CommitNumber next_number_;
  const CommitNumber last_;
  Batch ready_;
  /// Declared last, because its destructor waits for the thread.
  std::future<Batch> prefetched_;
};

}  // namespace waybill
