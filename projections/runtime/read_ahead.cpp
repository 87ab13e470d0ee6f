#include "projections/runtime/read_ahead.hpp"

namespace waybill {
namespace {

constexpr std::size_t read_ahead_bytes = 8 * 1024 * 1024;

}  // namespace

CommitPtr ReadAhead::next() {
  if (ready_.empty()) {
    ready_ = prefetched_.valid() ? prefetched_.get() : read_batch();
    if (ready_.empty()) return nullptr;
    if (next_number_ <= last_) prefetched_ = std::async(std::launch::async, [this] { return read_batch(); });
  }
  CommitPtr commit = std::move(ready_.front());
  ready_.pop_front();
  return commit;
}

ReadAhead::Batch ReadAhead::read_batch() {
  Batch batch;
  for (std::size_t bytes = 0; next_number_ <= last_ && bytes < read_ahead_bytes;) {
    bytes += batch.emplace_back(journal_.read_commit(shard_, next_number_++))->bytes().size();
  }
  return batch;
}

}  // namespace waybill
