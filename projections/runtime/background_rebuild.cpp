#include "projections/runtime/background_rebuild.hpp"

#include <pthread.h>

#include <algorithm>

#include <spdlog/spdlog.h>

#include "events/support/assert.hpp"

namespace waybill {
namespace {

/// A pass that folds less than this has nearly reached the projector.
constexpr std::uint64_t final_pass_bytes_max = 4 << 20;
/// The maximum is long, because on a full disk each attempt takes the free space that the journal needs.
constexpr std::chrono::milliseconds rebuild_retry_delay_min{250}, rebuild_retry_delay_max{600'000};

}  // namespace

BackgroundRebuild::BackgroundRebuild(std::filesystem::path temporary_path, ShardId shard, Journal& journal,
                                     std::string journal_id, TargetSource get_target,
                                     std::function<void()> on_ready)
    : temporary_path_(std::move(temporary_path)),
      journal_id_(std::move(journal_id)),
      shard_(shard),
      shard_count_(journal.shard_count()),
      get_target_(std::move(get_target)),
      on_ready_(std::move(on_ready)),
      journal_(journal.open_reader()),
      prefetch_reader_(journal.open_reader()),
      thread_([this] { run(); }) {}

BackgroundRebuild::~BackgroundRebuild() {
  cancellation_.close();
  thread_.join();
  if (!is_finished_) remove_file();
}

void BackgroundRebuild::run() {
  pthread_setname_np(pthread_self(), "views-rebuild");
  for (auto delay = rebuild_retry_delay_min;; delay = std::min(2 * delay, rebuild_retry_delay_max)) {
    try {
      create_views_file(temporary_path_, journal_id_);
      writer_.emplace(temporary_path_, *journal_, shard_count_, journal_id_);
      while (fold_to_target() > final_pass_bytes_max) {
      }
      is_ready_ = true;
      return on_ready_();
    } catch (const Cancelled&) {
      return;
    } catch (const std::exception& error) {
      spdlog::warn("cannot rebuild the time series; retrying in {} ms: {}", delay.count(), error.what());
      remove_file();
    }
    if (cancellation_.wait_for_close(delay)) return;
  }
}

bool BackgroundRebuild::finish() {
  WAYBILL_ASSERT(is_ready_, "the rebuild thread still owns the writer");
  try {
    fold_to_target();
    writer_.reset();
    is_finished_ = true;
  } catch (const std::exception& error) {
    spdlog::warn("cannot finish the rebuild of the time series; starting again: {}", error.what());
  }
  return is_finished_;
}

std::uint64_t BackgroundRebuild::fold_to_target() {
  std::uint64_t folded_bytes = 0;
  writer_->fold_journal(shard_, get_target_(), *prefetch_reader_, [&](const Commit& commit) {
    if (cancellation_.is_closed()) throw Cancelled{};
    writer_->fold(commit);
    if (writer_->is_full()) writer_->commit();
    folded_bytes += commit.bytes().size();
  });
  writer_->commit();
  return folded_bytes;
}

void BackgroundRebuild::remove_file() try {
  writer_.reset();
  journal_->end_read_transaction();
  remove_database(temporary_path_);
} catch (const std::exception& error) {
  spdlog::warn("cannot remove {}: {}", temporary_path_.string(), error.what());
}

}  // namespace waybill
