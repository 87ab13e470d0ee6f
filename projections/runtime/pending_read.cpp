#include "projections/runtime/pending_read.hpp"

#include <spdlog/spdlog.h>

#include "projections/state_store/view_file.hpp"

namespace waybill {

bool PendingRead::run(ViewFile& views, FrameSource& frames, const std::function<void()>& report_corruption,
                      bool may_repeat) const {
  bool is_finished = true;
  try {
    ViewReader reader(views, frames);
    query(reader);
  } catch (const std::exception& error) {
    is_finished = !may_repeat || !dynamic_cast<const RedactedFrameError*>(&error);
    if (is_finished) fail(error, report_corruption);
  }
  frames.clear_cache();
  frames.end_read_transaction();
  return is_finished;
}

void PendingRead::fail(const std::exception& error, const std::function<void()>& report_corruption) const {
  if (is_views_corruption(error)) report_corruption();
  on_failure(to_request_error(error));
}

RequestError make_shard_not_kept_error(ShardId shard) {
  return {ErrorKind::unavailable, std::string(shard_not_kept_code),
          fmt::format("shard {} has moved to another node; retry", shard)};
}

RequestError to_request_error(const std::exception& error) {
  if (const auto* request_error = dynamic_cast<const RequestError*>(&error)) return *request_error;
  if (dynamic_cast<const RedactedFrameError*>(&error))
    return {ErrorKind::unavailable, "unavailable", "a cleanup or an erasure has changed the result; retry"};
  spdlog::error("cannot read the views: {}", error.what());
  if (is_views_corruption(error))
    return {ErrorKind::unavailable, "rebuilding", "the views are corrupt and being rebuilt; retry later"};
  if (dynamic_cast<const CorruptionError*>(&error))
    return {ErrorKind::internal, "damaged_journal", error.what()};
  return {ErrorKind::unavailable, "unavailable", "the views cannot be read; see the server's log"};
}

}  // namespace waybill
