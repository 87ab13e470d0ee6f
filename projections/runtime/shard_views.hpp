// One shard's views: its projector, and the connections that read its file.
#pragma once

#include "projections/runtime/reader_pool.hpp"
#include "projections/runtime/view_connection.hpp"

namespace waybill {

/// Thread-safe. Must be owned by a shared_ptr, and the owner calls `projector().stop()` before releasing it.
class ShardViews : public std::enable_shared_from_this<ShardViews> {
 public:
  /// See Projector.
  ShardViews(const std::filesystem::path& file, ShardId shard, Journal& journal, std::string journal_id,
             ReaderPool& readers, RedactionListener on_redactions_folded, std::stop_token stop_token);

  Projector& projector() { return projector_; }

 private:
  void run_read(const PendingRead& read, FrameSource& frames);

  std::mutex mutex_;
  std::vector<std::unique_ptr<ViewConnection>> idle_connections_;
  Projector projector_;
};

}  // namespace waybill
