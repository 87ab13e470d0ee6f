// Scans a journal for the tasks to export, and selects the frames that prove them.
#pragma once

#include "tools/server/archive/frame_selection.hpp"
#include "tools/server/audit/replay.hpp"

namespace waybill::bundle {

struct ExportPlan {
  ShardId shard = 0;
  archive::FrameSelection frames;
};

/// A task matches by its last state, also if it is archived. Returns nullopt if none does, and throws if the
/// tasks are in several domains or shards.
std::optional<ExportPlan> plan_export(audit::JournalScanner& scanner, const audit::ReplayFilter& filter);

}  // namespace waybill::bundle
