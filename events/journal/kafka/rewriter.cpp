#include "events/journal/kafka/rewriter.hpp"

#include <absl/cleanup/cleanup.h>
#include <spdlog/spdlog.h>

#include "events/journal/kafka/commit_stream.hpp"
#include "events/journal/kafka/topics.hpp"
#include "events/journal/sqlite/journal_file.hpp"
#include "events/journal/sqlite/journal_reader.hpp"

namespace waybill::kafka {
namespace {

constexpr std::chrono::milliseconds rewriter_poll_interval{50}, rewriter_idle_interval{500};
constexpr std::chrono::seconds rewrite_retry_delay{15}, start_offset_lifetime{60};
constexpr int pause_per_busy_time = 9;
/// The time limit allows for a round in progress, its pause and the next round, at 11 MB/s.
constexpr Millis rewrite_fixed_ms = 120'000;
constexpr std::uintmax_t rewritten_bytes_per_ms = 1'000;

}  // namespace

Rewriter::Rewriter(KafkaSettings settings, Admin& admin, std::filesystem::path data_directory)
    : settings_(std::move(settings)),
      admin_(admin),
      data_directory_(std::move(data_directory)),
      thread_([this] { run(); }) {}

Rewriter::~Rewriter() {
  signal_.close();
  thread_.join();
}

void Rewriter::update(const Mirror& mirror, ShardSet owned_shards) {
  const std::scoped_lock lock(mutex_);
  for (ShardId shard = 0; shard < mirror.shard_count(); ++shard) {
    const Mirror::Partition& partition = mirror.partition(shard);
    progress_[shard] = {partition.head.number, partition.next_offset, partition.obsolete_offset,
                        owned_shards[shard]};
  }
}

Millis Rewriter::compute_time_limit() const {
  return rewrite_fixed_ms +
         static_cast<Millis>(file_size(get_journal_path(data_directory_)) / rewritten_bytes_per_ms);
}

void Rewriter::run() {
  pthread_setname_np(pthread_self(), "journal-rewrite");
  for (std::chrono::milliseconds pause = rewriter_idle_interval; !signal_.wait_for_close(pause);) {
    const Time start = now();
    // A broker that has crashed can show records again that it had deleted.
    if (start > start_offsets_expiry_) {
      start_offsets_ = {};
      start_offsets_expiry_ = start + start_offset_lifetime;
    }
    bool has_failed = false;
    for (ShardId shard = 0; shard < shard_count_max; ++shard) {
      try {
        if (needs_rewrite(shard)) rewrite(shard);
      } catch (const std::runtime_error& error) {
        if (is_cancelled(shard)) continue;
        has_failed = true;
        spdlog::error("cannot take erased data out of partition {} of topic {}, and will retry: {}", shard,
                      get_journal_topic(settings_), error.what());
      }
    }
    pause = has_failed
                ? rewrite_retry_delay
                : std::max(rewriter_idle_interval, std::chrono::duration_cast<std::chrono::milliseconds>(
                                                       pause_per_busy_time * (now() - start)));
  }
}

bool Rewriter::needs_rewrite(ShardId shard) {
  const ShardProgress progress = get_progress(shard);
  if (is_cancelled(shard) || progress.obsolete_offset < start_offsets_[shard]) return false;
  start_offsets_[shard] = admin_.query_start_offset(get_journal_topic(settings_), shard);
  return progress.obsolete_offset >= start_offsets_[shard];
}

void Rewriter::rewrite(ShardId shard) {
  // Every commit that has a record before `next_offset` is at most `head`.
  const ShardProgress start = get_progress(shard);
  const auto mirror = open_journal_reader(data_directory_);
  wait_until(shard, [&] { return !mirror->find_pending_redaction(shard, start.head); });

  active_shards_ = ShardSet().set(shard);
  const absl::Cleanup deactivate = [this] { active_shards_ = ShardSet(); };
  const Rewrite rewrite{mirror->read_base(shard).number + 1, start.next_offset};
  CommitStream copies(settings_, [&] { return is_cancelled(shard); });
  for (CommitNumber number = rewrite.first; number <= start.head; ++number) {
    const CommitPtr commit = mirror->read_commit(shard, number);
    // The mirror may be deleting a shard that was reassigned.
    if (!commit || is_cancelled(shard)) throw std::runtime_error("the shard was reassigned");
    copies.write(*commit, rewrite);
  }
  const std::int64_t end_offset = copies.finish();
  // Otherwise this node's next fetch would begin at a deleted record.
  wait_until(shard, [&] { return get_progress(shard).next_offset >= end_offset; });

  admin_.delete_records(get_journal_topic(settings_), shard, rewrite.start_offset);
  start_offsets_[shard] = rewrite.start_offset;
  spdlog::info("partition {} of topic {} no longer has the data that was erased or removed up to commit {}",
               shard, get_journal_topic(settings_), start.head);
}

Rewriter::ShardProgress Rewriter::get_progress(ShardId shard) const {
  const std::scoped_lock lock(mutex_);
  return progress_[shard];
}

bool Rewriter::is_cancelled(ShardId shard) const {
  return signal_.is_closed() || !get_progress(shard).is_owned;
}

void Rewriter::wait_until(ShardId shard, const std::function<bool()>& condition) {
  for (const Time deadline = now() + std::chrono::minutes{1}; !condition();
       signal_.wait_for_close(rewriter_poll_interval)) {
    if (is_cancelled(shard) || now() > deadline) throw std::runtime_error("this node's mirror is not ready");
  }
}

}  // namespace waybill::kafka
