// Folds Change frames into the tables `entities`, `audit` and `skips`.
#pragma once

#include "projections/state_store/view_file.hpp"

namespace waybill {

void fold_change(ViewFile& file, const EntityChange& change, ShardId shard, Position position);

}  // namespace waybill
