// Folds Change and Operation frames into the table `audit`.
//
// A row's id is made of its frame's position and shard, so it is the same on every node. Settings stay in the
// journal: `settings_before` is the position of the change that had stored them. `state_before` has the rest
// of the entity, because a trimmed journal lacks the routine changes that it comes from.
#pragma once

#include "projections/state_store/view_file.hpp"

namespace waybill {

/// The subject of a cleanup, an erasure or a bulk action.
inline constexpr std::string_view operation_subject = "operation";

/// Call it before `change` is applied to the table `entities`. `before` is unset if it creates the entity.
void fold_audited_change(ViewFile& file, const EntityChange& change, const std::optional<Entity>& before,
                         ShardId shard, Position position);
/// The slices of one operation are summed in the row of the first.
void fold_operation(ViewFile& file, ShardId shard, const Frame& frame);

}  // namespace waybill
