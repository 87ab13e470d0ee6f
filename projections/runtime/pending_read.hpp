// Queries that are queued until the views are fresh enough.
#pragma once

#include "events/support/request_error.hpp"
#include "projections/runtime/view_reader.hpp"

namespace waybill {

struct PendingRead {
  std::function<void(ViewReader&)> query;
  std::function<void(const RequestError&)> on_failure;
  Freshness freshness = Freshness::latest;

  /// Both call `report_corruption` before `on_failure`, so that a retry waits for the rebuild.
  /// With `may_repeat`, `run` returns false instead of failing if a cleanup or an erasure has overtaken
  /// `views`.
  bool run(ViewFile& views, FrameSource& frames, const std::function<void()>& report_corruption,
           bool may_repeat = false) const;
  void fail(const std::exception& error, const std::function<void()>& report_corruption) const;
};

/// `filter.is_group_only()` must be true.
struct PendingCount {
  TaskFilter filter;
  GroupVisitor visit;
  std::function<void()> done;
  std::function<void(const RequestError&)> on_failure;
};

/// The code of an error that another node may not have.
inline constexpr std::string_view shard_not_kept_code = "shard_not_kept";
RequestError make_shard_not_kept_error(ShardId shard);

/// Converts an exception from a query into the error that the client receives.
RequestError to_request_error(const std::exception& error);

}  // namespace waybill
