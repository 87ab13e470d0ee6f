#include "tools/server/engine/redaction_wait.hpp"

#include <spdlog/spdlog.h>

#include "actors/runtime/loop.hpp"
#include "projections/runtime/views.hpp"

namespace waybill {
namespace {

constexpr Millis redaction_poll_ms = 10;
constexpr int polls_without_progress_max = 300;

class RedactionWait : public std::enable_shared_from_this<RedactionWait> {
 public:
  RedactionWait(const ShardAccess& shards, ShardId shard, std::function<void(bool)> done)
      : shards_(shards), shard_(shard), done_(std::move(done)) {}

  /// The read makes this node's views fold every acknowledged commit, which lets the journal begin.
  void start() {
    shards_.views.read(
        shard_,
        [self = shared_from_this()](ViewReader&) {
          self->last_commit_ = self->shards_.views.get_applied_commit(self->shard_);
          self->reader_ = self->shards_.journal.open_reader();
          self->shards_.loop.post([self] { self->poll(); });
        },
        [self = shared_from_this()](const RequestError&) {
          self->shards_.loop.post([self] { self->done_(false); });
        });
  }

 private:
  void poll() try {
    const Position pending = reader_->find_pending_redaction(shard_, last_commit_);
    if (std::exchange(pending_, pending) != pending) poll_count_ = 0;
    if (!pending || ++poll_count_ > polls_without_progress_max) return finish(!pending);
    if (!timer_) timer_ = shards_.loop.make_timer([self = shared_from_this()] { self->poll(); });
    timer_->schedule_in(redaction_poll_ms);
  } catch (const std::runtime_error& error) {
    spdlog::error("cannot read the journal: {}", error.what());
    finish(false);
  }

  void finish(bool is_applied) {
    // The timer owns this object, and cannot be destroyed in its own callback.
    shards_.loop.post([self = shared_from_this(), is_applied] {
      self->timer_.reset();
      self->done_(is_applied);
    });
  }

  const ShardAccess shards_;
  const ShardId shard_;
  const std::function<void(bool)> done_;
  std::unique_ptr<JournalReader> reader_;
  CommitNumber last_commit_ = 0;
  Position pending_ = 0;
  int poll_count_ = 0;
  std::unique_ptr<Timer> timer_;
};

}  // namespace

void wait_for_redactions(const ShardAccess& shards, ShardId shard, std::function<void(bool)> done) {
  std::make_shared<RedactionWait>(shards, shard, std::move(done))->start();
}

}  // namespace waybill
