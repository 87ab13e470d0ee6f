#include "events/journal/kafka/account_follower.hpp"

#include <pthread.h>

#include "events/entity/entity.hpp"
#include "events/support/buffers.hpp"

namespace waybill::kafka {
namespace {

constexpr int follower_poll_ms = 1'000;
/// After a crash, the follower reads the commits of this interval again.
constexpr std::chrono::seconds position_save_interval{5};

bool is_account_change(const Frame& frame) {
  if (frame.kind != FrameKind::change) return false;
  const schema::Entity* entity = get_root<schema::Change>(frame.body).entity();
  return entity && is_account_type(entity->subject());
}

}  // namespace

AccountFollower::AccountFollower(const KafkaSettings& settings, Admin& admin,
                                 const std::filesystem::path& data_directory, const JournalIdentity& mirror,
                                 const Progress& progress, Listeners listeners)
    : JournalConsumer(settings, {}),
      listeners_(std::move(listeners)),
      store_(data_directory, mirror.id),
      cursor_(store_.read_cursor()) {
  open_topic(mirror.shard_count);
  set_position(account_shard, cursor_.head, cursor_.head_offset);
  catch_up(admin, ShardSet().set(account_shard), progress);
  save_position();
  require_no_missing_commit(account_shard, cursor_.missing_commit);
  // Only now are the relocated changes in order.
  if (listeners_.on_change) store_.for_each_change(listeners_.on_change);
  has_caught_up_ = true;
  next_offset_ = partition(account_shard).next_offset;
  thread_ = std::thread([this] { run(); });
}

AccountFollower::~AccountFollower() {
  is_stopping_ = true;
  interrupt_poll();
  thread_.join();
}

void AccountFollower::run() try {
  pthread_setname_np(pthread_self(), "accounts");
  while (!is_stopping_) {
    poll_records(follower_poll_ms);
    flush();
    const std::int64_t next_offset = partition(account_shard).next_offset;
    if (next_offset_.exchange(next_offset) != next_offset) listeners_.on_progress();
    if (now() > saved_at_ + position_save_interval) save_position();
  }
  save_position();
} catch (const std::exception& error) {
  listeners_.on_failure(error.what());
}

void AccountFollower::store_batch(const Batch& batch) {
  if (batch.commits.empty() && batch.offset_entries.empty()) return;
  AccountStore::Update update;
  for (const CommitPtr& commit : batch.commits) {
    if (!commit->follows(cursor_.head)) {
      // The earlier changes that still matter follow as relocated frames.
      update = {.replaces_all = true};
      cursor_.missing_commit = commit->number() - 1;
    }
    cursor_.head = commit->head();
    commit->for_each_frame([&](const Frame& frame) {
      if (frame.kind == FrameKind::trim &&
          get_root<schema::Trim>(frame.body).first() > cursor_.missing_commit)
        cursor_.missing_commit = 0;
      const bool is_relocated = frame.kind == FrameKind::relocated;
      // A follower that has caught up has seen the original.
      if (is_relocated && has_caught_up_) return;
      const Frame original = is_relocated ? parse_relocated_frame(frame) : frame;
      if (is_account_change(original)) update.changes.push_back(original);
    });
  }
  cursor_.head_offset = partition(account_shard).head_offset;
  has_unsaved_position_ = update.changes.empty() && !update.replaces_all;
  if (has_unsaved_position_) return;
  store_.store(update, cursor_);
  if (!has_caught_up_ || !listeners_.on_change) return;
  for (const Frame& change : update.changes) listeners_.on_change(change.body);
}

void AccountFollower::save_position() {
  if (std::exchange(has_unsaved_position_, false)) store_.store({}, cursor_);
  saved_at_ = now();
}

}  // namespace waybill::kafka
