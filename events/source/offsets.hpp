// The rule by which each record of a source makes one task: an offset moves only from its stored value.
#pragma once

#include <span>

#include "schemas/request_generated.h"

namespace waybill {

/// The offset of a partition that has none stored, and of a record that is not known.
inline constexpr std::int64_t no_offset = -1;
/// The offsets of all partitions must fit one frame.
inline constexpr std::size_t source_partitions_max = 5'000;

/// A position at which no record has been read.
inline schema::SourceOffset make_initial_offset(std::size_t partition, std::int64_t offset) {
  return {static_cast<std::int32_t>(partition), offset, no_offset, 0};
}

/// Throws a RequestError unless each entry follows the partition's previous entry or, for its first,
/// `stored`. So a repeated, reordered or stale batch is rejected.
void check_source_entries(std::span<const schema::SourceOffset> stored, const schema::IngestT& ingest);

}  // namespace waybill
