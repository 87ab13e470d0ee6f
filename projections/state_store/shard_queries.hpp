// The queries with which a shard recovers and looks up tasks. events/state_store/state_store.hpp has the
// contract.
#pragma once

#include "events/state_store/state_store.hpp"
#include "projections/state_store/label_filters.hpp"

namespace waybill {

std::vector<Entity> query_shard_entities(ViewFile& file, ShardId shard);
std::vector<std::pair<QueueKey, Timestamp>> query_counted_starts(ViewFile& file, ShardId shard,
                                                                 Timestamp now);
/// Returns the newest task of `domain` that has `label` and precedes `before`, or 0.
TaskId query_newest_task(ViewFile& file, LabelFilters& filters, std::string_view domain, LabelHash label,
                         TaskId before);

using UnfinishedVisitor = std::function<void(const QueueKey&, const TaskState&)>;
/// Visits the unfinished tasks, grouped by dispatch queue.
void scan_unfinished(ViewFile& file, const UnfinishedVisitor& visit);

}  // namespace waybill
