#include "projections/runtime/shard_views.hpp"

namespace waybill {
namespace {

constexpr int read_attempts_max = 3;

}  // namespace

ShardViews::ShardViews(const std::filesystem::path& file, ShardId shard, Journal& journal,
                       std::string journal_id, ReaderPool& readers, RedactionListener on_redactions_folded,
                       std::stop_token stop_token)
    : projector_(
          file, shard, journal, std::move(journal_id),
          [this, &readers](PendingRead pending) {
            const auto read = std::make_shared<const PendingRead>(std::move(pending));
            if (readers.submit([self = shared_from_this(), read](FrameSource& frames) {
                  self->run_read(*read, frames);
                }))
              return;
            read->on_failure({ErrorKind::overloaded, "overloaded", "too many reads are queued; retry later"});
          },
          std::move(on_redactions_folded), std::move(stop_token)) {
  // An open connection keeps the write-ahead log's index, which could not be created again on a full disk.
  ViewConnection& connection = *idle_connections_.emplace_back(std::make_unique<ViewConnection>(projector_));
  connection.begin_transaction();
  connection.end_transaction();
}

void ShardViews::run_read(const PendingRead& read, FrameSource& frames) {
  std::unique_lock lock(mutex_);
  if (idle_connections_.empty()) idle_connections_.push_back(std::make_unique<ViewConnection>(projector_));
  std::unique_ptr<ViewConnection> views = std::move(idle_connections_.back());
  idle_connections_.pop_back();
  lock.unlock();

  const auto report_corruption = [&] { projector_.report_corruption(views->generation()); };
  try {
    for (int attempt_count = 1;
         !read.run(views->begin_transaction(), frames, report_corruption, attempt_count < read_attempts_max);
         ++attempt_count)
      views->end_transaction();
  } catch (const std::exception& error) {
    read.fail(error, report_corruption);
  }
  views->end_transaction();
  lock.lock();
  idle_connections_.push_back(std::move(views));
}

}  // namespace waybill
